"""The tensors at which a live autograd graph ends."""

from dataclasses import dataclass

from torchloupe.trace.ops import TensorInfo


@dataclass(slots=True)
class GraphEnd:
    """An output, or the base of an output that is a view."""

    name: str
    tensor: TensorInfo
    node: int | None  # index of the node that receives its gradient
    base: int | None = None  # position of an earlier end that it is a view of
    is_output: bool = True
