"""The runtime's pools, whose sizes and edge windows differ from PyTorch's."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from torchloupe.thnets.format import FLOAT_MAX, Function, Pair, pooled_size
from torchloupe.thnets.interpreter.layer import RuntimeLayer


class _Pool(RuntimeLayer):
    def __init__(self, function: Function, smallest_kernel: int) -> None:
        super().__init__(function)
        self.kernel_size = self.sizes(function, "kernel_size", smallest_kernel)
        self.stride = self.sizes(function, "stride", 1)
        self.padding = self.sizes(function, "padding", 0)
        self.ceil_mode = bool(function.integer("ceil_mode"))

    def result_size(self, x: Tensor, kernel: Pair) -> Pair:
        size = pooled_size(self.image_size(x), kernel, self.stride, self.padding, self.ceil_mode)
        self.check_result(x, x.shape[-3], *size)
        return size

    def is_as_in_torch(self, x: Tensor, kernel: Pair, size: Pair) -> bool:
        axes = zip(x.shape[-2:], kernel, self.stride, self.padding, size, strict=True)
        return all(2 * p <= k and (n + 2 * p - k) // s + 1 == count for n, k, s, p, count in axes)

    def padded(self, x: Tensor, kernel: Pair, size: Pair, fill: float) -> Tensor:
        """Return just the area that the windows cover, filled outside the image."""
        spans = [(count - 1) * s + k for count, s, k in zip(size, self.stride, kernel, strict=True)]
        (top, left), (height, width) = self.padding, x.shape[-2:]
        bottom, right = max(spans[0] - top - height, 0), max(spans[1] - left - width, 0)
        self.check_result(x, x.shape[-3], top + height + bottom, left + width + right)
        return F.pad(x, (left, right, top, bottom), value=fill)[..., : spans[0], : spans[1]]


class MaxPool2d(_Pool):
    def __init__(self, function: Function) -> None:
        super().__init__(function, smallest_kernel=1)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.kernel_size
        size = self.result_size(x, kernel)
        # The runtime starts each window at the lowest float, which no NaN replaces.
        x = x.nan_to_num(-FLOAT_MAX, math.inf, -FLOAT_MAX)
        if self.is_as_in_torch(x, kernel, size):
            y = F.max_pool2d(x, kernel, self.stride, self.padding)
        else:
            y = F.max_pool2d(self.padded(x, kernel, size, -FLOAT_MAX), kernel, self.stride)
        if x.shape[-2:] == (1, 1) and size != (1, 1):  # stored with the channels last
            return y.movedim(-3, -1).reshape(y.shape)
        return y


class AvgPool2d(_Pool):
    def __init__(self, function: Function) -> None:
        super().__init__(function, smallest_kernel=0)

    def forward(self, x: Tensor) -> Tensor:
        height, width = self.image_size(x)
        kernel = self.kernel_size[0] or height, self.kernel_size[1] or width
        if any(2 * p > k for p, k in zip(self.padding, kernel, strict=True)):
            raise self.misfit(x, "its padding is more than half of its kernel")
        if kernel[0] > height + 2 * self.padding[0] or kernel[1] > width + 2 * self.padding[1]:
            raise self.misfit(x, "the image is smaller than its kernel")
        size = self.result_size(x, kernel)
        if self.is_as_in_torch(x, kernel, size) and kernel[0] <= height and kernel[1] <= width:
            return F.avg_pool2d(x, kernel, self.stride, self.padding, count_include_pad=False)
        sums = F.avg_pool2d(self.padded(x, kernel, size, 0), kernel, self.stride, 0, False, True, 1)
        # A window past the image's end covers a negative number of pixels, and one at it none.
        covered = []
        for n, k, s, p, count in zip(
            (height, width), kernel, self.stride, self.padding, size, strict=True
        ):
            starts = torch.arange(count, device=x.device) * s - p
            covered.append((starts + k).clamp(max=n) - starts.clamp(min=0))
        return sums / torch.outer(*covered)
