"""The reference interpreter: a `.net` file as a module that computes what the runtime does."""

from collections import Counter

import torch
from torch import Tensor, nn

from torchloupe.errors import LoupeError
from torchloupe.files import PathLike
from torchloupe.thnets.format import MAX_RANK, Function
from torchloupe.thnets.interpreter import plain_layers, pool_layers, weighted_layers
from torchloupe.thnets.interpreter.layer import RuntimeLayer, dense, from_buffer_start
from torchloupe.thnets.reader import FormatError, read_network

# Each function's class, and the stem of its layers' names.
_LAYERS: dict[str, tuple[type[RuntimeLayer], str]] = {
    "Add": (plain_layers.Add, "add"),
    "AvgPool2d": (pool_layers.AvgPool2d, "avgpool"),
    "BatchNorm": (weighted_layers.BatchNorm, "batchnorm"),
    "Cmax": (plain_layers.Cmax, "cmax"),
    "Concat": (plain_layers.Concat, "concat"),
    "ConvNd": (weighted_layers.ConvNd, "conv"),
    "ConvTransposedNd": (weighted_layers.ConvTransposedNd, "convtransposed"),
    "Dropout": (plain_layers.Dropout, "dropout"),
    "Linear": (weighted_layers.Linear, "linear"),
    "MaxPool2d": (pool_layers.MaxPool2d, "maxpool"),
    "Slice": (plain_layers.Slice, "slice"),
    "Softmax": (plain_layers.Softmax, "softmax"),
    "Threshold": (plain_layers.Threshold, "threshold"),
    "View": (plain_layers.View, "view"),
}
_INPUT = -1


class Network(nn.Module):
    """The layers of a file, in the order that the runtime evaluates them."""

    def __init__(self, functions: list[Function]) -> None:
        super().__init__()
        places: dict[Function | None, int] = {None: _INPUT}
        counts: Counter[str] = Counter()
        self._operands: list[list[int]] = []
        self._last_use: dict[int, int] = {}
        for place, function in enumerate(functions):
            kind, stem = _LAYERS[function.name]
            counts[stem] += 1
            self.add_module(f"{stem}{counts[stem]}", kind(function))
            places[function] = place
            self._operands.append([places[operand] for operand in function.operands])
            self._last_use.update(dict.fromkeys(self._operands[-1], place))
        self._writes_in_place = any(getattr(layer, "inplace", False) for layer in self.children())

    def forward(self, x: Tensor) -> Tensor:
        if not 1 <= x.dim() <= MAX_RANK or not x.numel() or x.dtype != torch.float32:
            raise LoupeError(
                f"The runtime cannot take a {x.dtype} input of shape {tuple(x.shape)}. "
                "Give float32 values as (N, C, H, W) or (C, H, W)."
            )
        # The runtime may overwrite its caller's array. We do not.
        if self._writes_in_place or x.storage_offset():
            x = x.clone()
        values = {_INPUT: dense(x)}
        for place, (layer, operands) in enumerate(
            zip(self.children(), self._operands, strict=True)
        ):
            x = values[place] = dense(layer(*[values[operand] for operand in operands]))
            for operand in operands:
                if self._last_use[operand] == place:
                    values.pop(operand, None)
        return from_buffer_start(x)


def load_as_module(path: PathLike) -> nn.Module:
    """Read a `.net` file. Ranks are the runtime's: one flattened sample has rank 1."""
    try:
        return Network(read_network(path)).eval()
    except FormatError as error:
        raise error.about(path) from None
