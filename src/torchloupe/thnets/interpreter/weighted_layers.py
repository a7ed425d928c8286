"""The runtime's functions that hold weights."""

import torch
from torch import Tensor
from torch.nn import functional as F

from torchloupe.thnets.format import Function
from torchloupe.thnets.interpreter.layer import RuntimeLayer


class ConvNd(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.weight = self.weight_of(function, 4)
        self.bias = self.parameter(function, 1, self.weight.shape[0])
        self.stride = self.sizes(function, "stride", 1)
        self.padding = self.sizes(function, "padding", 0)

    def forward(self, x: Tensor) -> Tensor:
        outputs, inputs, *kernel = self.weight.shape
        axes = zip(self.image_size(x, inputs), kernel, self.stride, self.padding, strict=True)
        self.check_result(x, outputs, *[(n + 2 * p - k) // s + 1 for n, k, s, p in axes])
        return F.conv2d(x, self.weight, self.bias, self.stride, self.padding)


class ConvTransposedNd(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.weight = self.weight_of(function, 4)
        self.bias = self.parameter(function, 1, self.weight.shape[1])
        self.stride = self.sizes(function, "stride", 1)
        self.padding = self.sizes(function, "padding", 0)
        self.output_padding = self.sizes(function, "output_padding", 0)
        if any(extra >= s for extra, s in zip(self.output_padding, self.stride, strict=True)):
            raise self.malformed("has an output_padding that is not below its stride")

    def forward(self, x: Tensor) -> Tensor:
        inputs, outputs, *kernel = self.weight.shape
        geometry = self.stride, self.padding, self.output_padding
        axes = zip(self.image_size(x, inputs), kernel, *geometry, strict=True)
        self.check_result(x, outputs, *[(n - 1) * s - 2 * p + k + e for n, k, s, p, e in axes])
        y = F.conv_transpose2d(x, self.weight, None, *geometry)
        # A bug of the runtime, and the reason why exports add this bias in a step of its own.
        return y if self.bias is None else 11 * y + self.bias[:, None, None]


class Linear(RuntimeLayer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.weight = self.weight_of(function, 2)
        self.bias = self.parameter(function, 1, self.weight.shape[0])

    def forward(self, x: Tensor) -> Tensor:
        rows = x.squeeze() if 1 in x.shape else x
        if rows.dim() not in (1, 2) or rows.shape[-1] != self.weight.shape[1]:
            raise self.misfit(x, f"it needs {self.weight.shape[1]} features, and at least two")
        if rows.dim() == 1 and self.bias is None:
            raise self.misfit(x, "without a bias it needs several samples")
        return F.linear(rows, self.weight, self.bias)


class BatchNorm(RuntimeLayer):
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        mean, variance = function.tensor("running_mean"), function.tensor("running_var")
        if mean is None or variance is None:
            raise self.malformed("lacks its running_mean or its running_var")
        self.register_buffer("running_mean", self.vector(mean, mean.size))
        self.register_buffer("running_var", self.vector(variance, mean.size))
        self.weight = self.parameter(function, 0, mean.size)
        self.bias = self.parameter(function, 1, mean.size)
        self.eps = function.number("eps")

    def forward(self, x: Tensor) -> Tensor:
        count = len(self.running_mean)
        # At rank 2 the runtime indexes the statistics by row.
        used = x.shape[1 if x.dim() == 4 else 0]
        if x.dim() == 1 or used > count:
            raise self.misfit(x, f"it needs an image of {count} channels")
        batch = x if x.dim() == 4 else x[None]
        state = self.weight, self.bias, self.running_mean, self.running_var
        weight, bias, mean, variance = [
            t if t is None or used == count else t[:used] for t in state
        ]
        # `F.batch_norm` would reject an eps of zero.
        y = torch.batch_norm(batch, weight, bias, mean, variance, False, 0.0, self.eps, False)
        return y if x.dim() == 4 else y[0]
