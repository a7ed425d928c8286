"""The shortcuts for long loops record what the full path does, which `timing` forces."""

import contextlib

import pytest
import torch
from torch import nn

import torchloupe as loupe


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x + x


def helper(layer, h):
    return layer(h) + h


def through_a_view(loop, h):
    h[0].add_(1)
    return h


STEPS = {
    "nothing": lambda loop, h: h,
    "helper": lambda loop, h: helper(loop.cell, h),
    "direct forward": lambda loop, h: loop.cell.forward(h),
    "view": through_a_view,
    "function": lambda loop, h: Doubling.apply(h),
    "numpy": lambda loop, h: torch.from_numpy(h.numpy() * 2),
    "sparse": lambda loop, h: (h.to_sparse() * 2).to_dense(),
    "gradients": lambda loop, h: torch.enable_grad()(loop.cell)(h).detach(),
    "new layer": lambda loop, h: nn.Sequential(nn.Tanh())(h),
    "bad shape": lambda loop, h: h[:, :3],
}


class Loop(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.cell, self.step = nn.Linear(4, 4), step

    def forward(self, x):
        h = x
        for turn in range(60):
            h = torch.tanh(self.cell(h) + x * turn)
            if turn in (40, 50):
                h = self.step(self, h)
        return h


@pytest.mark.parametrize("limit", [200, 1000])
@pytest.mark.parametrize("name", STEPS)
def test_ops_edges_lines_and_memory_are_the_same(name, limit):
    model, x, seen = Loop(STEPS[name]), torch.randn(2, 4), []
    for timing in (False, True):
        watch = loupe.watch(model, timing=timing, limit=limit)
        with torch.no_grad(), contextlib.suppress(RuntimeError), watch as recording:
            model(x)
        ops = [(op.name, op.module, op.source, op.inputs, op.outputs) for op in recording.ops]
        seen.append((ops, recording.costs().live_bytes, str(recording.error)))
    assert len(seen[0][0]) > 160
    assert seen[0] == seen[1]
