"""Which index was out of range, and of what."""

from dataclasses import dataclass

from torchloupe.analysis.diagnosis.axes import Axis
from torchloupe.analysis.diagnosis.type_rules import index_operand
from torchloupe.analysis.kinds import is_float
from torchloupe.analysis.op_arguments import (
    OVERLOAD_ERRORS,
    arguments_of,
    count,
    resolve,
)
from torchloupe.trace import Op, Symbol, TensorInfo

UNBOUNDED = 2**63
_SUBSCRIPTS = ("getitem", "setitem", "select", "index_put", "index_put_")


@dataclass(slots=True)
class BadIndex:
    value: int
    lowest: int
    highest: int
    noun: str
    indices: TensorInfo | None  # None for a plain number in the code
    limit: Axis | None


def bad_index_in(op: Op) -> BadIndex | None:
    try:
        return _in_subscript(op) if op.name in _SUBSCRIPTS else _in_argument(op)
    except OVERLOAD_ERRORS:
        return None


def _in_argument(op: Op) -> BadIndex | None:
    indices, table = index_operand(op), op.operands[0]
    if indices is None:
        return None
    if op.name in ("one_hot", "bincount"):
        classes = arguments_of(op, "tensor num_classes")[1] if op.name == "one_hot" else None
        return _check(indices, 0, classes if (classes or 0) > 0 else UNBOUNDED, "class", None)
    if op.name == "take":
        return _check(indices, -count(table), count(table), "index", None)
    if op.name.startswith("embedding"):
        return _check(indices, 0, op.operands[1].shape[0], "index", (op.operands[1], 0))
    if op.name in ("cross_entropy", "nll_loss", "multi_margin_loss"):
        axis = min(1, len(table.shape) - 1)
        ignored = op.kwargs.get("ignore_index", -100)
        return _check(indices, 0, table.shape[axis], "class", (table, axis), ignored)
    axis = arguments_of(op, "input dim")[1] % len(table.shape)
    return _check(indices, 0, table.shape[axis], "index", (table, axis))


def _in_subscript(op: Op) -> BadIndex | None:
    table, index = resolve(op, op.args[:2])
    parts = list(index) if isinstance(index, tuple) else [index]
    axis = 0
    if op.name == "select":
        axis, parts = index % len(table.shape), [resolve(op, op.args[2])]
    for number, part in enumerate(parts):
        if isinstance(part, Symbol):
            axis = len(table.shape) - sum(later is not None for later in parts[number + 1 :])
        elif isinstance(part, TensorInfo) and part.dtype == "bool":
            axis += len(part.shape)
        elif part is not None:
            size = table.shape[axis]
            if isinstance(part, TensorInfo):
                if found := _check(part, -size, size, "index", (table, axis)):
                    return found
            else:
                for item in part if isinstance(part, tuple) else [part]:
                    if type(item) is int and not -size <= item < size:
                        return BadIndex(item, -size, size - 1, "index", None, (table, axis))
            axis += 1
    return None


def _check(
    indices: TensorInfo,
    lowest: int,
    size: int | None,
    noun: str,
    limit: Axis | None,
    ignored: object = None,
) -> BadIndex | None:
    if indices.stats is None or size is None or is_float(indices):
        return None
    for value in (indices.stats.max, indices.stats.min):
        if not lowest <= value < size and value != ignored:
            return BadIndex(int(value), lowest, size - 1, noun, indices, limit)
    return None
