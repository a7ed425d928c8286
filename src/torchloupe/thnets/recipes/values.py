"""A tensor that depends on the input, as PyTorch sees it and as the runtime holds it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from torchloupe.analysis.wording import bytes_text, shape_text
from torchloupe.thnets.format import Array, Function, Setting

# Some recipes need a matrix that is quadratic in the channels. None may make one above 1 GiB.
MAX_RECIPE_ELEMENTS = 2**28


class Unsupported(Exception):
    """An op that no recipe covers. The message says why, in a few words."""


@dataclass(frozen=True, slots=True)
class Value:
    """The result of a function, or with None for that, the network's input.

    Reshaping changes only `shape`. The runtime cannot turn a flat value back into an image, so
    it is told to flatten only when an op needs that.
    """

    function: Function | None
    shape: tuple[int, ...]  # PyTorch's
    layout: tuple[int, ...]  # of one sample in the runtime: (C, H, W) or (F,)
    depth: int = 0  # functions on a path from the input

    @property
    def batch(self) -> int:
        return math.prod(self.shape) // math.prod(self.layout)

    @property
    def channels(self) -> int:
        return self.layout[0]

    @property
    def is_image(self) -> bool:
        return len(self.layout) == 3

    def then(
        self, name: str, *tensors: Array, layout: tuple[int, ...] | None = None, **settings: Setting
    ) -> "Value":
        """Return a function of this value. Without `layout`, it keeps the shape."""
        function = Function(name, [self.function], settings, list(tensors))
        return self._result(function, layout)

    def joined(
        self,
        name: str,
        *others: "Value",
        layout: tuple[int, ...] | None = None,
        **settings: Setting,
    ) -> "Value":
        operands = [value.function for value in (self, *others)]
        return self._result(Function(name, operands, settings), layout)

    def _result(self, function: Function, layout: tuple[int, ...] | None) -> "Value":
        if layout is None:
            return Value(function, self.shape, self.layout, self.depth + 1)
        return Value(function, (self.batch, *layout), layout, self.depth + 1)

    def image(self) -> "Value":
        if not self.is_image or self.shape != (self.batch, *self.layout):
            raise Unsupported(f"it needs an (N, C, H, W) image, not {shape_text(self.shape)}")
        return self

    def flat(self) -> "Value":
        if len(self.shape) > 2:
            raise Unsupported(f"it needs (N, F) features, not {shape_text(self.shape)}")
        if not self.is_image:
            return self
        features = math.prod(self.layout)
        # With -1 for the features, the runtime would merge the samples of a batch.
        return replace(self.then("View", layout=(features,), sizes=(1, features)), shape=self.shape)

    def by_channel(self) -> "Value":
        """Return it so that the runtime's channel axis is PyTorch's."""
        return self.flat() if len(self.shape) <= 2 else self

    def check_channel_axis(self, dim: int) -> None:
        rank = len(self.shape)
        if rank == 1:
            is_channels = self.batch == 1
        else:
            is_channels = dim % rank == 1 and (rank == 2 or self.shape[1] == self.channels)
        if not is_channels:
            raise Unsupported(f"it works on dimension {dim}, and the runtime only on channels")

    def reshaped(self, shape: tuple[int, ...]) -> "Value":
        batch, features = self.batch, math.prod(self.layout)
        allowed = [(batch, features), (batch, *self.layout)]
        if self.is_image:
            allowed.append((batch, self.channels, features // self.channels))
        if self.channels == 1:  # as after `x[:, 0]`
            allowed.append((batch, *self.layout[1:]))
        if batch == 1:
            allowed += [(features,), ()] if features == 1 else [(features,)]
        if shape not in allowed:
            raise Unsupported(
                f"it reshapes {shape_text(self.shape)} to {shape_text(shape)}, and the runtime "
                "can only flatten each sample"
            )
        return replace(self, shape=shape)


def computed(operand: object) -> Value:
    if not isinstance(operand, Value):
        raise Unsupported("its data is a constant, while another argument depends on the input")
    return operand


def constant(operand: object) -> Array:
    if isinstance(operand, Value):
        raise Unsupported("an argument that must be a constant depends on the input")
    array = np.asarray(operand)
    if array.dtype.kind not in "biuf":
        raise Unsupported("an argument is not a tensor or a real number")
    return array


def check_size(*shape: int) -> None:
    if (count := math.prod(shape)) > MAX_RECIPE_ELEMENTS:
        raise Unsupported(
            f"its recipe needs a weight of {bytes_text(4 * count)}, and the limit is "
            f"{bytes_text(4 * MAX_RECIPE_ELEMENTS)}"
        )


def zeros(*shape: int) -> Array:
    check_size(*shape)
    return np.zeros(shape, np.float32)
