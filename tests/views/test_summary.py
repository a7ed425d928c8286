import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torchloupe as loupe
from cases.hard_models import CASES
from support import mlp


def rows_of(name):
    model, args, kwargs = CASES[name]()
    return {row.name: row for row in loupe.summary(model, *args, **kwargs).rows}


def repeats(model, *args):
    return [row.repeat for row in loupe.summary(model, *args).rows if row.depth == 1]


def test_rows_come_in_the_order_run_and_idle_ones_last():
    rows = rows_of("parameter_containers")
    assert list(rows)[-2:] == ["heads.used", "heads.spare"]
    assert rows["heads.spare"].notes == ("never ran",) and rows["frozen"].notes == ("frozen",)
    assert (rows["offset"].kind, rows["offset"].params) == ("parameter", 4)


def test_sharing_and_reuse_are_shown_as_such():
    assert rows_of("tied_embedding")["2"].notes == ("weight tied to 0.weight",)
    gate = rows_of("shared_across_parents")["1.gate"]
    assert (gate.params, gate.shared_params, gate.calls) == (0, 1, 2)
    assert rows_of("direct_forward")["borrowed"].notes == ("not called, but its weights are used",)
    assert rows_of("user_hooks")["0"].output_shapes == ((5, 3),)
    assert rows_of("scripted_child")["0.1"].notes == ("inside TorchScript",)
    assert rows_of("jagged_nested")["0"].output_shapes == ((2, None, 8),)


class Block(nn.Module):
    def __init__(self, act=F.relu, dilation=1, skips=True):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3, padding=dilation, dilation=dilation)
        self.act, self.skips = act, skips

    def forward(self, x):
        y = self.conv(x)
        return self.act(y) + (x if self.skips else y)


@pytest.mark.parametrize(
    "odd",
    [Block(act=F.gelu), Block(dilation=2), Block(skips=False), Block().requires_grad_(False)],
)
def test_blocks_that_differ_are_not_folded(odd):
    model = nn.Sequential(Block(), Block(), odd, Block(), Block(), Block())
    assert repeats(model, torch.randn(1, 2, 8)) == [2, 1, 3]


def test_alternating_layers_fold_as_a_pattern():
    model = nn.Sequential(*[layer for _ in range(20) for layer in (nn.Linear(4, 4), nn.ReLU())])
    table = loupe.summary(model, torch.ones(4))
    assert [(row.repeat, row.params) for row in table.rows] == [
        (1, 400),
        (20, 400),
        (1, 20),
        (1, 0),
    ]
    assert len(table.options(fold=False).rows) == 41


def test_without_inputs_nothing_runs():
    model = nn.Sequential(*(nn.Conv1d(2, 2, 1, stride=s) for s in (1, 1, 1, 2)), nn.LazyLinear(3))
    model.register_forward_pre_hook(lambda *_: pytest.fail("the model ran"))
    table = loupe.summary(model)
    assert repeats(model) == [3, 1, 1] and table.total_params == 24
    assert "at least 24" in str(table) and "never ran" not in str(table)


def test_an_unregistered_layer_is_shown_but_not_counted():
    model = nn.Linear(4, 4)
    model.extra = [nn.Linear(4, 3)]
    model.register_forward_hook(lambda module, _, output: module.extra[0](output))
    table = loupe.summary(model, torch.ones(4))
    assert table.total_params == table.rows[0].params == 20
    assert (table.rows[-1].name, table.rows[-1].params) == ("extra[0]", 15)
    assert "not registered" in str(table)


def test_options():
    table = loupe.summary(nn.Sequential(mlp(), nn.Tanh()), torch.ones(4))
    assert [row.name for row in table.options(max_depth=1).rows] == ["", "0", "1"]
    assert len(table.options(leaf_module=nn.Sequential).rows) == 1
    assert len(table.options(leaf_module=["Module"]).rows) == 1
    text = str(table.options(columns=["trainable"]))
    assert "Trainable" in text and "Output" not in text
    assert table.options(max_depth=0).total_params == 58


@pytest.mark.parametrize(
    "options", [{"max_depth": -1}, {"columns": ["size"]}, {"leaf_module": nn.ReLU()}, {"depth": 1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(loupe.LoupeError):
        loupe.summary(mlp()).options(**options)


def test_after_a_crash_later_layers_are_not_reached():
    model = nn.Sequential(mlp(), nn.Linear(3, 3), nn.Tanh())
    with pytest.raises(RuntimeError), loupe.watch(model) as recording:
        model(torch.ones(4))
    notes = {row.name: row.notes for row in recording.summary().rows}
    assert (notes["0"], notes["1"], notes["2"]) == ((), ("failed",), ("not reached",))
