"""What products, joins, reshapes and elementwise ops ask of their inputs' shapes."""

import math
from itertools import combinations
from typing import Any

from torchloupe.analysis.diagnosis.clash import (
    MISSING_BATCH,
    Clash,
    all_axes,
    disagreement,
    first_mismatch,
    rule,
    swap_hints,
    wrong_rank,
    wrong_size,
)
from torchloupe.analysis.op_arguments import (
    arguments_of,
    count,
    einsum_axes,
    resolve,
    sizes,
    trailing,
    two_factors,
)
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, Slice, TensorInfo


@rule("r?matmul|linalg_matmul|b?mm|mv|dot|addmm|baddbmm|_sparse_mm")
def _matmul(op: Op) -> Clash | None:
    left, right = two_factors(op) if len(op.operands) == 2 else op.operands[-2:]
    ranks = {"mm": 2, "addmm": 2, "bmm": 3, "baddbmm": 3, "dot": 1}
    for value in (left, right) if op.name in ranks else ():
        if clash := wrong_rank(value, [ranks[op.name]]):
            return clash
    inner = -2 if len(right.shape) > 1 else -1
    if left.shape[-1] != right.shape[inner]:
        clash = disagreement("multiply", (left, -1), (right, inner))
        clash.hints = []
        if inner == -2 and left.shape[-1] == right.shape[-1]:
            clash.hints = ["The last axes agree, so the second may need transpose(-2, -1)."]
        return clash
    axis = first_mismatch(left.shape[:-2], right.shape[:-2])
    if axis is None and "bmm" in op.name and left.shape[0] != right.shape[0]:
        axis = -1
    return None if axis is None else disagreement("multiply", (left, axis - 2), (right, axis - 2))


@rule("einsum")
def _einsum(op: Op) -> Clash | None:
    seen: dict[str, tuple[TensorInfo, int]] = {}
    for term, value in zip(einsum_axes(op)[0], op.operands, strict=True):
        if clash := wrong_rank(value, [len(term)]):
            return clash
        for axis, label in enumerate(term):
            if value.shape[axis] != 1:
                other, other_axis = seen.setdefault(label, (value, axis))
                if other.shape[other_axis] != value.shape[axis]:
                    return disagreement(f"match '{label}' in", (other, other_axis), (value, axis))
    return None


@rule("cat|concat|concatenate|stack")
def _join(op: Op) -> Clash | None:
    first, *rest = [value for value in op.operands if value.shape != (0,)]
    dim = arguments_of(op, "tensors dim|axis", dim=0)[1]
    for other in rest:
        if len(other.shape) != len(first.shape):
            shapes = f"{shape_text(first.shape)} and {shape_text(other.shape)}"
            return Clash(
                f"cannot join {shapes}: they differ in axes", all_axes(first) + all_axes(other)
            )
        free = None if op.name == "stack" else dim % len(first.shape)
        wrong = [n for n, size in enumerate(first.shape) if n != free and other.shape[n] != size]
        if wrong:
            clash = disagreement("join", (first, wrong[0]), (other, wrong[0]))
            clash.axes = [(value, n) for value in (first, other) for n in wrong]
            # Sizes that are a pixel or two apart come from rounding, not from a wrong `dim`.
            is_far = len(wrong) == 1 and abs(sizes(first)[wrong[0]] - sizes(other)[wrong[0]]) > 2
            if is_far and free is not None and first.shape[free] == other.shape[free]:
                clash.hints.append(
                    f"They are joined on axis {free}, and differ only on axis {wrong[0]}."
                )
            return clash
    return None


@rule("view|reshape|view_as|reshape_as|unflatten")
def _reshape(op: Op) -> Clash | None:
    x = op.operands[0]
    axes, have = all_axes(x), count(x)
    wanted: Any = op.operands[1].shape if op.name.endswith("_as") else trailing(op, "shape|size")
    if op.name == "unflatten":
        _, dim, wanted = arguments_of(op, "input dim sizes")
        axes, have = [(x, dim % len(x.shape))], sizes(x)[dim]
    fixed = math.prod(size for size in wanted if size != -1)
    if not isinstance(fixed, int) or (have % fixed == 0 if -1 in wanted else have == fixed):
        return None
    reason = f"is no multiple of {fixed}" if -1 in wanted else f"is not {fixed}"
    complaint = f"cannot make {shape_text(wanted)} of {shape_text(x.shape)}: {have} {reason}"
    each = math.prod(sizes(x)[1:])
    hints = (
        [f"Each sample has {each} values; flatten(1) keeps the batch."]
        if len(wanted) == 2 < len(x.shape)
        else []
    )
    return Clash(complaint, axes, hints)


@rule("expand|expand_as|broadcast_to")
def _expand(op: Op) -> Clash | None:
    x = op.operands[0]
    wanted = op.operands[1].shape if op.name.endswith("_as") else trailing(op, "size")
    if len(wanted) < len(x.shape):
        return wrong_rank(x, [len(wanted)])
    wrong = [
        n for n in range(-len(x.shape), 0) if x.shape[n] != 1 and wanted[n] not in (-1, x.shape[n])
    ]
    complaint = (
        f"cannot stretch {shape_text(x.shape)} to {shape_text(wanted)}: only a size of 1 stretches"
    )
    return Clash(complaint, [(x, n % len(x.shape)) for n in wrong]) if wrong else None


@rule("permute")
def _permute(op: Op) -> Clash | None:
    return wrong_rank(op.operands[0], [len(trailing(op, "dims"))])


@rule("split|split_with_sizes")
def _split(op: Op) -> Clash | None:
    x, parts, dim = arguments_of(op, "tensor split_size|split_size_or_sections dim", dim=0)
    return wrong_size(x, dim, sum(parts), f"on axis {dim}")


@rule("getitem|setitem")
def _indexing(op: Op) -> Clash | None:
    x, index = resolve(op, op.args[:2])
    axis = 0
    for part in index if isinstance(index, tuple) else [index]:
        if not isinstance(part, int | Slice | TensorInfo | None):
            return None
        mask = part if isinstance(part, TensorInfo) and part.dtype == "bool" else None
        width = len(mask.shape) if mask is not None else int(part is not None)
        if axis + width > len(x.shape):
            complaint = f"has too many indices for {shape_text(x.shape)}"
            return Clash(complaint, all_axes(x), [MISSING_BATCH])
        for n in range(width):
            if mask is not None and mask.shape[n] != x.shape[axis + n]:
                return disagreement("mask", (x, axis + n), (mask, n))
        axis += width
    return None


_ELEMENTWISE = (
    r"r?(add|sub|mul|div|truediv|floordiv|pow|and|or|xor)_?|true_divide|remainder|fmod|where|lerp_?"
    r"|eq|ne|[gl][te]|logical_\w+|bitwise_\w+|m(ax|in)(imum)?|atan2|addc(mul|div)_?|masked_\w+|copy_"
    r"|clamp_?|cosine_similarity|pairwise_distance|broadcast_tensors|kl_div|isclose|allclose"
    r"|(mse|l1|smooth_l1|huber|poisson_nll|gaussian_nll|margin_ranking)_loss"
)


@rule(_ELEMENTWISE)
def _elementwise(op: Op) -> Clash | None:
    for left, right in combinations(op.operands, 2):
        axis = first_mismatch(left.shape, right.shape)
        if axis is not None:
            clash = disagreement("match", (left, axis), (right, axis))
            clash.hints = clash.hints or swap_hints(left, axis % len(left.shape), right.shape[axis])
            return clash
    target, other = op.operands[0], op.operands[-1]
    is_larger = len(other.shape) > len(target.shape) or count(other) > count(target)
    if op.in_place and is_larger:
        complaint = (
            f"cannot write {shape_text(other.shape)} into {shape_text(target.shape)} in place"
        )
        return Clash(complaint, all_axes(target) + all_axes(other))
    return None


@rule(
    r"(log_)?softmax|sum|mean|a?m(ax|in)|argm(ax|in)|squeeze|transpose|flatten|cumsum|cat|gather|unbind|topk|sort"
)
def _axis_exists(op: Op) -> Clash | None:
    x, rank = op.operands[0], max(len(op.operands[0].shape), 1)
    given = [*(op.args[2:3] if op.name == "topk" else op.args[1:3]), op.kwargs.get("dim")]
    dims = [
        d for item in given for d in (item if isinstance(item, tuple) else [item]) if type(d) is int
    ]
    missing = [dim for dim in dims if not -rank <= dim < rank]
    if not missing:
        return None
    complaint = f"works on axis {missing[0]}, and {shape_text(x.shape)} has no such axis"
    return Clash(complaint, all_axes(x), [MISSING_BATCH] if missing[0] == rank else [])
