"""Recipes for elementwise work. Each has the arguments of the torch function of its name."""

import math
from typing import Any

import numpy as np

from torchloupe.thnets.format import FLOAT_MAX, Array
from torchloupe.thnets.recipes.values import Unsupported, Value, computed, constant

# A stand-in for `a·x + c` on flat values, which `flat_scales.py` turns into a real function.
FLAT_SCALE = "FlatScale"


def scale(x: Value, factor: Any = 1.0, shift: Any = 0.0) -> Value:
    """Return `factor * x + shift`, for constants that broadcast to `x`."""
    factors, shifts = _per_channel(x, factor), _per_channel(x, shift)
    if (factors is None or shifts is None) and len(x.shape) <= 2:
        x = x.flat()
        factors, shifts = _per_channel(x, factor), _per_channel(x, shift)
    if factors is None or shifts is None:
        raise Unsupported("its constant varies over the image or the batch, not only by channel")
    if not (np.isfinite(factors).all() and np.isfinite(shifts).all()):
        raise Unsupported("its constant is not finite, or it divides by zero")
    if (factors == 1).all() and not shifts.any():
        return x
    if not x.is_image:
        return x.then(FLAT_SCALE, factors, shifts)
    mean, variance = np.zeros(x.channels), np.ones(x.channels)
    return x.then("BatchNorm", factors, shifts, running_mean=mean, running_var=variance, eps=0.0)


def _per_channel(x: Value, operand: Any) -> Array | None:
    values = constant(operand).astype(np.float64)
    if np.broadcast_shapes(values.shape, x.shape) != x.shape:
        raise Unsupported("its constant is broadcast to a larger shape")
    if values.size == 1:
        return np.full(x.channels, values.item())
    spread = np.broadcast_to(values, x.shape).reshape(x.batch, x.channels, -1)
    is_uniform = np.array_equal(spread, np.broadcast_to(spread[:1, :, :1], spread.shape), True)
    return spread[0, :, 0].copy() if is_uniform else None


def _alike(a: Value, b: Value) -> tuple[Value, Value]:
    if a.shape != b.shape:
        raise Unsupported("it broadcasts between two computed values")
    if a.layout != b.layout:
        a, b = a.flat(), b.flat()
    # What is written first is spelled out there, so a skip connection first nests less deeply.
    return (a, b) if a.depth <= b.depth else (b, a)


def add(input: Any, other: Any, *, alpha: float = 1) -> Value:
    if not isinstance(other, Value):
        return scale(input, shift=alpha * constant(other).astype(np.float64))
    if not isinstance(input, Value):
        return scale(other, alpha, input)
    a, b = _alike(input, scale(other, alpha))
    # The runtime subtracts two operands, and of three doubles the first. So the first is zero.
    return threshold(a, FLOAT_MAX, 0).joined("Add", a, b)


def sub(input: Any, other: Any, *, alpha: float = 1) -> Value:
    return add(input, other, alpha=-alpha)


def rsub(input: Any, other: Any, *, alpha: float = 1) -> Value:
    return sub(other, input, alpha=alpha)


def mul(input: Any, other: Any) -> Value:
    return scale(input, other) if isinstance(input, Value) else scale(other, input)


def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Value:
    if isinstance(other, Value):
        raise Unsupported("it divides by a computed value")
    if rounding_mode is not None:
        raise Unsupported("the runtime cannot round")
    return scale(input, 1 / constant(other).astype(np.float64))


def rdiv(input: Any, other: Any) -> Value:
    return div(other, input)


def neg(input: Value) -> Value:
    return scale(input, -1)


def threshold(input: Value, threshold: float, value: float, inplace: bool = False) -> Value:
    limit, fill = (float(np.float32(constant(number))) for number in (threshold, value))
    return input.then("Threshold", threshold=limit, value=fill)


def relu(input: Value, inplace: bool = False) -> Value:
    return threshold(input, 0, 0)


def maximum(input: Any, other: Any) -> Value:
    x, bound = (input, other) if isinstance(input, Value) else (other, input)
    if isinstance(bound, Value):
        a, b = _alike(x, bound)
        return a.joined("Cmax", b)
    floor = constant(bound).astype(np.float64)
    if floor.size > 1 or floor.ndim > len(x.shape):
        return scale(relu(scale(x, shift=-floor)), shift=floor)
    return x if floor.item() == -math.inf else threshold(x, floor.item(), floor.item())


def minimum(input: Any, other: Any) -> Value:
    a, b = (
        neg(x) if isinstance(x, Value) else -constant(x).astype(np.float64) for x in (input, other)
    )
    return neg(maximum(a, b))


def max_of_two(input: Any, other: Any = None, *reduction: Any, **options: Any) -> Value:
    return maximum(input, _second_tensor(other))


def min_of_two(input: Any, other: Any = None, *reduction: Any, **options: Any) -> Value:
    return minimum(input, _second_tensor(other))


def _second_tensor(other: Any) -> Any:
    if not isinstance(other, Value | np.ndarray):
        raise Unsupported("it reduces over a dimension")
    return other


def clamp(input: Any, min: Any = None, max: Any = None) -> Value:
    x = input if min is None else maximum(input, min)
    is_unbounded = max is None or (isinstance(max, float) and max == math.inf)
    return computed(x if is_unbounded else minimum(x, max))


def clamp_max(input: Any, max: Any) -> Value:
    return clamp(input, None, max)


def hardtanh(input: Value, min_val: float = -1, max_val: float = 1, inplace: bool = False) -> Value:
    return clamp(input, min_val, max_val)


def relu6(input: Value, inplace: bool = False) -> Value:
    return clamp(input, 0, 6)


def hardsigmoid(input: Value, inplace: bool = False) -> Value:
    return clamp(scale(input, 1 / 6, 1 / 2), 0, 1)


def absolute(input: Value) -> Value:
    return maximum(input, neg(input))


def leaky_relu(input: Value, negative_slope: Any = 0.01, inplace: bool = False) -> Value:
    slope = constant(negative_slope).astype(np.float64)
    if (slope <= 1).all():
        return maximum(input, scale(input, slope))
    return add(relu(input), scale(relu(neg(input)), -slope))


def prelu(input: Any, weight: Any) -> Value:
    x = computed(input)
    return leaky_relu(x, _along_channels(x, weight))


def rrelu(
    input: Value,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Value:
    if training:
        raise Unsupported("it is in training mode, where it is random")
    return leaky_relu(input, (lower + upper) / 2)


def dropout(
    input: Value,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    train: bool = True,  # what `torch.dropout` calls it
) -> Value:
    if training and train and p:
        raise Unsupported("it is in training mode, where it is random; pass training=self.training")
    return input


def batch_norm(*args: Any, **kwargs: Any) -> Value:
    is_builtin = len(args) > 8 or "cudnn_enabled" in kwargs
    return (_builtin_batch_norm if is_builtin else _functional_batch_norm)(*args, **kwargs)


def _builtin_batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Value:
    return _functional_batch_norm(input, running_mean, running_var, weight, bias, training, 0, eps)


def _functional_batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Value:
    if training:
        raise Unsupported("it uses the statistics of the batch, not running ones")
    x, mean, variance = computed(input), constant(running_mean), constant(running_var)
    weight = np.ones(mean.shape) if weight is None else constant(weight)
    bias = np.zeros(mean.shape) if bias is None else constant(bias)
    x.check_channel_axis(1)
    if len(x.shape) > 2:
        return x.then(
            "BatchNorm", weight, bias, running_mean=mean, running_var=variance, eps=float(eps)
        )
    # On flat values the runtime's BatchNorm mixes up rows and columns.
    factor = weight / np.sqrt(variance.astype(np.float64) + eps)
    return scale(x, factor, bias - mean * factor)


def softmax(input: Value, dim: int | None = None, *_: Any, **options: Any) -> Value:
    if not input.shape:
        raise Unsupported("it works on a single number")
    if dim is None:  # PyTorch's old default
        dim = 0 if len(input.shape) in (1, 3) else 1
    input.check_channel_axis(dim)
    return input.by_channel().then("Softmax")


def softmin(input: Value, dim: int | None = None, *_: Any, **options: Any) -> Value:
    return softmax(neg(input), dim)


def _along_channels(x: Value, operand: Any) -> Array:
    values = constant(operand)
    return values.reshape(() if values.size == 1 else (-1, *[1] * (len(x.shape) - 2)))
