"""The autograd graph, live and recorded, against PyTorch's own nodes."""

import gc
import weakref
from collections import Counter

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import torchloupe as loupe
from capabilities import SHOWS_SAVED, needs_saved
from cases.hard_models import CASES, mlp


def titles(graph, kind):
    return Counter(node.label.split("\n")[0] for node in graph.nodes if node.kind == kind)


def real_edges(tensor):
    edges, seen, pending = set(), set(), [tensor.grad_fn]
    while pending:
        node = pending.pop()
        for target, _ in node.next_functions:
            if target is not None:
                edges.add((target, node))
                pending += [] if target in seen else [target]
                seen.add(target)
    return edges


def test_double_backward_matches_pytorch_edge_for_edge():
    model, x = mlp(), torch.randn(2, 4, requires_grad=True)
    (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
    penalty = slope.square().sum()
    graph = loupe.autograd_graph(penalty, model)
    names = {n.id: "AccumulateGrad" if n.kind == "leaf" else n.label for n in graph.nodes}
    drawn = Counter((names[e.source], names[e.target]) for e in graph.edges[:])
    real = Counter((type(a).__name__, type(b).__name__) for a, b in real_edges(penalty))
    assert drawn == real + Counter([("SumBackward0", "output\n()")])
    assert set(titles(graph, "leaf")) == {"0.weight", "0.bias", "2.weight", "leaf"}


def test_containers_views_and_leaves_as_outputs():
    x = torch.randn(2, 3, requires_grad=True)
    graph = loupe.autograd_graph({"flat": x.exp().view(6), "same": x}, {"x": x})
    assert set(titles(graph, "output")) == {"output['flat']", "output['same']"}
    assert set(titles(graph, "base")) == {"base of output['flat']"}
    assert titles(graph, "leaf") == {"x": 1}
    assert [edge.kind for edge in graph.edges].count("view") == 1


@needs_saved
def test_saved_tensors_and_attributes_before_and_after_backward():
    y = torch.randn(4, 64, requires_grad=True).softmax(-1).sum()
    graph = loupe.autograd_graph(y, show_attrs=True, show_saved=True)
    assert [n.label for n in graph.nodes if n.kind == "saved"] == ["result\n(4, 64) · 1.0 KiB"]
    assert "dim: -1" in graph.to_dot()
    y.backward()
    freed = loupe.autograd_graph(y, show_attrs=True, show_saved=True)
    assert titles(freed, "backward") == titles(graph, "backward")
    assert not titles(freed, "saved")


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointed_blocks_do_not_run_again(reentrant):
    runs = []

    def block(x):
        runs.append(1)
        return x.sin()

    y = checkpoint(block, torch.randn(3, requires_grad=True), use_reentrant=reentrant)
    assert titles(loupe.autograd_graph(y, show_attrs=True, show_saved=SHOWS_SAVED), "backward")
    assert len(runs) == 1


def test_a_chain_of_100_000_nodes(tmp_path):
    y = torch.ones(1, requires_grad=True)
    for _ in range(100_000):
        y = y.neg()
    graph = loupe.autograd_graph(y)
    assert titles(graph, "backward") == {"NegBackward0": 100_000}
    with pytest.raises(loupe.LoupeError, match="fold=True"):
        graph.save(tmp_path / "a.svg")
    assert len(loupe.autograd_graph(y, fold=True).nodes) < 6
    del y  # freeing a walked chain must not overflow the stack


def test_the_graph_keeps_no_tensor():
    y = torch.randn(3, requires_grad=True).exp()
    reference, graph = weakref.ref(y), loupe.autograd_graph(y, show_saved=SHOWS_SAVED)
    del y
    gc.collect()
    assert reference() is None
    assert graph.nodes


def test_no_graph_is_explained():
    x = torch.randn(3, requires_grad=True)
    with torch.inference_mode():
        inferred = x * 2
    for output, why in [(x.detach(), "detached"), (x.argmax(), "int64"), (inferred, "inference")]:
        with pytest.raises(loupe.LoupeError, match=why):
            loupe.autograd_graph(output)
    with pytest.raises(loupe.LoupeError, match="no tensor"):
        loupe.autograd_graph("loss")
    with pytest.raises(loupe.LoupeError, match="named_parameters"):
        loupe.autograd_graph(x, mlp().parameters())
    with torch.no_grad(), pytest.raises(loupe.LoupeError, match="no_grad"):
        loupe.record(mlp(), torch.randn(4)).autograd()


def test_a_recorded_graph_folds_and_knows_its_lines():
    class Block(nn.Linear):
        def forward(self, x):
            return super().forward(x).tanh()

    model = nn.Sequential(*(Block(4, 4) for _ in range(6)))
    with loupe.watch(model) as recording:
        loss = model(torch.randn(2, 4, requires_grad=True)).sum()
        loss.backward()
    whole = recording.autograd(depth=None, fold=False)
    assert titles(whole, "backward") == titles(loupe.autograd_graph(loss), "backward")
    folded = recording.autograd(show_saved=True)
    assert "×5" in folded.to_dot()
    tanh, _ = [node for node in folded.nodes if node.label.startswith("TanhBackward0")]
    assert tanh.source.line == Block.forward.__code__.co_firstlineno + 1
    assert bool(titles(folded, "saved")) == SHOWS_SAVED


@pytest.mark.parametrize(
    "name", ["custom_function", "checkpointed", "grad_in_forward", "inplace_on_views", "long_loop"]
)
def test_recorded_and_live_graphs_agree(name):
    model, args, kwargs = CASES[name]()
    with loupe.watch(model) as recording:
        output = model(*args, **kwargs)
    labels = " ".join(node.label for node in recording.autograd(depth=None, fold=False).nodes)
    for title, count in titles(loupe.autograd_graph(output), "backward").items():
        assert labels.count(title) >= count


def test_a_negative_axis_is_shown_as_negative():
    x = torch.randn(2, 3, requires_grad=True)
    with loupe.watch() as recording:
        output = x.softmax(-1)
    for graph in (
        recording.autograd(show_attrs=True),
        loupe.autograd_graph(output, show_attrs=True),
    ):
        assert "dim: -1" in str(graph)
