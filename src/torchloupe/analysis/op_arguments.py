"""Reading an op's arguments and their sizes, however they were passed."""

import math
import re
from functools import cache
from typing import Any, cast

from torchloupe.trace import Argument, Op, Operand, TensorInfo

_ATTENTION_ARGUMENTS = """query key value embed_dim_to_check num_heads in_proj_weight in_proj_bias
    bias_k bias_v add_zero_attn dropout_p out_proj_weight out_proj_bias training key_padding_mask
    need_weights attn_mask use_separate_proj_weight q_proj_weight k_proj_weight v_proj_weight
    static_k"""


class UnknownOverload(Exception):
    """An op was called in a way that a rule or a formula does not cover."""


# A rule reads the arguments that it expects without checking them, and so fails in these ways.
OVERLOAD_ERRORS = (
    UnknownOverload,
    AttributeError,
    IndexError,
    TypeError,
    ValueError,
    ZeroDivisionError,
)


def arguments_of(op: Op, names: str, **defaults: Any) -> list[Any]:
    """Return the arguments with these names, which are given in order and split at spaces.

    A tensor comes back as its `TensorInfo`. A name may list other spellings: "input|self".
    """
    keywords, values = op.kwargs, []
    for position, spellings in enumerate(_spellings(names)):
        if position < len(op.args):
            values.append(resolve(op, op.args[position]))
        else:
            given = [keywords[name] for name in spellings if name in keywords]
            values.append(resolve(op, given[0]) if given else defaults.get(spellings[0]))
    return values


@cache
def _spellings(names: str) -> list[list[str]]:
    return [name.split("|") for name in names.split()]


def resolve(op: Op, value: Argument) -> Any:
    if isinstance(value, Operand):
        return op.inputs[value.position]
    return tuple(resolve(op, item) for item in value) if isinstance(value, tuple) else value


def trailing(op: Op, keyword: str = "") -> tuple[Any, ...]:
    """Return what follows the first argument, given as `f(x, 1, 2)` or as `f(x, (1, 2))`."""
    values = resolve(op, op.args[1:] or tuple(v for k, v in op.keywords if k in keyword.split("|")))
    found: tuple[Any, ...] = (
        values[0] if len(values) == 1 and isinstance(values[0], tuple) else values
    )
    return found


def attention_arguments(op: Op) -> dict[str, Any]:
    """Return the arguments of `multi_head_attention_forward` by name."""
    values = arguments_of(op, _ATTENTION_ARGUMENTS)
    return dict(zip(_ATTENTION_ARGUMENTS.split(), values, strict=True))


def sizes(value: Any) -> tuple[int, ...]:
    if not isinstance(value, TensorInfo) or None in value.shape:
        raise UnknownOverload
    return cast("tuple[int, ...]", value.shape)


def count(value: Any) -> int:
    """Return how many numbers a tensor holds, which for a sparse one is fewer than its shape."""
    if isinstance(value, TensorInfo) and value.specified is not None and value.layout != "strided":
        return value.specified
    return math.prod(sizes(value))


def two_factors(op: Op) -> tuple[TensorInfo, TensorInfo]:
    """Return the left and the right side of a product, in whatever order its keywords came."""
    first, second = op.operands[:2]
    return (second, first) if arguments_of(op, "input|self")[0] is second else (first, second)


def einsum_axes(op: Op) -> tuple[list[list[str]], list[str]]:
    """Return the label of each axis of each operand, and of the result."""
    equation = str(op.args[0]).replace(" ", "")
    given, has_output, output = equation.partition("->")
    ranks = [len(value.shape) for value in op.operands]
    if len(given.split(",")) != len(ranks) or len(trailing(op)) != len(ranks):
        raise UnknownOverload

    def labels(term: str, rank: int) -> list[str]:
        parts = re.findall(r"\.\.\.|.", term)
        dots = [f"...{n}" for n in range(rank - len(parts) + 1, 0, -1)]
        return [label for part in parts for label in (dots if part == "..." else [part])]

    terms = [labels(term, rank) for term, rank in zip(given.split(","), ranks, strict=True)]
    dots = sorted(
        {a for term in terms for a in term if a.startswith(".")}, key=lambda a: -int(a[3:])
    )
    if not has_output:
        output = "..." + "".join(sorted(a for a in given if a.isalpha() and given.count(a) == 1))
    return terms, labels(output, len(output.replace("...", "")) + len(dots))
