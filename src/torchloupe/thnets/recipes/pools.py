"""Recipes for pools and means."""

import math
from dataclasses import replace
from typing import Any

from torchloupe.thnets.format import Pair, pooled_size
from torchloupe.thnets.recipes.arithmetic import scale
from torchloupe.thnets.recipes.convolutions import pad, pair
from torchloupe.thnets.recipes.values import Unsupported, Value, constant

_WHOLE_AXIS = 0  # as a kernel size


def max_pool2d(
    input: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    x, kernel = input.image(), pair(kernel_size)
    if any(d > 1 and k > 1 for d, k in zip(pair(dilation), kernel, strict=True)):
        raise Unsupported("the runtime has no dilated pools")
    steps, pads = _stride(stride, kernel), pair(padding)
    size = _torch_size(x, kernel, steps, pads, ceil_mode)
    if x.layout[1:] == (1, 1) != size:
        raise Unsupported("the runtime scrambles a 1×1 image that is pooled to a larger one")
    return _pool("MaxPool2d", x, kernel, steps, pads, size)


def avg_pool2d(
    input: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    if divisor_override is not None:
        raise Unsupported("the runtime has no divisor_override")
    x, kernel, pads = input.image(), pair(kernel_size), pair(padding)
    steps = _stride(stride, kernel)
    size = _torch_size(x, kernel, steps, pads, ceil_mode)
    if count_include_pad:  # the runtime counts only real pixels, so the padding is made real
        x, pads = pad(x, (pads[1], pads[1], pads[0], pads[0])), (0, 0)
    return _pool("AvgPool2d", x, kernel, steps, pads, size)


def _stride(stride: Any, kernel: Pair) -> Pair:
    return kernel if stride is None or not constant(stride).size else pair(stride)


def _torch_size(x: Value, kernel: Pair, stride: Pair, padding: Pair, ceil_mode: bool) -> Pair:
    counts = []
    for n, k, s, p in zip(x.layout[1:], kernel, stride, padding, strict=True):
        count = (n + 2 * p - k + (s - 1) * bool(ceil_mode)) // s + 1
        counts.append(count - ((count - 1) * s >= n + p))
    return counts[0], counts[1]


def _pool(name: str, x: Value, kernel: Pair, stride: Pair, padding: Pair, size: Pair) -> Value:
    # In ceil mode PyTorch takes a kernel larger than the padded image. The runtime may not.
    kernel = pair(
        [min(k, n + 2 * p) for k, n, p in zip(kernel, x.layout[1:], padding, strict=True)]
    )
    for ceil_mode in (False, True):
        if pooled_size((x.layout[1], x.layout[2]), kernel, stride, padding, ceil_mode) == size:
            return x.then(
                name,
                layout=(x.channels, *size),
                kernel_size=kernel,
                stride=stride,
                padding=padding,
                ceil_mode=int(ceil_mode),
            )
    raise Unsupported(f"neither of the runtime's rounding modes gives its size of {size}")


def adaptive_avg_pool2d(input: Value, output_size: Any) -> Value:
    x = input.image()
    wanted = output_size if isinstance(output_size, tuple) else (output_size,)
    size = pair([wanted[0] or x.layout[1], wanted[-1] or x.layout[2]])
    # Pooling to 1×1 is kept even where it changes nothing, since a larger input would need it.
    if size == x.layout[1:] and size != (1, 1):
        return x
    kernel, stride = zip(*map(_even_windows, x.layout[1:], size), strict=True)
    return x.then(
        "AvgPool2d",
        layout=(x.channels, *size),
        kernel_size=kernel,
        stride=stride,
        padding=(0, 0),
        ceil_mode=0,
    )


def _even_windows(length: int, count: int) -> Pair:
    """Return the kernel size and the stride that give an adaptive pool's windows on one axis."""
    if count == 1:
        return _WHOLE_AXIS, 1
    windows = [(n * length // count, -(-(n + 1) * length // count)) for n in range(count)]
    kernel, stride = windows[0][1], windows[1][0]
    if not stride or windows != [(n * stride, n * stride + kernel) for n in range(count)]:
        raise Unsupported(f"its windows from {length} to {count} pixels are uneven")
    return kernel, stride


def mean(
    input: Value,
    dim: Any = None,
    keepdim: bool = False,
    *,
    axis: Any = None,
    keepdims: bool = False,
    dtype: Any = None,
) -> Value:
    rank, listed = len(input.shape), axis if dim is None else dim
    axes = (
        set() if listed is None or not rank else {int(n) % rank for n in constant(listed).ravel()}
    )
    if not axes or min(axes) < 2 or input.shape[1] != input.channels:
        raise Unsupported("it reduces over a dimension other than the height and the width")
    x = replace(input, shape=(input.batch, *input.layout))
    # At rank 3 the last axis holds the whole image.
    return adaptive_avg_pool2d(x, tuple(1 if n in axes or rank == 3 else None for n in (2, 3)))


def total(input: Value, *args: Any, **kwargs: Any) -> Value:
    average = mean(input, *args, **kwargs)
    return scale(average, math.prod(input.layout) // math.prod(average.layout))
