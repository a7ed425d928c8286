"""What the interpreter's layers share."""

import math

import torch
from torch import Tensor, nn

from torchloupe.errors import LoupeError
from torchloupe.thnets.format import Array, Function, Pair
from torchloupe.thnets.reader import FormatError

# A damaged padding or stride must not get to allocate what it asks for.
MAX_RESULT_ELEMENTS = 2**29


class RuntimeLayer(nn.Module):
    """One function of a file, computed as the runtime does, its differences from PyTorch too.

    Results are contiguous, and a tensor's storage stands for the runtime's buffer. Where the
    runtime would crash or read memory that is not its own, a layer raises.
    """

    def __init__(self, function: Function) -> None:
        super().__init__()
        self._offset = function.offset

    def malformed(self, problem: str) -> FormatError:
        return FormatError(self._offset, f"{type(self).__name__} {problem}")

    def misfit(self, x: Tensor, problem: str) -> LoupeError:
        return LoupeError(
            f"The runtime cannot run {type(self).__name__} (at byte offset {self._offset}) on a "
            f"value of shape {tuple(x.shape)}: {problem}. Give the input shape that the file was "
            "exported for."
        )

    def sizes(self, function: Function, name: str, least: int) -> Pair:
        pair = function.pair(name)
        if min(pair) < least:
            raise self.malformed(f"has the {name} {pair}, which must be {least} or more")
        return pair

    def parameter(self, function: Function, place: int, count: int) -> nn.Parameter | None:
        """Return an optional unnamed tensor, which holds one value for each channel."""
        if place >= len(function.tensors):
            return None
        return nn.Parameter(self.vector(function.tensors[place], count))

    def vector(self, values: Array, count: int) -> Tensor:
        if values.size != count:
            raise self.malformed(f"has {values.size} values for {count} channels")
        return torch.from_numpy(values.reshape(count))

    def weight_of(self, function: Function, rank: int) -> nn.Parameter:
        if not function.tensors or function.tensors[0].ndim != rank:
            raise self.malformed(f"has no weight of rank {rank}")
        return nn.Parameter(torch.from_numpy(function.tensors[0]))

    def image_size(self, x: Tensor, channels: int | None = None) -> Pair:
        if x.dim() < 3:
            raise self.misfit(x, "it needs an image")
        if channels is not None and x.shape[-3] != channels:
            raise self.misfit(x, f"it needs {channels} channels")
        return x.shape[-2], x.shape[-1]

    def check_result(self, x: Tensor, channels: int, height: int, width: int) -> None:
        if min(height, width) < 1:
            raise self.misfit(x, "the image is too small")
        if math.prod(x.shape[:-3]) * channels * height * width > MAX_RESULT_ELEMENTS and (
            not x.is_meta
        ):
            raise self.misfit(x, f"it would need more than {MAX_RESULT_ELEMENTS:,} values")


def channel_axis(x: Tensor) -> int:
    return 1 - x.dim() % 2


def dense(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else x.contiguous()


def from_buffer_start(x: Tensor) -> Tensor:
    """Return what the runtime reads where it forgets a slice's offset."""
    return x.as_strided(x.shape, x.stride(), 0) if x.storage_offset() else x
