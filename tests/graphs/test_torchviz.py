"""The drop-in against the real torchviz."""

import networkx as nx
import pygraphviz
import pytest
import torch
import torchviz
from torch import nn
from torch.utils.checkpoint import checkpoint

import torchloupe as loupe
from capabilities import NO_SAVED, SHOWS_SAVED, needs_saved
from cases.hard_models import mlp
from torchloupe.compat.torchviz import make_dot, make_dot_from_trace, resize_graph


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x, x + 1)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * ctx.saved_tensors[0] * grad


def convolution(x, layer):
    model = nn.Sequential(nn.Conv1d(2, 2, 3), nn.BatchNorm1d(2), nn.ReLU(), nn.MaxPool1d(2))
    return model(x.expand(3, 2, 4)).mean(-1)


PROGRAMS = {
    "layers": lambda x, layer: layer(x),
    "shared": lambda x, layer: layer(layer(x)) * x * x,
    "convolution": convolution,
    "view": lambda x, layer: layer(x).view(-1),
    "several": lambda x, layer: (*layer(x).chunk(2), x.sum(), x),
    "indexed": lambda x, layer: x[torch.tensor([0, 1]), torch.tensor([1, 2])],
    "custom": lambda x, layer: Square.apply(layer(x)),
    "double": lambda x, layer: torch.autograd.grad(layer(x).sum(), x, create_graph=True)[0],
    "detached": lambda x, layer: x.detach(),
}


def parsed(dot):
    source, graph = pygraphviz.AGraph(string=dot.source), nx.MultiDiGraph()
    for node in source.nodes():
        graph.add_node(str(node), looks=(node.attr["label"], node.attr["fillcolor"] or ""))
    for edge in source.edges():
        graph.add_edge(*map(str, edge), looks=(edge.attr["dir"] or "", edge.attr["style"] or ""))
    return graph


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize(
    "options",
    [{}, {"show_saved": True}, {"show_attrs": True}, {"show_attrs": True, "max_attr_chars": 6}],
)
def test_same_nodes_and_edges_as_torchviz(name, options):
    if (options or name == "custom") and not SHOWS_SAVED:
        pytest.skip(NO_SAVED)
    layer, x = mlp(), torch.randn(2, 4, requires_grad=True)
    output, params = PROGRAMS[name](x, layer), dict(layer.named_parameters(), x=x)
    ours, theirs = make_dot(output, params, **options), torchviz.make_dot(output, params, **options)
    a, b = parsed(ours), parsed(theirs)
    assert sorted(looks for _, looks in a.nodes("looks")) == sorted(v for _, v in b.nodes("looks"))
    same_edges = nx.isomorphism.categorical_multiedge_match("looks", None)
    assert nx.is_isomorphic(a, b, node_match=dict.__eq__, edge_match=same_edges)
    assert (ours.node_attr, ours.graph_attr) == (theirs.node_attr, theirs.graph_attr)


def test_resize_graph_matches():
    y = mlp()(torch.randn(2, 4))
    ours, theirs = make_dot(y), torchviz.make_dot(y)
    resize_graph(ours, 2, 1)
    torchviz.dot.resize_graph(theirs, 2, 1)
    assert ours.graph_attr == theirs.graph_attr


@needs_saved
def test_what_torchviz_cannot_do():
    runs, y = [], torch.randn(2, requires_grad=True)
    y = checkpoint(lambda x: runs.append(1) or x.sin(), y, use_reentrant=False)
    for _ in range(2000):
        y = y.tanh()
    assert make_dot({"y": [y]}, show_attrs=True, show_saved=True).source.count("TanhBack") == 2000
    assert len(runs) == 1
    y.sum().backward()
    assert "[freed]" in make_dot(y, show_attrs=True, show_saved=True).source


def test_rendering_needs_no_system_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    dot = make_dot(mlp()(torch.randn(4)))
    assert dot.pipe(format="png").startswith(b"\x89PNG")
    assert "TanhBackward0" in dot._repr_mimebundle_()["image/svg+xml"]
    assert dot.render("net", tmp_path, cleanup=True) == str(tmp_path / "net.pdf")
    assert dot.render(outfile=tmp_path / "b.svg", cleanup=True) == str(tmp_path / "b.svg")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.svg", "net.pdf"]


def test_a_jit_trace_is_drawn():
    graph = parsed(make_dot_from_trace(torch.jit.trace(mlp(), torch.randn(4))))
    path = [graph.nodes[name]["looks"][0] for name in nx.dag_longest_path(graph)]
    assert path[1:] == ["aten::linear", "aten::tanh", "aten::linear", "output"]
    assert ("2.bias", "lightblue") in [looks for _, looks in graph.nodes("looks")]
    with pytest.raises(loupe.LoupeError, match="jit"):
        make_dot_from_trace(mlp())
