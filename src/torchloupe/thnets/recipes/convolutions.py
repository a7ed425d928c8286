"""Recipes built on the runtime's convolutions, which know no groups and no dilation."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from torchloupe.thnets.format import Array, Pair
from torchloupe.thnets.recipes.arithmetic import scale
from torchloupe.thnets.recipes.channels import concatenated, picked
from torchloupe.thnets.recipes.values import Unsupported, Value, computed, constant, zeros

# Narrower slices make a slightly smaller file of many more functions.
_SLICE_CHANNELS = 32


def pair(value: Any) -> Pair:
    numbers = [int(number) for number in constant(value).ravel()]
    return numbers[0], numbers[-1]


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Value:
    x, kernel = computed(input).image(), _dilated(constant(weight), pair(dilation))
    if isinstance(padding, str) and padding == "same":
        # An even kernel is padded more at the end. A leading row of zeros evens that out.
        kernel = np.pad(kernel, [(0, 0), (0, 0), *[(1 - k % 2, 0) for k in kernel.shape[2:]]])
        padding = [k // 2 for k in kernel.shape[2:]]
    steps, pads = pair(stride), pair(0 if isinstance(padding, str) else padding)
    offsets = None if bias is None else constant(bias)

    def convolve(part: Value, block: Array, first: int) -> Value:
        own = [] if offsets is None else [offsets[first : first + len(block)]]
        return _convolution(part, block, *own, stride=steps, padding=pads)

    return _grouped(x, kernel, groups, convolve)


def _convolution(x: Value, kernel: Array, *bias: Array, stride: Pair, padding: Pair) -> Value:
    axes = zip(x.layout[1:], kernel.shape[2:], stride, padding, strict=True)
    layout = (len(kernel), *[(n + 2 * p - k) // s + 1 for n, k, s, p in axes])
    return x.then("ConvNd", kernel, *bias, layout=layout, stride=stride, padding=padding)


def conv_transpose2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Value:
    x, kernel = computed(input).image(), _dilated(constant(weight), pair(dilation))
    steps, pads, extra = pair(stride), pair(padding), pair(output_padding)
    if any(e >= s for e, s in zip(extra, steps, strict=True)):
        raise Unsupported("its output_padding is not below its stride")
    axes = zip(x.layout[1:], kernel.shape[2:], steps, pads, extra, strict=True)
    size = [(n - 1) * s - 2 * p + k + e for n, k, s, p, e in axes]

    def convolve(part: Value, block: Array, first: int) -> Value:
        layout = (block.shape[1], *size)
        return part.then(
            "ConvTransposedNd",
            block,
            layout=layout,
            stride=steps,
            padding=pads,
            output_padding=extra,
        )

    y = _grouped(x, kernel, groups, convolve)
    # Given a bias, the runtime multiplies the convolution by 11.
    return y if bias is None else scale(y, shift=constant(bias)[:, None, None])


def convolution(
    input: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
) -> Value:
    if transposed:
        return conv_transpose2d(
            input, weight, bias, stride, padding, output_padding, groups, dilation
        )
    return conv2d(input, weight, bias, stride, padding, dilation, groups)


def _dilated(kernel: Array, dilation: Pair) -> Array:
    if dilation == (1, 1):
        return kernel
    sizes = [(k - 1) * d + 1 for k, d in zip(kernel.shape[2:], dilation, strict=True)]
    spread = zeros(*kernel.shape[:2], *sizes)
    spread[:, :, :: dilation[0], :: dilation[1]] = kernel
    return spread


def _grouped(
    x: Value, kernel: Array, groups: int, convolve: Callable[[Value, Array, int], Value]
) -> Value:
    """Convolve with one block-diagonal weight, or slice by slice where that is smaller."""
    rows, width = len(kernel) // groups, x.channels // groups
    together = max(_SLICE_CHANNELS // width, 1)  # groups in a slice
    sliced_size = x.channels**2 + kernel.size * together
    if together >= groups or kernel.size * groups <= sliced_size:
        return convolve(x, _block_diagonal(kernel, groups), 0)
    parts = []
    for start in range(0, groups, together):
        stop = min(start + together, groups)
        block = _block_diagonal(kernel[start * rows : stop * rows], stop - start)
        parts.append(
            convolve(picked(x, np.arange(start * width, stop * width)), block, start * rows)
        )
    return concatenated(parts)


def _block_diagonal(kernel: Array, groups: int) -> Array:
    if groups == 1:
        return kernel
    rows, columns = len(kernel) // groups, kernel.shape[1]
    whole = zeros(len(kernel), columns * groups, *kernel.shape[2:])
    for group in range(groups):
        band = slice(group * rows, (group + 1) * rows)
        whole[band, group * columns : (group + 1) * columns] = kernel[band]
    return whole


def pad(input: Any, pad: Any, mode: str = "constant", value: float | None = None) -> Value:
    x, amounts = computed(input), [int(amount) for amount in constant(pad)]
    if not any(amounts):
        return x
    if mode != "constant" or value:
        kind = f"the value {value}" if mode == "constant" else f"the mode {mode!r}"
        raise Unsupported(f"it pads with {kind}, and the runtime only with zeros")
    if any(amounts[4:]) or min(amounts) < 0:
        raise Unsupported("it crops, or pads a dimension other than the height and the width")
    left, right, top, bottom, *_ = *amounts, 0, 0
    padding = max(top, bottom), max(left, right)
    # The runtime pads both sides alike. A 1 that is off the kernel's centre drops the surplus.
    kernel = np.zeros((x.channels, 1, abs(top - bottom) + 1, abs(left - right) + 1), np.float32)
    kernel[:, 0, padding[0] - top, padding[1] - left] = 1
    return conv2d(x, kernel, padding=padding, groups=x.channels)


def constant_pad(input: Any, amounts: Any, value: float = 0) -> Value:
    return pad(input, amounts, "constant", value)


def interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Value:
    x = computed(input).image()
    old = np.array(x.layout[1:])
    ratios = constant(scale_factor) * np.ones(2) if size is None else constant(size) / old
    if recompute_scale_factor:
        ratios = np.floor(ratios * old) / old
    if (ratios == 1).all():
        return x
    if mode not in ("nearest", "nearest-exact"):
        raise Unsupported(
            f"it resizes in the mode {mode!r}, and the runtime can only repeat pixels"
        )
    if any(ratio != math.floor(ratio) for ratio in ratios):
        raise Unsupported("it resizes by a factor that is not a whole number")
    factors = pair(ratios)
    kernel = np.ones((x.channels, 1, *factors), np.float32)
    return conv_transpose2d(x, kernel, stride=factors, groups=x.channels)
