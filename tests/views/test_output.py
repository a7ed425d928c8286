"""The log's filters, and every format that a table is shown or saved in."""

import csv
import io
import json
import os
import sys
from html.parser import HTMLParser

import pytest
import torch
from rich.cells import cell_len
from torch import nn

import torchloupe as loupe
from support import mlp

NAMES = ["<script>x</script>", "=cmd|a", "a|b*c*", "\x1b[31mred", "[bold]层🙂", "$a$\u202e"]


@pytest.fixture
def step():
    model = nn.Sequential(mlp(), nn.Linear(2, 1))
    x = torch.randn(300, 4)
    with loupe.watch(model) as recording:
        model(x).sum().backward()
    return recording


@pytest.fixture
def awkward():
    model = nn.Sequential()
    for name in NAMES:
        model.add_module(name, nn.Linear(4, 4))
    return loupe.record(model, torch.ones(2, 4))


def test_filters(step):
    def kept(**filters):
        return [(op.name, op.module) for op in step.log(**filters)]

    assert kept(name="relu") == [("relu", "0.1")]
    assert kept(name=["lin*"], module="0") == [("linear", "0.0"), ("linear", "0.2")]
    assert kept(module="*.1", phase="backward") == [("ReluBackward0", "0.1")]
    assert [name for name, _ in kept(phase="forward", shape_changes=True)] == ["linear"] * 3 + [
        "sum"
    ]
    assert "9.4 KiB" in str(step.log(memory=True))  # 300 × 8 × 4 bytes
    assert "similar names: relu" in str(step.log(name="rleu"))
    with pytest.raises(loupe.LoupeError, match="no module named"):
        step.log(module="head")


def test_a_filtered_log_still_ends_with_the_failure():
    with pytest.raises(RuntimeError), loupe.watch() as recording:
        try:
            torch.ones(2).relu() + torch.ones(3)
        finally:
            torch.zeros(1)
    assert [op.name for op in recording.log(name="relu")] == ["relu", "add"]
    assert recording.log().ops[-1].name == "add" and "(3,) float32" in str(recording.log())


@pytest.mark.parametrize("width", [20, 40, 60, 80])
def test_text_fits_the_terminal_and_loses_no_number(width, awkward, step, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    for view in (awkward.summary(), awkward.log(), step.log(memory=True, arguments=True)):
        assert max(map(cell_len, str(view).splitlines())) <= width
    assert "120" in str(awkward.summary())


def test_colour_only_on_a_terminal(awkward, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    table = awkward.summary()
    assert "\x1b" not in str(table) and "\u202e" not in str(table)
    monkeypatch.setattr(sys, "stdout", Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[1m" in str(table) and "\x1b[31m" not in str(table) and "\x1b" not in f"{table}"
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in str(table)


def test_printing_works_without_unicode(awkward, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert str(awkward.summary()).isascii()


def test_names_stay_text_in_every_format(awkward, tmp_path):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    for view, key, field in ((awkward.summary(), "rows", "name"), (awkward.log(), "ops", "module")):
        for extension in ("HTML", "md", "Csv", "json"):
            view.save(tmp_path / f"v.{extension}")
        tags, texts = set(), []
        Reader().feed((tmp_path / "v.HTML").read_text("utf-8") + view._repr_html_())
        assert "script" not in tags and NAMES[0] in "".join(texts)
        markdown = (tmp_path / "v.md").read_text("utf-8")
        assert r"a\|b\*c\*" in markdown and "<script>" not in markdown.replace("\\<", "")
        with open(tmp_path / "v.Csv", encoding="utf-8", newline="") as file:
            assert "'=cmd|a" in [row[field] for row in csv.DictReader(file)]
        saved = json.loads((tmp_path / "v.json").read_text("utf-8"))
        assert [row[field] for row in saved[key] if row[field]] == NAMES


def test_a_failed_save_leaves_the_old_file_whole(step, tmp_path, monkeypatch):
    path = tmp_path / "log.txt"
    path.write_text("old")
    for bad, reason in (
        (tmp_path / "log.docx", "End it with"),
        (tmp_path / "no/log.txt", "no folder"),
    ):
        with pytest.raises(loupe.LoupeError, match=reason):
            step.log().save(bad)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(loupe.LoupeError, match="No space"):
        step.log().save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
