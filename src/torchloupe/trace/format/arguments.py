"""An op's arguments as JSON, in a form that survives tools that respell numbers."""

from typing import Any

from torchloupe.trace.arguments import Argument, Operand, Slice, Symbol
from torchloupe.trace.format.columns import Damage, Kind, Rows

_EXACT_IN_A_DOUBLE = 2**53
_DEEPEST = 64


class AnyArgument(Kind):
    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        return [_written(value, 0) for value in values]

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        return [_read(value, 0) for value in values]


def _written(value: Argument, depth: int) -> Any:
    if isinstance(value, Operand):
        return {"tensor": value.position}
    if isinstance(value, Symbol):
        return {"symbol": value.text}
    if isinstance(value, tuple | Slice) and depth == _DEEPEST:
        return {"symbol": "..."}
    if isinstance(value, tuple):
        return [_written(item, depth + 1) for item in value]
    if isinstance(value, Slice):
        return {"slice": [_written(v, depth + 1) for v in (value.start, value.stop, value.step)]}
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, int) and abs(value) > _EXACT_IN_A_DOUBLE:
        return {"int": str(value)}
    return value if value is None or isinstance(value, int | str) else {"symbol": repr(value)}


def _read(value: Any, depth: int) -> Argument:
    if value is None or isinstance(value, int | str):
        return value
    if depth > _DEEPEST:
        raise Damage(f"holds an argument that is nested more than {_DEEPEST} deep")
    try:
        match value:
            case list():
                return tuple([_read(item, depth + 1) for item in value])
            case float() if value.is_integer():
                return int(value)
            case {"tensor": int() | float() as position} if position == int(position) >= 0:
                return Operand(int(position))
            case {"symbol": str(text)}:
                return Symbol(text)
            case {"slice": [_, _, _] as parts}:
                return Slice(*[_read(part, depth + 1) for part in parts])
            case {"float": str(text)}:
                return float(text)
            case {"int": str(text)}:
                return int(text)
    except (ValueError, OverflowError):
        pass
    raise Damage("holds something that is not an argument")


def operands_needed(value: Argument) -> int:
    """Return how many inputs an op must have for this argument to make sense."""
    if isinstance(value, Slice):
        value = (value.start, value.stop, value.step)
    if isinstance(value, tuple):
        return max(map(operands_needed, value), default=0)
    return value.position + 1 if isinstance(value, Operand) else 0
