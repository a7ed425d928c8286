"""One step back in the history of a size: what the op that made a tensor did to one axis."""

import math
import re
from dataclasses import dataclass
from typing import Any

from torchloupe.analysis.kinds import JOINS, PERMUTES, RESHAPES, is_state, words
from torchloupe.analysis.op_arguments import (
    OVERLOAD_ERRORS,
    arguments_of,
    einsum_axes,
    trailing,
)
from torchloupe.trace import Op, Slice, Symbol, TensorInfo

Axis = tuple[TensorInfo, int]
_REDUCTIONS = words("""sum mean max min amax amin argmax argmin prod std var norm logsumexp any all
    median nansum nanmean linalg_vector_norm linalg_norm""")
_SPATIAL = re.compile(r"conv|pool|interpolate|upsample")


@dataclass(frozen=True, slots=True)
class Kept:
    """The size was passed along."""

    before: Axis


@dataclass(frozen=True, slots=True)
class Changed:
    """The size was moved, or worked out from one other."""

    before: Axis
    verb: str


@dataclass(frozen=True, slots=True)
class Combined:
    parts: tuple[Axis, ...]
    sign: str
    verb: str


@dataclass(frozen=True, slots=True)
class Chosen:
    """The size is a setting of the op's layer, or was written in the call."""

    setting: str | None = None


StepBack = Kept | Changed | Combined | Chosen


def step_back(op: Op, value: TensorInfo, axis: int) -> StepBack:
    if value not in op.results and value in op.outputs:  # changed through an overlapping view
        return Kept((op.inputs[len(op.inputs) - len(op.outputs) + op.outputs.index(value)], axis))
    try:
        step = _by_rule(op, value, axis)
    except OVERLOAD_ERRORS:
        step = None
    return step or _by_position(op, value, axis)


def _by_rule(op: Op, value: TensorInfo, axis: int) -> StepBack | None:
    name, rank = op.name, len(value.shape)
    if not op.operands:
        return Chosen()
    first, is_last = op.operands[0], axis == rank - 1
    if name in RESHAPES:
        return _reshaped(first, value, axis, name)
    if name in PERMUTES:
        before = _permutation(op, rank)[axis]
        return (
            Kept((first, axis))
            if before == axis
            else Changed((first, before), f"moved to axis {axis}")
        )
    if name in JOINS:
        return _joined(op, value, axis)
    if name in ("linear", "bilinear", "embedding"):
        setting = "embedding_dim" if name == "embedding" else "out_features"
        return Chosen(setting) if is_last else Kept((first, axis))
    if name in ("matmul", "mm", "bmm", "addmm", "baddbmm") and axis >= rank - 2:
        left, right = op.operands[-2:]
        if is_last and len(right.shape) > 1:
            return Kept((right, len(right.shape) - 1))
        return Kept((left, len(left.shape) - 2)) if len(right.shape) > 1 else Kept((left, axis))
    if name == "einsum":
        terms, output = einsum_axes(op)
        found = [
            (v, term.index(output[axis]))
            for v, term in zip(op.operands, terms, strict=True)
            if output[axis] in term
        ]
        return Kept(next(pair for pair in found if pair[0].shape[pair[1]] == value.shape[axis]))
    if name.startswith("conv") and axis == rank - len(op.operands[1].shape) + 1:
        return Chosen("out_channels")
    if name.startswith("adaptive") and first.shape[axis] != value.shape[axis]:
        return Chosen("output_size")
    if re.fullmatch(r"(lstm|gru|rnn_tanh|rnn_relu)(_cell)?", name):
        if is_last:
            doubled = value is op.results[0] and value.shape[-1] != op.results[-1].shape[-1]
            return Chosen("hidden_size, doubled for both directions" if doubled else "hidden_size")
        if value is not op.results[0] and not name.endswith("cell") and axis == 0:
            return Chosen("number of layers times directions")
    if name in _REDUCTIONS and rank < len(first.shape):
        dims = arguments_of(op, "input p|ord dim" if "norm" in name else "input dim|axis")[-1]
        gone = {d % len(first.shape) for d in (dims if isinstance(dims, tuple) else [dims])}
        return Kept((first, [n for n in range(len(first.shape)) if n not in gone][axis]))
    if name == "getitem":
        return _indexed(op, value, axis)
    return None


def _by_position(op: Op, value: TensorInfo, axis: int) -> StepBack:
    """Without a rule: a size that an input has in the same place is that input's."""
    size, from_end = value.shape[axis], axis - len(value.shape)
    operands = sorted(op.operands, key=is_state)
    is_spatial = _SPATIAL.search(op.name) is not None
    if op.name.startswith("new_") or not operands:
        return Chosen()
    for operand in operands[:1] if is_spatial else operands:
        if len(operand.shape) >= -from_end and operand.shape[from_end] == size:
            return Kept((operand, len(operand.shape) + from_end))
    first = operands[0]
    if len(first.shape) == len(value.shape):
        return Changed((first, axis), _verb(first.shape[axis], size))
    if size != 1 and first.shape.count(size) == 1:
        return Kept((first, first.shape.index(size)))
    return Chosen()


def _verb(before: int | None, after: int | None) -> str:
    if before and after and after == before // 2:
        return "halved" if before % 2 == 0 else f"halved and rounded down to {after}"
    if before and after and after == 2 * before:
        return f"doubled to {after}"
    return f"{'cut' if (after or 0) < (before or 0) else 'grown'} to {after}"


def _reshaped(before: TensorInfo, after: TensorInfo, axis: int, name: str) -> StepBack:
    """Find the run of old axes that holds the same elements as the new axis."""
    size = after.shape[axis]
    if size == 1:
        same = [
            n
            for n in (axis, axis + len(before.shape) - len(after.shape))
            if before.shape[n:][:1] == (1,)
        ]
        return (
            Kept((before, same[0])) if same and name != "unsqueeze" and same[0] >= 0 else Chosen()
        )
    start, stop = _product(after.shape[:axis]), _product(after.shape[: axis + 1])
    edges = [_product(before.shape[:n]) for n in range(len(before.shape) + 1)]
    covered = [n for n in range(len(before.shape)) if edges[n] < stop and edges[n + 1] > start]
    covered = [n for n in covered if before.shape[n] != 1]
    if start in edges and stop in edges:
        if len(covered) == 1:
            return Kept((before, covered[0]))
        return Combined(tuple((before, n) for n in covered), "×", "flattened")
    return Changed((before, covered[0]), f"split to give {size}") if len(covered) == 1 else Chosen()


def _product(sizes: Any) -> int:
    product: int = math.prod(sizes)
    return product


def _permutation(op: Op, rank: int) -> list[int]:
    """Return the old axis that each new axis was."""
    order = list(range(rank))
    if op.name == "permute":
        return [n % rank for n in trailing(op, "dims")]
    if op.name in ("t", "t_", "T"):
        return order[::-1]
    one, other = (
        (-2, -1) if op.name == "mT" else arguments_of(op, "input dim0|source dim1|destination")[1:]
    )
    if op.name.startswith("move"):
        order.insert(other % rank, order.pop(one))
    else:
        order[one], order[other] = order[other], order[one]
    return order


def _joined(op: Op, value: TensorInfo, axis: int) -> StepBack | None:
    parts = [part for part in op.operands if part.shape != (0,)]
    if len(parts[0].shape) < len(value.shape):
        dim = arguments_of(op, "tensors dim|axis", dim=0)[1] % len(value.shape)
        return Chosen() if axis == dim else Kept((parts[0], axis - (axis > dim)))
    if parts[0].shape[axis] == value.shape[axis]:
        return Kept((parts[0], axis))
    return Combined(tuple((part, axis) for part in parts), "+", "joined")


def _indexed(op: Op, value: TensorInfo, axis: int) -> StepBack | None:
    first, index = op.operands[0], op.args[1]
    parts = list(index) if isinstance(index, tuple) else [index]
    if not all(part is None or isinstance(part, int | Slice | Symbol) for part in parts):
        return None
    unspoken = len(first.shape) - sum(isinstance(part, int | Slice) for part in parts)
    if Symbol("...") not in parts:
        parts.append(Symbol("..."))
    old_axes: list[int | None] = []
    position = 0
    for part in parts:
        width = unspoken if isinstance(part, Symbol) else 0 if part is None else 1
        if not isinstance(part, int):
            old_axes += [None] if part is None else range(position, position + width)
        position += width
    before = old_axes[axis]
    if before is None:
        return Chosen()
    is_whole = first.shape[before] == value.shape[axis]
    return (
        Kept((first, before))
        if is_whole
        else Changed((first, before), f"sliced to {value.shape[axis]}")
    )
