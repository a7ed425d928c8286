"""What layers and losses ask of their inputs' shapes. A rule returns the first thing amiss."""

import math
from typing import Any

from torchloupe.analysis.diagnosis.clash import (
    MISSING_BATCH,
    Clash,
    all_axes,
    disagreement,
    first_mismatch,
    rule,
    wrong_rank,
    wrong_size,
)
from torchloupe.analysis.op_arguments import arguments_of, attention_arguments, count, sizes
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, TensorInfo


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
            f"The {scores.shape[-1]} classes are on the last axis, "
            "so the axes are swapped: movedim(-1, 1)."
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
    for (one, one_axis), (other, other_axis) in pairs:
        if one.shape[one_axis] != other.shape[other_axis]:
            return disagreement("attend with", (one, one_axis), (other, other_axis))
    return None


@rule("multi_head_attention_forward")
def _multi_head_attention(op: Op) -> Clash | None:
    given = attention_arguments(op)
    query, key = given["query"], given["key"]
    padding, mask = given["key_padding_mask"], given["attn_mask"]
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
