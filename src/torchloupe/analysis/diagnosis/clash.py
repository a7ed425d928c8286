"""A clash of sizes, and the likely slips behind one."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from torchloupe.analysis.diagnosis.axes import Axis
from torchloupe.analysis.op_arguments import OVERLOAD_ERRORS
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, Shape, TensorInfo


@dataclass(slots=True)
class Clash:
    complaint: str  # follows the op's name: "expects 3 channels and got 36"
    axes: Sequence[Axis]  # the sizes whose history matters
    hints: list[str] = field(default_factory=list)


Rule = Callable[[Op], Clash | None]
_RULES: list[tuple[re.Pattern[str], Rule]] = []


def rule(pattern: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        _RULES.append((re.compile(pattern), function))
        return function

    return register


def clash_in(op: Op) -> Clash | None:
    for pattern, check in _RULES:
        if pattern.fullmatch(op.name) and op.operands:
            try:
                clash = check(op)
            except OVERLOAD_ERRORS:
                continue
            if clash is not None:
                return clash
    return None


def all_axes(value: TensorInfo) -> list[Axis]:
    return [(value, axis) for axis in range(len(value.shape))]


def wrong_size(value: TensorInfo, axis: int, expected: int | None, noun: str) -> Clash | None:
    """Return the clash if an axis has another size than expected."""
    axis %= len(value.shape)
    if value.shape[axis] == expected:
        return None
    complaint = f"expects {expected} {noun} and got {value.shape[axis]}"
    return Clash(complaint, [(value, axis)], swap_hints(value, axis, expected))


def swap_hints(value: TensorInfo, axis: int, expected: int | None) -> list[str]:
    rank = len(value.shape)
    others = [n for n in range(rank) if value.shape[n] == expected and n != axis]
    # The batch axis is a poor suspect, unless there is no other.
    others = [n for n in others if n or rank == 2 or not axis]
    if not others or expected == 1:
        return []
    order = [n for n in range(rank) if n != others[-1]]
    order.insert(axis, others[-1])
    return [
        f"Axis {others[-1]} of {shape_text(value.shape)} has size {expected}, so the axes may be "
        f"swapped: permute({', '.join(map(str, order))}) puts it in place."
    ]


def wrong_rank(value: TensorInfo, allowed: Iterable[int]) -> Clash | None:
    ranks, rank = sorted(allowed), len(value.shape)
    if rank in ranks:
        return None
    wanted = f"{' or '.join(map(str, ranks))} {'axis' if ranks == [1] else 'axes'}"
    complaint = f"expects {wanted} and got {rank}: {shape_text(value.shape)}"
    hints = [MISSING_BATCH] if rank < ranks[0] else []
    if rank > ranks[-1] and 1 in value.shape:
        hints = [f"Axis {value.shape.index(1)} has size 1, and may be one too many."]
    return Clash(complaint, all_axes(value), hints)


MISSING_BATCH = "The batch axis may be missing: unsqueeze(0) adds one."


def first_mismatch(left: Shape, right: Shape) -> int | None:
    """Return the last axis, counted from the end, on which two shapes do not broadcast."""
    for axis in range(-1, -min(len(left), len(right)) - 1, -1):
        if left[axis] != right[axis] and 1 not in (left[axis], right[axis]):
            return axis
    return None


def disagreement(verb: str, left: Axis, right: Axis) -> Clash:
    """Return the clash of two tensors that must agree on an axis."""
    (one, one_axis), (other, other_axis) = left, right
    one_axis, other_axis = one_axis % len(one.shape), other_axis % len(other.shape)
    shapes = f"{shape_text(one.shape)} and {shape_text(other.shape)}"
    sizes = one.shape[one_axis], other.shape[other_axis]
    hints = []
    if (
        len(one.shape) == len(other.shape) > 1
        and sorted(map(str, one.shape)) == sorted(map(str, other.shape))
        and one.shape != other.shape
    ):
        hints = ["They have the same sizes in another order, so the axes of one may be swapped."]
    elif len(one.shape) != len(other.shape):
        short, long = sorted((one.shape, other.shape), key=len)
        if short == long[: len(short)]:
            hints = [
                "Axes are matched from the last, "
                f"so {shape_text(short)} may need a further one: [..., None]."
            ]
    return Clash(
        f"cannot {verb} {shapes}: {sizes[0]} against {sizes[1]}",
        [(one, one_axis), (other, other_axis)],
        hints,
    )
