"""Search, details, tables and findings, in a real browser."""

import pytest
import torch

import torchloupe as loupe
from cases import faults
from report import runs

SELECTED_ROW = '.row[aria-selected="true"]'


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("layer3.4.conv2", "layer3.4.conv2"),
        ("flatten", "flatten"),
        ("AdaptiveAvgPool2d", "avgpool"),
        ("1x2048x1x1", "avgpool"),
        ("torch.Size([1, 2048])", "flatten"),
        ("resnet.py add_", "add_"),
    ],
)
def test_search_reveals_its_match(view, query, heading):
    viewer = view(runs.MODELS["resnet50"]())
    viewer.search(query)
    assert viewer.text("#details h2") == heading
    assert viewer.is_in_view(".selected")


def test_details(view):
    viewer = view(runs.training_step())
    viewer.search("head")
    details = viewer.text("#details")
    for fact in ("head.weight", "(3, 8)", "float32", "96 FLOPs", "192 FLOPs", "mean"):
        assert fact in details
    assert viewer.text(".source .current code").strip() == "return self.head(x)"
    assert "for block in self.blocks:" in viewer.text(".source")
    viewer.page.locator("#details").get_by_role("button", name="AddmmBackward0").click()
    assert viewer.text("#details h2") == "AddmmBackward0"
    assert viewer.titles(".selected") == ["head"]


def test_the_summary_and_the_graph_follow_each_other(view):
    viewer = view(runs.training_step())
    viewer.tab("summary")
    viewer.page.get_by_role("row").filter(has_text="embed").click()
    assert viewer.titles(".selected") == ["embed"]
    viewer.search("head")
    assert "head (Linear)" in viewer.text(SELECTED_ROW)
    viewer.search("blocks.4.mix")
    assert "mix (Linear)" in viewer.text(SELECTED_ROW)


def test_a_long_log_draws_only_what_shows_and_follows_the_graph(view):
    viewer = view(runs.loop())
    viewer.tab("log")
    viewer.search("#2501")
    assert viewer.text(SELECTED_ROW).split()[:2] == ["2501", runs.loop().ops[2501].name]
    assert viewer.page.get_by_role("row").count() < 40
    viewer.page.get_by_role("row").filter(has_text="2502").click()
    assert "op #2502" in viewer.text("#details")
    assert viewer.is_in_view(".selected")


def test_memory_leads_to_the_op(view):
    recording = runs.training_step()
    viewer = view(recording)
    viewer.tab("memory")
    viewer.page.locator(".chart").click(position={"x": 75, "y": 40})
    assert viewer.titles(".selected") == ["embed"]
    assert viewer.page.locator(".chart .chosen").count() == 1
    peak = viewer.text(".caption button").partition(": ")[2]
    assert peak in str(recording.costs())


def test_a_crash_opens_on_its_finding_with_the_path(view):
    viewer = view(runs.crash())
    assert runs.crash().diagnose()[0].message.partition("\n")[0] in viewer.text("article.current")
    assert viewer.titles(".selected") == ["cat"]
    assert viewer.is_in_view(".selected")
    assert {"x", "max_pool2d"} <= set(viewer.titles(".origin"))
    assert {"cat", "interpolate", "max_pool2d"} <= set(viewer.titles(".on-path"))
    assert viewer.page.locator(".edge.on-path").count() > 3
    viewer.page.locator(".trail").get_by_role("button", name="max_pool2d").first.click()
    assert viewer.titles(".selected") == ["max_pool2d"]


def one_fault_of_each_kind():
    return list({faults.CASES[name]().kind: name for name in faults.CASES}.values())


def test_each_kind_of_finding_opens_on_its_line(view):
    for name in one_fault_of_each_kind():
        recording = runs.fault(name)
        viewer, findings = view(recording), recording.diagnose()
        assert viewer.page.locator("article").count() == len(findings)
        if findings and findings[0].ops:
            assert viewer.text("#details .place b") == str(findings[0].source), name
            assert viewer.is_in_view(".selected"), name


def test_an_error_outside_any_op(view):
    def failing(x):
        x.relu()
        raise KeyError("weights")

    with pytest.raises(KeyError), loupe.watch() as recording:
        failing(torch.ones(2))
    viewer = view(recording)
    assert viewer.titles(".selected") == ["KeyError"]
    assert 'raise KeyError("weights")' in viewer.text(".source .current")


def test_a_truncated_run_says_so(view):
    with loupe.watch(limit=2) as recording:
        torch.ones(2).sin().cos().tan()
    assert recording.notes[0] in view(recording).text("#notes")


def test_a_run_with_no_ops(view):
    with loupe.watch() as recording:
        pass
    viewer = view(recording)
    for key in "1234foegs":
        viewer.page.keyboard.press(key)
    viewer.search("anything")
    assert "Nothing matches" in viewer.text("#matches")


def test_a_click_on_a_narrow_page_brings_up_the_details(view):
    viewer = view(runs.training_step(), viewport={"width": 420, "height": 640})
    viewer.box("embed").click()
    assert viewer.page.locator("#details h2").is_visible()


def test_a_narrow_page_puts_the_details_in_a_tab(view):
    viewer = view(runs.crash(), viewport={"width": 420, "height": 640})
    assert viewer.is_in_view(".selected")
    viewer.tab("details")
    assert viewer.page.locator("#details").bounding_box()["width"] == 420
    assert viewer.page.evaluate("document.querySelector('header').scrollWidth") <= 420
