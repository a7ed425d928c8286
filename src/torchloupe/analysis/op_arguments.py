"""Reading an op's arguments by name, however they were passed."""

from functools import cache
from typing import Any

from torchloupe.trace import Argument, Op, Operand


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
