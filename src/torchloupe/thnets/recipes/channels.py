"""Recipes that join, pick and mix channels or features."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchloupe.thnets.format import Array
from torchloupe.thnets.recipes.values import Unsupported, Value, computed, constant, zeros


def cat(tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Value:
    parts = [part for part in tensors if isinstance(part, Value) or part.size]
    if not all(isinstance(part, Value) for part in parts):
        raise Unsupported("it joins a constant to a computed value")
    if len(parts) == 1:
        return computed(parts[0])
    parts[0].check_channel_axis(dim if axis is None else axis)
    parts = [part.by_channel() for part in parts]
    if len({part.layout[1:] for part in parts}) > 1:
        raise Unsupported("it joins images of different shapes")
    return concatenated(parts)


def hstack(tensors: Sequence[Any]) -> Value:
    return cat(tensors, min(len(tensors[0].shape) - 1, 1))


def concatenated(parts: Sequence[Value]) -> Value:
    layout = (sum(part.channels for part in parts), *parts[0].layout[1:])
    return parts[0].joined("Concat", *parts[1:], layout=layout, dim=1)


def linear(input: Any, weight: Any, bias: Any = None) -> Value:
    if isinstance(weight, Value):
        raise Unsupported("it multiplies by a computed matrix")
    x, matrix = computed(input).flat(), np.atleast_2d(constant(weight))
    if matrix.ndim > 2:
        raise Unsupported("it multiplies by a batch of matrices")
    # With one sample the runtime needs a bias.
    offsets = np.atleast_2d(0.0 if bias is None else constant(bias))
    if not (offsets == offsets[:1]).all() and len(offsets) > 1:
        raise Unsupported("its bias varies over the batch")
    offsets = np.broadcast_to(offsets[0], len(matrix))
    if x.channels == 1:  # the runtime drops every axis of size 1, this one too
        x, matrix = concatenated([x, x]), np.pad(matrix, ((0, 0), (0, 1)))
    return x.then("Linear", matrix, offsets, layout=(len(matrix),))


def matmul(input: Any, other: Any = None, *, mat2: Any = None) -> Value:
    matrix = mat2 if other is None else other
    return linear(input, matrix if isinstance(matrix, Value) else constant(matrix).T)


def addmm(input: Any, mat1: Any, mat2: Any, *, beta: float = 1, alpha: float = 1) -> Value:
    if alpha != 1 and not isinstance(mat2, Value):
        mat2 = alpha * mat2
    return linear(mat1, mat2 if isinstance(mat2, Value) else mat2.T, beta * constant(input))


def picked(x: Value, channels: Array) -> Value:
    """Return these channels of `x`. The runtime's own Slice would cut the batch."""
    rows = zeros(len(channels), x.channels)
    rows[np.arange(len(channels)), channels] = 1
    if not x.is_image:
        return linear(x, rows)
    layout = (len(channels), *x.layout[1:])
    return x.then("ConvNd", rows[:, :, None, None], layout=layout, stride=(1, 1), padding=(0, 0))


def rearranged(x: Value, sources: Array) -> Value:
    """Return the result of an op that only moves elements, given where each one came from."""
    if np.array_equal(sources.ravel(), np.arange(math.prod(x.shape))):
        return x.reshaped(sources.shape)
    x = x.by_channel()
    area = math.prod(x.layout[1:])
    if not sources.size:
        raise Unsupported("its result is empty")
    if sources.size % (x.batch * area) == 0:
        moved = sources.reshape(x.batch, -1, area)
        channels = moved[0, :, 0] // area
        places = np.arange(math.prod(x.shape)).reshape(x.batch, x.channels, area)
        if channels.max() < x.channels and np.array_equal(places[:, channels], moved):
            return picked(x, channels).reshaped(sources.shape)
    raise Unsupported("it moves or cuts along a dimension other than the channels")
