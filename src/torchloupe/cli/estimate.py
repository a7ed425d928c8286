"""`torchloupe estimate`."""

from dataclasses import replace
from functools import partial
from typing import Any

import click

from torchloupe.analysis.costs.budget import bytes_in
from torchloupe.cli.options import MODEL_HELP, ModelRequest, model_options
from torchloupe.cli.output import deliver, output_option
from torchloupe.cli.typed_values import dtype_named
from torchloupe.errors import LoupeError
from torchloupe.estimating import estimate as estimate_step
from torchloupe.render.tables.view import TABLE_EXTENSIONS

# The base class, and those that need a closure or sparse gradients.
_CANNOT_STEP = ("Optimizer", "LBFGS", "SparseAdam")


@click.command(epilog=MODEL_HELP)
@model_options
@click.option(
    "--optimizer",
    metavar="NAME",
    help="Estimate training with adamw, sgd, sgd-momentum or any other of torch.optim. "
    "It implies --train, which alone means adamw.",
)
@click.option("--dtype", metavar="DTYPE", help="The dtype of the weights, such as bfloat16.")
@click.option("--autocast", metavar="DTYPE", help="Run forward under autocast to this dtype.")
@click.option("--checkpointing", is_flag=True, help="Turn on a timm or hf: model's checkpointing.")
@click.option("--memory", metavar="SIZE", help="Find the largest batch that fits, such as 24GiB.")
@output_option(TABLE_EXTENSIONS, "an estimate")
def estimate(
    request: ModelRequest,
    optimizer: str | None,
    dtype: str | None,
    autocast: str | None,
    checkpointing: bool,
    memory: str | None,
    output: str | None,
) -> None:
    """Tell whether a step will fit in memory, without allocating the model."""
    size = None if memory is None else bytes_in(memory)
    names = {
        key: dtype_named(value, key)
        for key, value in (("dtype", dtype), ("autocast", autocast))
        if value
    }
    if request.weights is not None:
        raise LoupeError("An estimate needs no weights. Drop --weights.")
    import torch

    from torchloupe.cli.importing import users_code

    optimizer = optimizer or ("adamw" if request.train else None)
    make_optimizer = None if optimizer is None else _optimizer_named(optimizer)
    loaded = replace(request, train=optimizer is not None).load(weightless=True)
    if not loaded.has_inputs:
        raise LoupeError(f"{request.model} has no default input. Give one, such as -i 8,3,224,224.")
    if checkpointing:
        _turn_on_checkpointing(loaded.model)
    kwargs = dict(loaded.kwargs)
    if optimizer is not None and _computes_its_own_loss(loaded.model) and "input_ids" in kwargs:
        kwargs.setdefault("labels", kwargs.get("decoder_input_ids", kwargs["input_ids"]))
    dtypes: dict[str, Any] = {key: getattr(torch, name) for key, name in names.items()}
    with users_code(f"Running {request.model}"):
        result = estimate_step(
            loaded.model, loaded.args, kwargs, optimizer=make_optimizer, memory=size, **dtypes
        )
    deliver(result, output)


def _computes_its_own_loss(model: Any) -> bool:
    """A language model's loss holds several copies of its logits, too much to leave out."""
    name = type(model).__name__
    return name.endswith(("CausalLM", "LMHeadModel", "MaskedLM", "ConditionalGeneration"))


def _optimizer_named(name: str) -> Any:
    import torch

    classes = {
        key.lower(): value
        for key, value in vars(torch.optim).items()
        if isinstance(value, type)
        and issubclass(value, torch.optim.Optimizer)
        and key not in _CANNOT_STEP
    }
    known: dict[str, Any] = classes | {"sgd-momentum": partial(torch.optim.SGD, momentum=0.9)}
    if name.lower() not in known:
        raise LoupeError(
            f"There is no optimizer {name!r}. Give one of: {', '.join(sorted(known))}."
        )
    return known[name.lower()]


def _turn_on_checkpointing(model: Any) -> None:
    for switch in ("gradient_checkpointing_enable", "set_grad_checkpointing"):
        if hasattr(model, switch):
            try:
                getattr(model, switch)()
            except (AssertionError, ValueError) as error:
                raise LoupeError(f"This model has no checkpointing: {error}") from None
            return
    raise LoupeError(
        f"{type(model).__name__} has no switch for checkpointing. Call torch.utils.checkpoint in "
        "its forward, and drop --checkpointing."
    )
