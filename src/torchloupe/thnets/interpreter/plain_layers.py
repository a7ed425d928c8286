"""The runtime's functions that have no weights and no windows."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from torchloupe.thnets.format import Function
from torchloupe.thnets.interpreter.layer import (
    MAX_RESULT_ELEMENTS,
    RuntimeLayer,
    channel_axis,
    from_buffer_start,
)


class Threshold(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.threshold, self.value = function.number("threshold"), function.number("value")
        self.inplace = function.integer("inplace") == 1

    def forward(self, x: Tensor) -> Tensor:
        start = from_buffer_start(x)
        if self.inplace:
            F.threshold(start, self.threshold, self.value, inplace=True)
            return x
        # Unlike `F.threshold`, this replaces NaN too.
        return torch.where(start > self.threshold, start, self.value)


class Dropout(RuntimeLayer):
    def forward(self, x: Tensor) -> Tensor:
        return x


class View(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.features = function.pair("sizes")[1]
        if self.features < 1 and self.features != -1:
            raise self.malformed(f"asks for rows of {self.features} values")

    def forward(self, x: Tensor) -> Tensor:
        count, features = x.numel(), self.features
        if features == -1:
            features = count // x.shape[0] if x.dim() == 4 else count
        rows = count // features
        if not rows:
            raise self.misfit(x, f"it needs {features} values for each sample")
        kept = x if rows * features == count else x.view(-1)[: rows * features]
        return kept.view((features,) if rows == 1 else (rows, features))


class Slice(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.start, self.stop = function.pair("index")
        if not 0 <= self.start < self.stop:
            raise self.malformed(f"has the bounds {self.start} and {self.stop}")

    def forward(self, x: Tensor) -> Tensor:
        if self.stop > x.shape[0]:
            raise self.misfit(x, f"it cuts the first axis at {self.stop}")
        return from_buffer_start(x)[self.start : self.stop]


class Softmax(RuntimeLayer):
    is_exact = False  # set to tell the error of this approximation from any other

    def forward(self, x: Tensor) -> Tensor:
        axis = channel_axis(x)
        if self.is_exact:
            return x.softmax(axis)
        distance = x.amax(axis, keepdim=True) - x
        u = distance / 8
        series = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u / 24)))
        terms = torch.where(distance < 13, series**-8, 0.0)
        return terms / terms.sum(axis, keepdim=True)


class _Elementwise(RuntimeLayer):
    def combine(
        self, first: Tensor, other: Tensor, rows: int, operation: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        """Apply a smaller operand to the leading elements of each row. Nothing is broadcast."""
        if other.shape == first.shape:
            return operation(first, other)
        fits = other.dim() == first.dim() and all(map(int.__le__, other.shape, first.shape))
        if not fits or (rows > 1 and other.shape[0] != rows):
            raise self.misfit(other, f"its first operand has the shape {tuple(first.shape)}")
        whole, part = first.view(rows, -1), other.view(rows, -1)
        count = part.shape[1]
        return torch.cat([operation(whole[:, :count], part), whole[:, count:]], 1).view(first.shape)


class Add(_Elementwise):
    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        # The runtime subtracts two operands, and of any other number counts the first twice.
        if len(others) == 1:
            return self.combine(first, others[0], 1, torch.sub)
        return functools.reduce(lambda a, b: self.combine(a, b, 1, torch.add), others, 2 * first)


class Cmax(_Elementwise):
    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        if not others:
            return first.clone()
        rows = first.shape[0] if channel_axis(first) else 1
        return functools.reduce(lambda a, b: self.combine(a, b, rows, _larger), others, first)


def _larger(a: Tensor, b: Tensor) -> Tensor:
    return torch.where(a > b, a, b)  # with a NaN on either side, the runtime takes the second


class Concat(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.dim = function.integer("dim")
        if self.dim not in (0, 1):
            raise self.malformed(f"joins along dimension {self.dim}, and only 0 and 1 work")

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        axis = channel_axis(first) if self.dim else 0
        for other in others:
            if other.dim() != first.dim() or any(
                other.shape[n] != first.shape[n] for n in range(first.dim()) if n != axis
            ):
                raise self.misfit(other, f"its first operand has the shape {tuple(first.shape)}")
        count = sum(math.prod(x.shape) for x in (first, *others))
        if count > MAX_RESULT_ELEMENTS and not first.is_meta:
            raise self.misfit(first, f"it would need more than {MAX_RESULT_ELEMENTS:,} values")
        return torch.cat((first, *others), axis)
