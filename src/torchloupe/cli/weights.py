"""Loading a checkpoint into a model, without running anything from the file."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import torch
from torch import Tensor, nn

from torchloupe.analysis.wording import listed, plural, printable
from torchloupe.capture import internals
from torchloupe.errors import LoupeError

# Where training scripts put the weights, beside the optimizer and the epoch.
_WEIGHT_KEYS = ("state_dict", "model_state_dict", "model", "net", "weights", "params", "module")
_WRAPPER_NAMES = ("module", internals.COMPILED_CHILD)


def load_weights(model: nn.Module, typed: str) -> None:
    wanted = model.state_dict(keep_vars=True)
    given = _with_the_models_names(_state_dict_in(_read(typed), typed), wanted)
    # A tied weight is often saved under just one of its names.
    covered = {id(wanted[name]) for name in given if name in wanted}
    missing = [
        name
        for name, tensor in wanted.items()
        if id(tensor) not in covered and not name.endswith("num_batches_tracked")
    ]
    unused = [name for name in given if name not in wanted]
    if missing:
        extra = f" It has others instead: {listed(unused, 3)}." if unused else ""
        raise LoupeError(
            f"{typed} lacks {len(missing)} of the model's {plural(len(wanted), 'tensor')}: "
            f"{listed(missing, 3)}.{extra} Check that it belongs to this model, and "
            "its --arg values."
        )
    for name, tensor in given.items():
        own = wanted.get(name)
        if isinstance(own, Tensor) and not nn.parameter.is_lazy(own) and own.shape != tensor.shape:
            raise LoupeError(
                f"{name} is {tuple(tensor.shape)} in {typed}, but {tuple(own.shape)} in the model. "
                "Build the model with matching --arg values."
            )
    model.load_state_dict(given, strict=False)
    if unused:
        message = f"Warning: the model has no place for these in {typed}: {listed(unused, 3)}."
        click.echo(printable(message), err=True)


def _read(typed: str) -> Any:
    path = Path(typed).expanduser()
    if not path.is_file():
        raise LoupeError(f"There is no file {typed}. Give --weights a .safetensors or .pt file.")
    try:
        with path.open("rb") as file:
            start = file.read(64)
            if start.startswith(b"version https://git-lfs"):
                raise LoupeError(
                    f"{typed} is a Git LFS pointer, not the weights. Run: git lfs pull"
                )
            if start[8:9] == b"{":
                return _read_safetensors(path)
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
    except LoupeError:
        raise
    except Exception as error:  # the readers raise all kinds on a damaged file
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise LoupeError(
                f"{typed} holds Python objects, and loading those could run code. Save only the "
                "weights, with torch.save(model.state_dict(), path)."
            ) from None
        raise LoupeError(
            f"Cannot read {typed} as a state dict ({type(error).__name__}). It may be "
            "cut short, or "
            "of another kind. Give a safetensors file or one from "
            "torch.save(model.state_dict(), ...)."
        ) from None


def _read_safetensors(path: Path) -> Any:
    try:
        from safetensors.torch import load_file
    except ImportError:
        raise LoupeError(f"{path.name} needs safetensors. Run: pip install safetensors") from None
    return load_file(str(path))


def _state_dict_in(content: Any, typed: str) -> Mapping[str, Any]:
    while isinstance(content, Mapping):
        inner = next(
            (content[k] for k in _WEIGHT_KEYS if isinstance(content.get(k), Mapping)), None
        )
        if inner is None:
            if any(isinstance(value, Tensor) for value in content.values()):
                return {str(name): value for name, value in content.items()}
            break
        content = inner
    found = (
        f"the keys {listed(list(map(str, content)), 5)}"
        if isinstance(content, Mapping)
        else f"a {type(content).__name__}"
    )
    raise LoupeError(f"{typed} holds {found}, but no state dict. Save model.state_dict() instead.")


def _with_the_models_names(
    given: Mapping[str, Any], wanted: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Drop or add the prefix of a wrapper, such as `module.`, if the names then fit better."""

    def bare(name: str) -> str:
        return ".".join(part for part in name.split(".") if part not in _WRAPPER_NAMES)

    unwrapped = {bare(name): name for name in wanted}
    choices = [given, {unwrapped.get(bare(name), name): value for name, value in given.items()}]
    for prefix in sorted({name.partition(".")[0] + "." for name in given})[:32]:
        choices.append({name.removeprefix(prefix): value for name, value in given.items()})
    for prefix in sorted({name.partition(".")[0] + "." for name in wanted})[:32]:
        choices.append({n if n in wanted else prefix + n: value for n, value in given.items()})
    return max(choices, key=lambda choice: sum(name in wanted for name in choice))
