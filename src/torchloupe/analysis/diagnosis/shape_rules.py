"""What each kind of op asks of its inputs' shapes. A rule returns the first thing that is amiss."""

import math
import re
from collections.abc import Callable
from itertools import combinations
from typing import Any

from torchloupe.analysis.costs.products import NoFormula, count, einsum_axes, sizes, two_factors
from torchloupe.analysis.costs.sequence_products import ATTENTION_ARGUMENTS
from torchloupe.analysis.diagnosis.clash import (
    MISSING_BATCH,
    Clash,
    Rule,
    all_axes,
    disagreement,
    first_mismatch,
    swap_hints,
    wrong_rank,
    wrong_size,
)
from torchloupe.analysis.op_arguments import arguments_of, resolve, trailing
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, Slice, TensorInfo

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
            except (
                AttributeError,
                IndexError,
                TypeError,
                ValueError,
                ZeroDivisionError,
                NoFormula,
            ):
                continue  # an overload that the rule does not know
            if clash is not None:
                return clash
    return None


@rule("linear")
def _linear(op: Op) -> Clash | None:
    x, weight = arguments_of(op, "input weight")
    clash = wrong_size(x, -1, weight.shape[-1], "features")
    if clash is not None and not clash.hints:
        if len(x.shape) > 2 and math.prod(x.shape[1:]) == weight.shape[-1]:
            clash.hints = [
                f"{shape_text(x.shape)} has that many for each sample: flatten(1) it first."
            ]
        elif count(x) == weight.shape[-1]:
            clash.hints = [f"{shape_text(x.shape)} has that many in all. {MISSING_BATCH}"]
        elif weight.role == "parameter":
            clash.hints = [
                f"If {x.shape[-1]} is right, build the layer with in_features={x.shape[-1]}."
            ]
    if clash is not None and weight.role != "parameter":
        clash.axes = [*clash.axes, (weight, len(weight.shape) - 1)]
    return clash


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


def _per_axis(setting: Any, axes: int) -> list[Any]:
    items = list(setting) if isinstance(setting, tuple) else [setting]
    return items * axes if len(items) == 1 else items


def _too_small(x: TensorInfo, kernel: Any, padding: Any, dilation: Any, axes: int) -> Clash | None:
    settings = zip(*(_per_axis(value, axes) for value in (kernel, padding, dilation)), strict=True)
    for size, (width, pad, step) in zip(sizes(x)[-axes:], settings, strict=True):
        if not isinstance(pad, str) and size + 2 * pad < step * (width - 1) + 1:
            got = " × ".join(map(str, x.shape[-axes:]))
            complaint = f"has a window of {step * (width - 1) + 1}, and its input is only {got}"
            return Clash(
                complaint, all_axes(x)[-axes:], ["The input is too small for this many layers."]
            )
    return None


@rule("conv(_transpose)?[123]d")
def _convolution(op: Op) -> Clash | None:
    is_transposed, axes = "transpose" in op.name, int(op.name[-2])
    names = "input weight bias stride padding dilation groups"
    x, weight, _, _, padding, dilation, groups = arguments_of(
        op, names, padding=0, dilation=1, groups=1
    )
    channels = weight.shape[0] if is_transposed else weight.shape[1] * groups
    if clash := wrong_rank(x, (axes + 1, axes + 2)):
        return clash
    if clash := wrong_size(x, -axes - 1, channels, "channels" if channels != 1 else "channel"):
        if len(x.shape) == axes + 1 and channels == 1:
            clash.hints = [
                f"{shape_text(x.shape)} may lack its channel axis: unsqueeze(1) adds one."
            ]
        elif channels == 1 and x.shape[-1] == 1:
            clash.hints = ["The last axis has size 1, so the axes may be swapped: movedim(-1, 1)."]
        return clash
    return None if is_transposed else _too_small(x, weight.shape[2:], padding, dilation, axes)


@rule("(max|avg)_pool[123]d")
def _pool(op: Op) -> Clash | None:
    x, kernel, _, padding = arguments_of(op, "input kernel_size stride padding", padding=0)
    axes = int(op.name[-2])
    return wrong_rank(x, (axes + 1, axes + 2)) or _too_small(x, kernel, padding, 1, axes)


@rule("batch_norm|instance_norm|group_norm|prelu")
def _channel_norm(op: Op) -> Clash | None:
    x, *state = op.operands
    if state and count(state[0]) > 1 and (clash := wrong_size(x, 1, count(state[0]), "channels")):
        return clash
    if op.kwargs.get("training") and count(x) == x.shape[1]:
        complaint = (
            f"needs more than one value for each channel in training, and got {shape_text(x.shape)}"
        )
        return Clash(complaint, [(x, 0)], ["Use a larger batch, or drop_last=True, or eval mode."])
    return None


@rule("layer_norm|rms_norm")
def _layer_norm(op: Op) -> Clash | None:
    x, wanted = arguments_of(op, "input normalized_shape")
    if len(wanted) > len(x.shape):
        return wrong_rank(x, [len(wanted) + 1])
    clashes = (wrong_size(x, n, wanted[n], f"on axis {n}") for n in range(-1, -len(wanted) - 1, -1))
    return next(filter(None, clashes), None)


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
            if len(wrong) == 1 and free is not None and first.shape[free] == other.shape[free]:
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


@rule("cross_entropy|nll_loss")
def _class_loss(op: Op) -> Clash | None:
    scores, target, weight = arguments_of(op, "input target weight")
    if weight is not None and count(weight) != scores.shape[min(1, len(scores.shape) - 1)]:
        return disagreement("weigh the classes of", (scores, 1), (weight, 0))
    wanted = scores.shape[:1] + scores.shape[2:] if len(scores.shape) > 1 else ()
    is_soft = target.shape == scores.shape and "float" in target.dtype
    if is_soft or target.shape == wanted:
        return None
    complaint = (
        f"reads axis 1 of {shape_text(scores.shape)} as the classes, so it expects targets of "
        f"{shape_text(wanted)} and got {shape_text(target.shape)}"
    )
    wrong = [
        n for n, pair in enumerate(zip(wanted, target.shape, strict=False)) if pair[0] != pair[1]
    ]
    clash = Clash(
        complaint, [axis for n in wrong[:1] for axis in ((scores, n + bool(n)), (target, n))]
    )
    if target.shape == scores.shape[:-1]:
        clash.hints = [
            f"The {scores.shape[-1]} classes are on the last axis, so the axes are "
            "swapped: movedim(-1, 1)."
        ]
    elif tuple(size for size in target.shape if size != 1) == wanted:
        clash.axes = [(target, target.shape.index(1))]
        clash.hints = [f"The targets have an axis too many: squeeze({target.shape.index(1)})."]
    elif len(scores.shape) == 1:
        clash.hints = [MISSING_BATCH]
    clash.axes = clash.axes or all_axes(target)
    return clash


@rule("binary_cross_entropy.*")
def _binary_loss(op: Op) -> Clash | None:
    scores, target = op.operands[:2]
    if scores.shape == target.shape:
        return None
    complaint = (
        f"needs one shape, and got {shape_text(scores.shape)} and {shape_text(target.shape)}"
    )
    hints = (
        ["One has a further axis of size 1: squeeze it."] if count(scores) == count(target) else []
    )
    return Clash(complaint, all_axes(scores)[-1:] + all_axes(target)[-1:], hints)


@rule("scaled_dot_product_attention")
def _attention(op: Op) -> Clash | None:
    query, key, value, mask = arguments_of(op, "query key value attn_mask")
    pairs = [((query, -1), (key, -1)), ((key, -2), (value, -2))]
    if mask is not None:
        pairs += [
            ((mask, n), side)
            for n, side in ((-1, (key, -2)), (-2, (query, -2)))
            if mask.shape[n] != 1
        ]
    for other in (key, mask):
        if other is not None and (axis := first_mismatch(query.shape[:-2], other.shape[:-2])):
            pairs.append(((query, axis - 2), (other, axis - 2)))
    wrong = (pair for pair in pairs if pair[0][0].shape[pair[0][1]] != pair[1][0].shape[pair[1][1]])
    return next((disagreement("attend with", *pair) for pair in wrong), None)


@rule("multi_head_attention_forward")
def _multi_head_attention(op: Op) -> Clash | None:
    given = dict(
        zip(ATTENTION_ARGUMENTS.split(), arguments_of(op, ATTENTION_ARGUMENTS), strict=True)
    )
    query, key, padding, mask = (
        given[n] for n in ("query", "key", "key_padding_mask", "attn_mask")
    )
    clash = wrong_rank(query, (2, 3)) or wrong_size(
        query, -1, given["embed_dim_to_check"], "features"
    )
    if clash is not None:
        return clash
    if padding is not None and padding.shape != key.shape[:-1][::-1]:
        clash = wrong_size(padding, -1, key.shape[0], "keys in its padding mask")
    elif mask is not None and mask.shape[-2:] != (query.shape[0], key.shape[0]):
        clash = wrong_size(mask, -1, key.shape[0], "keys in its mask") or wrong_size(
            mask, -2, query.shape[0], "queries in its mask"
        )
    elif query.shape[1:-1] != key.shape[1:-1]:
        clash = disagreement("attend with", (query, 1), (key, 1))
    if clash is not None:
        clash.hints = ["If the batch and time axes are swapped, check the layer's batch_first."]
    return clash


@rule("(lstm|gru|rnn_tanh|rnn_relu)_cell")
def _cell(op: Op) -> Clash | None:
    x, state, from_input, from_state = arguments_of(op, "input hx w_ih w_hh")
    hidden = state[0] if isinstance(state, tuple) else state
    clash = wrong_size(x, -1, from_input.shape[1], "features")
    clash = clash or wrong_size(hidden, -1, from_state.shape[1], "features in its state")
    return clash or wrong_size(hidden, 0, x.shape[0], "samples in its state")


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
