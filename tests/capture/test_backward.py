import subprocess
import sys
from collections import Counter

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import torchloupe as loupe
from capabilities import needs_direct_backward
from cases.hard_models import CASES
from support import here, mlp, names, only


def nodes_behind(tensor):
    seen, pending = set(), [tensor.grad_fn]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [target for target, _ in node.next_functions]
    return seen


def test_each_node_is_an_op_tied_to_its_forward_op():
    from torchvision.models import resnet18

    model = resnet18(num_classes=3)
    with loupe.watch(model) as recording:
        loss = model(torch.randn(2, 3, 32, 32)).sum()
        loss.backward()
    backward = [op for op in recording.ops if op.phase == "backward"]
    assert Counter(op.name for op in backward) == Counter(
        type(n).__name__ for n in nodes_behind(loss)
    )
    for op in backward:
        forward = recording.ops[op.forward]
        assert (op.module, op.source) == (forward.module, forward.source)
        if op.name == "ConvolutionBackward0":
            assert forward.name == "conv2d" and op.inputs[0].shape == forward.outputs[0].shape
    filled = {
        op.outputs[0].name: op.outputs[0].shape for op in backward if op.name == "AccumulateGrad"
    }
    assert filled == {f"{name}.grad": p.shape for name, p in model.named_parameters()}


def test_gradients_are_edges_and_a_fork_sums_them():
    x = torch.randn(3, requires_grad=True)
    with loupe.watch() as recording:
        shared = x.exp()
        (shared.sin() + shared.cos()).sum().backward()
    sent = {only(recording, name).outputs[0].id for name in ("SinBackward0", "CosBackward0")}
    assert {value.id for value in only(recording, "ExpBackward0").inputs} == sent


def test_double_backward_and_grad():
    x = torch.randn(3, requires_grad=True)
    with loupe.watch() as recording:
        line = here(1)
        y = x.sin()
        (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        slope.sum().backward()
    assert torch.allclose(x.grad, -x.sin())
    second = only(recording, "CosBackward0")
    assert recording.ops[second.forward].name == "SinBackward0" and second.source.line == line
    assert only(recording, "grad").outputs[0].shape == (3,)


@pytest.mark.parametrize("reentrant", [False, pytest.param(True, marks=needs_direct_backward)])
def test_a_checkpoint_is_seen_again_in_backward_but_called_once(reentrant):
    model, x = mlp(), torch.randn(3, 4, requires_grad=True)
    with loupe.watch(model) as recording:
        checkpoint(model, x, use_reentrant=reentrant).sum().backward()
    assert recording.error is None and not any(op.error for op in recording.ops)
    assert "relu" in names(recording, "backward")
    assert [op.module for op in recording.ops if op.name == "AddmmBackward0"] == ["2", "0"]
    filled = [op.outputs[0].name for op in recording.ops if op.name == "AccumulateGrad"]
    assert {f"{name}.grad" for name, _ in model.named_parameters()} <= set(filled)
    assert [row.calls for row in recording.summary().rows] == [1] * 4


def test_a_custom_function_is_tied_to_its_apply():
    model, args, _ = CASES["custom_function"]()
    with loupe.watch(model) as recording:
        model(*args)[0].sum().backward()
    node = only(recording, "BinarizeBackward")
    assert recording.ops[node.forward].name == "Binarize.apply" and node.module == ""


def test_a_node_that_raises_ends_the_log():
    x = torch.randn(3, requires_grad=True)
    with pytest.raises(RuntimeError, match="inplace"), loupe.watch() as recording:
        x.exp().add_(1).sum().backward()
    assert recording.ops[recording.error.op].name == recording.ops[-1].name == "ExpBackward0"
    assert torch._C._len_torch_function_stack() == 0


def test_a_very_deep_graph_can_be_freed_afterwards():
    program = """
import torch, torchloupe
def chain(x):
    for _ in range(60_000):
        x = x.neg()
    return x
assert len(torchloupe.record(chain, torch.ones(1, requires_grad=True)).ops) == 60_000
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_graph_from_before_the_watch_is_recorded_and_left_without_hooks():
    model = nn.Linear(2, 2)
    loss = model(torch.ones(1, 2)).sum()
    with loupe.watch(model) as recording:
        loss.backward(retain_graph=True)
    count = len(recording.ops)
    loss.backward()
    assert len(recording.ops) == count == len(nodes_behind(loss))
    assert only(recording, "AddmmBackward0").forward is None
