import pytest
import torch
from torch import nn
from torch_geometric.nn import GAT, GCN, GraphSAGE, to_hetero
from torch_geometric.nn import summary as original

from cases.hard_models import CASES
from support import state_of
from torchloupe.compat.pyg import summary


def graph():
    return torch.randn(10, 4), torch.randint(10, (2, 20))


def heterogeneous():
    x, edges = graph()
    model = to_hetero(GraphSAGE(4, 8, 2), (["a", "b"], [("a", "to", "b"), ("b", "to", "a")]))
    return model, ({"a": x, "b": x}, {("a", "to", "b"): edges, ("b", "to", "a"): edges}), {}


BUILDERS = {
    "gcn": lambda: (GCN(4, 8, 2, 3, norm="batch_norm"), graph(), {}),
    "lazy": lambda: (GAT(-1, 8, 2), graph(), {}),
    "sparse": lambda: (GCN(4, 8, 2), (graph()[0], torch.eye(10).to_sparse()), {}),
    "scripted": lambda: (torch.jit.script(nn.Sequential(nn.Linear(4, 2))), graph()[:1], {}),
    "heterogeneous": heterogeneous,
    **CASES,
}
# PyG raises on the first two, and prints a running number as the size of a ragged axis.
for name in ("grad_in_forward", "transformer_fast_path", "jagged_nested"):
    del BUILDERS[name]


@pytest.mark.parametrize("options", [{}, {"max_depth": 1}, {"leaf_module": None, "max_depth": 5}])
@pytest.mark.parametrize("name", BUILDERS)
def test_the_same_string_as_pyg(name, options):
    tables = []
    for function in (original, summary):
        torch.manual_seed(0)
        model, args, kwargs = BUILDERS[name]()
        tables.append(function(model, *args, **options, **kwargs))
    assert tables[0] == tables[1]


def test_leaf_module_may_be_a_list():
    model, args = GCN(4, 8, 2), graph()
    expected = original(model, *args, leaf_module=(nn.ModuleList,))
    assert summary(model, *args, leaf_module=[nn.ModuleList]) == expected


def test_flags_and_hooks_are_put_back_even_on_an_error():
    model, _, _ = CASES["mixed_train_eval"]()
    before = state_of(model)
    with pytest.raises(RuntimeError):
        summary(model, torch.ones(2, 5))
    assert state_of(model) == before
