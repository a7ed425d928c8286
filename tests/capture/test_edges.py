import random

import numpy as np
import pytest
import torch
from torch import nn

import torchloupe as loupe
from support import names, only, sources_of

INPUTS = "abcd"


def result_sources(function, *inputs):
    def run(a, b, c, d):
        return function(*(a, b, c, d)[: len(inputs)]).clone()

    recording = loupe.record(run, *inputs, *[None] * (4 - len(inputs)))
    return sources_of(recording, recording.ops[-1].outputs[0])


def random_program(seed, partial_writes):
    """Return steps over a list of 4 × 4 tensors. Every step depends on all that it reads."""
    choose = random.Random(seed)
    whole = [
        lambda v, i, j: v.append(v[i] + v[j].flip(0) * 0.5),
        lambda v, i, j: v.append(v[i].sin()),
        lambda v, i, j: v.append(v[i].t()),
        lambda v, i, j: v.append(v[i].detach()),
        lambda v, i, j: v.append(v[i].data),
        lambda v, i, j: v.append(v[i].contiguous()),
        lambda v, i, j: v.append(v[i].as_subclass(torch.Tensor)),
        lambda v, i, j: v[i].add_(v[j].cos()),
        lambda v, i, j: v[i].t().sub_(v[j].sin(), alpha=0.3),
        lambda v, i, j: v[i][None].__iadd__(v[j] / 3),
        lambda v, i, j: torch._foreach_add_([v[i]], [v[j] / 5]),
        lambda v, i, j: torch.ops.aten.add_.Tensor(v[i], v[j] / 7),
        lambda v, i, j: torch.add(v[i].clone(), v[j].cos(), out=v[i]),
        lambda v, i, j: v.append(torch.sin(v[j], out=torch.empty(4, 4, dtype=torch.float64))),
        lambda v, i, j: v.__setitem__(i, v[j] * 1.5),  # frees an address for the next tensor
    ]
    partial = [
        lambda v, i, j: v[i].__setitem__(j % 4, v[j][0].sin()),
        lambda v, i, j: v[i].__setitem__((slice(None), [0, 2]), v[j][:, :2].cos()),
        lambda v, i, j: v[i][:, j % 4].mul_(v[j][1].sin()),
        lambda v, i, j: v[i][1:3].copy_(v[j][:2].sin()),
        lambda v, i, j: torch.sin(v[j][0].clone(), out=v[i][2]),
        lambda v, i, j: v.append(v[i][:, j % 4].expand(4, 4) * 1.0),
    ]
    kinds = whole + partial * 2 if partial_writes else whole
    steps = [(choose.choice(kinds), choose.random(), choose.random()) for _ in range(10)]
    last = choose.random()

    def program(*inputs):
        values = [tensor.clone() for tensor in inputs]
        for step, i, j in steps:
            step(values, int(i * len(values)), int(j * len(values)))
        return values[int(last * len(values))]

    return program


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("partial_writes", [False, True])
def test_edges_are_the_dependencies_found_by_changing_an_input(mode, partial_writes):
    for seed in range(150):
        program = random_program(seed, partial_writes)
        inputs = [torch.randn(4, 4, dtype=torch.float64) for _ in INPUTS]
        with mode():
            result = program(*inputs)
            changed = [[*inputs[:n], inputs[n] + 0.37, *inputs[n + 1 :]] for n in range(4)]
            truth = {INPUTS[n] for n in range(4) if not torch.equal(program(*changed[n]), result)}
            found = result_sources(program, *inputs)
        # Edges are per tensor, so after a partial write they may include what was overwritten.
        assert found >= truth if partial_writes else found == truth, seed


def test_a_write_reaches_only_the_views_that_overlap_it():
    def program(a, b, c):
        grid = a.clone()
        first, second, row = grid[:, 0], grid[:, 1], grid[0]
        first.add_(b)
        grid[1:, 2] = c[1:]
        return {"second": second, "row": row, "grid": grid}

    inputs = torch.randn(3, 3), torch.randn(3), torch.randn(3)
    for key, expected in {"second": "a", "row": "ab", "grid": "abc"}.items():
        assert result_sources(lambda *v, key=key: program(*v)[key], *inputs) == set(expected)


def test_a_later_write_does_not_reach_back():
    def program(a, b):
        kept = a.clone()
        early = kept * 2
        kept.add_(b)
        return early

    assert result_sources(program, torch.randn(2), torch.randn(2)) == {"a"}


def test_an_in_place_write_makes_a_new_id_and_keeps_the_name():
    op = only(loupe.record(lambda x: x.relu_(), torch.randn(3)), "relu_")
    assert op.inputs[0].id != op.outputs[0].id
    assert op.inputs[0].name == op.outputs[0].name == "x"


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_a_reused_address_is_a_new_tensor(mode):
    def program(a):
        addresses = set(map(id, [a * n for n in range(50)]))
        fresh = [torch.from_numpy(np.ones(2, np.float32)) for _ in range(50)]
        assert addresses & set(map(id, fresh))
        return torch.stack(fresh)

    with mode():
        assert result_sources(program, torch.randn(2)) == set()


def test_a_cast_that_does_nothing_does_not_chain_the_layers():
    class Layer(nn.Module):
        def forward(self, x, mask):
            return x * mask.to(x.dtype)

    layers = Layer(), Layer()
    recording = loupe.record(
        lambda x, m: layers[1](layers[0](x, m), m), torch.ones(2), torch.ones(2)
    )
    first, second = (op for op in recording.ops if op.name == "to")
    assert first.inputs[0].id == second.inputs[0].id


def test_dropout_in_eval_mode_stays_on_the_path():
    recording = loupe.record(
        nn.Sequential(nn.Tanh(), nn.Dropout(), nn.Tanh()).eval(), torch.ones(2)
    )
    assert recording.ops[2].inputs[0].id == recording.ops[1].outputs[0].id


@torch.jit.script
def scripted_blend(first: torch.Tensor, second: torch.Tensor):
    return first * second.sigmoid()


class Kernel(torch.autograd.Function):
    """Fills its result where no mode can see, as a Triton or C++ kernel does."""

    @staticmethod
    def forward(ctx, first, second):
        result = torch.empty_like(first)
        with torch._C.DisableTorchFunction():
            result.copy_(first + second)
        return result

    @staticmethod
    def backward(ctx, gradient):
        return gradient, gradient


class Invisible(Kernel):
    @staticmethod
    def forward(ctx, first, second):
        with torch._C.DisableTorchFunction():
            return first + second


UNSEEN = {
    "script": lambda a, b: scripted_blend(a.sin(), b.cos()).tanh(),
    "script on the inputs": lambda a, b: scripted_blend(a, b).tanh(),
    "kernel": lambda a, b: Kernel.apply(a.sin(), b.cos()).tanh(),
    "kernel with no visible op": lambda a, b: Invisible.apply(a.sin(), b.cos()).tanh(),
    "vmap": lambda a, b: torch.vmap(torch.mul)(a.sin(), b),
    "vmap on another axis": lambda a, b: torch.vmap(torch.mul, 1, 1)(a.sin(), b),
    "func.grad": lambda a, b: torch.func.grad(lambda v: (v * b).sin().sum())(a),
    "Variable": lambda a, b: torch.autograd.Variable(a + b),
    "Parameter": lambda a, b: nn.Parameter(a + b),
    "shared with NumPy": lambda a, b: torch.from_numpy((a + b).detach().numpy()),
    "through NumPy": lambda a, b: torch.from_numpy(np.sort((a + b).detach().numpy())),
    "copied from NumPy": lambda a, b: torch.tensor(np.sort((a + b).detach().numpy())),
    "DLPack": lambda a, b: torch.from_dlpack((a + b).detach()),
}


@pytest.mark.parametrize("requires_grad", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("kind", UNSEEN)
def test_edges_cross_code_that_the_mode_cannot_see(kind, requires_grad):
    inputs = [torch.randn(3, 3, requires_grad=flag) for flag in requires_grad]
    assert result_sources(UNSEEN[kind], *inputs) == {"a", "b"}


def test_an_inferred_edge_is_called_so():
    recording = loupe.record(UNSEEN["through NumPy"], torch.ones(2), torch.ones(2))
    assert "inferred: from_numpy" in str(recording.log())


def test_constants_get_no_edge():
    held = torch.from_numpy(np.ones(2, np.float32))

    def program(x):
        x.numpy()
        return torch.Tensor([1, 2]) + held

    assert result_sources(program, torch.ones(2)) == set()


def test_the_next_batch_does_not_come_from_the_last_metric():
    with loupe.watch() as recording:
        for _ in range(2):
            torch.from_numpy(np.ones(2)).sum().numpy()
    assert names(recording) == ["sum", "numpy"] * 2
