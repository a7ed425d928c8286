import json

import dimviz as original
import pytest
import torch
from torch import nn

from torchloupe.compat import dimviz


def documented():
    return nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)), torch.randn(32, 784)


def logged(library, run, **options):
    with library.DimViz(**options) as viz:
        run()
    return viz


def test_the_documented_rows():
    model, x = documented()
    assert logged(dimviz, lambda: model(x)).get_log() == [
        [1, "linear", "(32, 784)", "(32, 256)"],
        [2, "relu", "(32, 256)", "(32, 256)"],
        [3, "linear", "(32, 256)", "(32, 10)"],
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"verbose": False},
        {"track_memory": True},
        {"max_entries": 3},
        {"filter_ops": ["concat"]},
    ],
)
def test_where_an_op_is_one_aten_op_the_rows_and_counts_are_dimvizs(options):
    a, b = torch.randn(200, 300), torch.randn(300, 200)

    def run():
        product = torch.mm(a, b).mul_(2).t()
        first, _ = torch.cat([product, a], 1).split(250, 1)
        (first / first - torch.ones(250)).var().detach().double().item()
        torch.bmm(a.unsqueeze(0), b.unsqueeze(0)).unbind()

    ours, theirs = (logged(library, run, **options) for library in (dimviz, original))
    assert ours.get_log() == theirs.get_log() and ours.get_summary() == theirs.get_summary()


@pytest.mark.parametrize("wanted", [["conv2d", "linear"], ["convolution", "linear_proj"]])
def test_filters_take_both_spellings(wanted):
    model, x = nn.Sequential(nn.Conv2d(1, 1, 1), nn.ReLU(), nn.Linear(2, 2)), torch.ones(1, 1, 2, 2)
    rows = logged(dimviz, lambda: model(x), filter_ops=wanted).get_log()
    assert [row[1] for row in rows] == ["conv2d", "linear"]


def test_the_tracker_is_silent_logs_backward_and_can_be_read_midway(capsys):
    model, x = documented()
    with dimviz.DimVizTracker() as tracker:
        loss = model(x).sum()
        assert len(tracker.log) == 4
        loss.backward()
    assert "ReluBackward0" in tracker.get_summary()["operation_counts"]
    assert capsys.readouterr().out == ""


def test_a_crash_still_prints_the_table(capsys):
    model, x = documented()

    @dimviz.visualize(track_memory=True, max_entries=10)
    def run():
        return model(model(x))

    with pytest.raises(RuntimeError, match="mat1"):
        run()
    printed = capsys.readouterr().out
    assert "relu" in printed and "failed" in printed and "0.10MB" in printed


@pytest.mark.parametrize("memory", [False, True])
@pytest.mark.parametrize("name", ["rows.json", "rows.CSV", "rows.txt", "rows.log"])
def test_exports_hold_the_same_data(name, memory, tmp_path):
    model, x = documented()
    rows = logged(dimviz, lambda: model(x), track_memory=memory).get_log()
    contents = []
    for library in (dimviz, original):
        library.export_log(rows, str(tmp_path / name), metadata={"timestamp": "now", "run": 1})
        text = (tmp_path / name).read_text()
        contents.append(json.loads(text) if name.endswith("json") else text)
    assert contents[0] == contents[1]


def test_an_unknown_format_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match="json"):
        dimviz.export_log([], tmp_path / "rows.xml")


def test_compare_logs():
    first = [
        [1, "linear", "(2,)", "(3,)"],
        [2, "relu", "(3,)", "(3,)"],
        [3, "sum", "(3,)", "scalar"],
    ]
    second = [[1, "linear", "(2,)", "(4,)"], [2, "tanh", "(4,)", "(4,)"]]
    for pair in ((first, second), (second, first), (first, first)):
        expected = original.exporter.compare_logs(*pair, "a", "b")
        assert dimviz.exporter.compare_logs(*pair, "a", "b") == expected
