"""The records of a "PyTorch Graph Dump 1.00" file, and the runtime's limits."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

HEADER = b"PyTorch Graph Dump 1.00\0"
ID_COUNT = 10_000
MAX_NAME_BYTES = 98
MAX_RANK = 4  # also the longest int list
# The runtime evaluates by recursion. An 8 MB stack holds about 3,400 levels; boards have less.
MAX_DEPTH = 1000
# The runtime keeps a mean and a deviation for three input channels, and reads past them for more.
MAX_INPUT_CHANNELS = 3
FLOAT_MAX = float(np.finfo(np.float32).max)

# These evaluate every operand. The others evaluate only their first.
VARIADIC = frozenset({"Add", "Cmax", "Concat"})
FUNCTION_NAMES = VARIADIC | {
    "AvgPool2d",
    "BatchNorm",
    "ConvNd",
    "ConvTransposedNd",
    "Dropout",
    "Linear",
    "MaxPool2d",
    "Slice",
    "Softmax",
    "Threshold",
    "View",
}

Array: TypeAlias = NDArray[Any]
Pair: TypeAlias = tuple[int, int]
Setting: TypeAlias = int | float | tuple[int, ...] | Array


class Tag(IntEnum):
    END = 0
    INPUT = 1
    FUNCTION = 2
    TENSOR = 3
    INT = 4
    FLOAT = 5
    INT_LIST = 6
    REFERENCE = 7


@dataclass(eq=False, slots=True, repr=False)
class Function:
    """One step of a network. A setting of the wrong type counts as absent, which means zero."""

    name: str
    operands: "list[Function | None]" = field(default_factory=list)  # None is the input
    settings: dict[str, Setting] = field(default_factory=dict)
    tensors: list[Array] = field(default_factory=list)  # the unnamed ones: weight, then bias
    offset: int = 0  # in the file that it was read from

    def integer(self, name: str) -> int:
        value = self.settings.get(name)
        return value if isinstance(value, int) else 0

    def number(self, name: str) -> float:
        value = self.settings.get(name)
        return value if isinstance(value, float) else 0.0

    def pair(self, name: str) -> Pair:
        value = self.settings.get(name)
        first, second, *_ = (*value, 0) if isinstance(value, tuple) else (0, 0)
        return first, second

    def tensor(self, name: str) -> Array | None:
        value = self.settings.get(name)
        return value if isinstance(value, np.ndarray) else None


def pooled_size(size: Pair, kernel: Pair, stride: Pair, padding: Pair, ceil_mode: bool) -> Pair:
    """Return the size of a pool's result in the runtime, which is not always PyTorch's."""
    counts = []
    for length, k, s, p in zip(size, kernel, stride, padding, strict=True):
        room = length + 2 * p - k
        count = (-(-room // s) if ceil_mode else room // s) + 1
        counts.append(count - (any(padding) and (count - 1) * s >= length + p))
    return counts[0], counts[1]
