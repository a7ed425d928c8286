import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import torchloupe as loupe
from support import mlp

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_random_state_is_put_back():
    x = torch.ones(9, device="cuda")
    before = torch.cuda.get_rng_state()
    loupe.record(nn.Dropout(), x)
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_backward_on_the_engines_thread_is_tied_and_timed():
    model, x = mlp().cuda(), torch.randn(3, 4, device="cuda", requires_grad=True)
    with loupe.watch(model, timing=True) as recording:
        checkpoint(model, x, use_reentrant=True).sum().backward()
    products = [op for op in recording.ops if op.name == "AddmmBackward0"]
    assert [op.module for op in products] == ["2", "0"] and all(op.seconds > 0 for op in products)


def test_numerics_do_not_wait_for_the_device():
    model, x = mlp().cuda(), torch.randn(3, 4, device="cuda")
    with loupe.watch(model, numerics=True) as recording:
        torch.cuda.set_sync_debug_mode("error")
        try:
            output = model(x)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert recording.ops[-1].outputs[0].stats.max == pytest.approx(output.max().item())
