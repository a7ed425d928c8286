"""What the installed torch can do, asked of torch itself, so that tests of the rest can skip."""

import pytest
import torch
from torch.overrides import TorchFunctionMode


def _modes_hear_autograd_backward():
    heard = []

    class Listener(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            heard.append(func)
            return func(*args, **(kwargs or {}))

    with Listener():
        torch.autograd.backward(torch.ones((), requires_grad=True))
    return torch.autograd.backward in heard


SHOWS_SAVED = hasattr(torch._C._autograd.SavedTensor, "data")
SHOWS_VIEW_WRITES = hasattr(torch._C._functions.CopySlices, "_wrapped_node")
SHOWS_DIRECT_BACKWARD = _modes_hear_autograd_backward()
SHOWS_REDUCTIONS = torch.__version__ >= "2.10"  # only a running collective could be asked
SHARDS_ON_CPU = hasattr(torch.cpu.Stream, "record_event")

NO_SAVED = "this torch has no SavedTensor.data"
NO_DIRECT_BACKWARD = "this torch hides torch.autograd.backward from function modes"

needs_saved = pytest.mark.skipif(not SHOWS_SAVED, reason=NO_SAVED)
needs_view_writes = pytest.mark.skipif(
    not SHOWS_VIEW_WRITES, reason="this torch has no CopySlices._wrapped_node"
)
needs_fsdp = pytest.mark.skipif(not SHARDS_ON_CPU, reason="FSDP2 needs a GPU in this torch")
needs_direct_backward = pytest.mark.skipif(not SHOWS_DIRECT_BACKWARD, reason=NO_DIRECT_BACKWARD)
