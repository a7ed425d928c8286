"""The graphs of a run, as the viewer reads them."""

from collections.abc import Callable
from typing import Any

from torchloupe.analysis.graphs.backward import recorded_flow
from torchloupe.analysis.graphs.forward import forward_flow
from torchloupe.analysis.report.boxes import BoxGraph
from torchloupe.analysis.report.folding import boxes_of_flow
from torchloupe.analysis.report.keys import boxes_of_keys
from torchloupe.analysis.report.layout import Layout
from torchloupe.analysis.report.wiring import lay_out_boxes
from torchloupe.errors import LoupeError
from torchloupe.render.report.texts import Texts
from torchloupe.trace import Trace


def graphs_of(trace: Trace) -> dict[str, BoxGraph | str]:
    """Return each graph by name, or the reason why this run has none."""
    makers: dict[str, Callable[[], BoxGraph]] = {
        "forward": lambda: boxes_of_flow(forward_flow(trace)),
        "autograd": lambda: boxes_of_flow(recorded_flow(trace, None, False, False)),
    }
    if trace.key_steps:
        makers["keys"] = lambda: boxes_of_keys(trace)
    graphs: dict[str, BoxGraph | str] = {}
    for name, make in makers.items():
        try:
            graphs[name] = make()
        except LoupeError as refusal:
            graphs[name] = str(refusal)
    return graphs


def graph_data(graph: BoxGraph | str, text: Texts) -> dict[str, Any]:
    """Return columns over the boxes. Numbers are relative where that makes them compress."""
    if isinstance(graph, str):
        return {"missing": graph}
    if not graph.root.children:
        return {"missing": "There is nothing to draw: no op ran here."}
    layouts = lay_out_boxes(graph)
    boxes = graph.boxes()
    frames = [box for box in boxes if box.children]
    return {
        "notes": graph.notes,
        "children": [len(box.children) for box in boxes],
        "title": [text(box.title) for box in boxes],
        "detail": [text(box.detail) for box in boxes],
        "kind": [text(box.kind) for box in boxes],
        "family": [text(box.family) for box in boxes],
        "call": differences([-1 if box.call is None else box.call for box in boxes]),
        "op": differences([-1 if box.op is None else box.op for box in boxes]),
        "held": {n: list(map(text, box.held)) for n, box in enumerate(boxes) if box.held},
        "stubs": {n: list(map(text, box.stubs)) for n, box in enumerate(boxes) if box.stubs},
        "open": [n for n, box in enumerate(boxes) if box.is_open],
        "layout": [box.layout for box in frames],
        "values": [[step - box.start for step in box.values] for box in frames],
        "layouts": list(map(_layout_data, layouts)),
        "sources": differences([wire.source for wire in graph.wires]),
        "targets": differences([wire.target for wire in graph.wires]),
    }


def differences(numbers: list[int]) -> list[int]:
    """Write each number as its distance from the last that was not -1. A -1 becomes 0."""
    written, last = [], 0
    for number in numbers:
        if number < 0:
            written.append(0)
        else:
            written.append(number - last + (number >= last))
            last = number
    return written


def _layout_data(layout: Layout) -> dict[str, Any]:
    return {
        "inputs": layout.pattern.inputs,
        "outputs": layout.pattern.outputs,
        "rows": layout.rows,
        "segments": layout.segments,
    }
