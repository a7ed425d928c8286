"""The boxes of a forward or autograd flow, folded as the static picture folds it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise

from torchloupe.analysis.graphs.blocks import MAX_CHILDREN, Block, block_tree, in_parts
from torchloupe.analysis.graphs.captions import block_family, block_names
from torchloupe.analysis.graphs.diagram import Diagram, Edge
from torchloupe.analysis.graphs.diagramming import diagram_of
from torchloupe.analysis.graphs.flow import Flow, Step
from torchloupe.analysis.graphs.opening import open_to_fit
from torchloupe.analysis.report.boxes import Box, BoxGraph, Wire
from torchloupe.analysis.wording import listed, plural, printable, tensor_text
from torchloupe.trace import TensorInfo

_MAX_SEPARATE_ENDS = 8
_MAX_TURNS_IN_OVERVIEW = 3
_MAX_HELD = 3
_MAX_PARTS = 100
_MAX_STEPS_SKETCHED = 10_000


def boxes_of_flow(flow: Flow) -> BoxGraph:
    wires = [
        Wire(link.step, index, link.name)
        for index, step in enumerate(flow.steps)
        for link in step.links
    ]
    return BoxGraph(_Folder(flow).fold(), wires, flow.notes)


@lru_cache(maxsize=1024)
def _lines_of(label: str) -> list[str]:
    return list(map(printable, label.split("\n")))


def _shapes(values: Sequence[TensorInfo]) -> str:
    if len(values) == 1:
        return tensor_text(values[0])
    return listed([tensor_text(value) for value in values], 1) if values else ""


class _Folder:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._steps, self._trace = flow, flow.steps, flow.trace
        self._root = block_tree(flow)
        self._opened = open_to_fit(flow, self._root, set(), self._sketch)
        self._opened |= {block.unit for block in self._opened}
        self._failed = next((n for n, step in enumerate(flow.steps) if step.kind == "error"), -1)
        self._turns_before: dict[Block, int] = {}  # for the pieces of a repeat
        self._labels = {
            link.step: link.label
            for step in flow.steps
            for link in step.links
            if link.label and flow.steps[link.step].op is None
        }

    def _sketch(self, opened: set[Block]) -> Diagram:
        """Return a trial picture. That of a long run is taken to be one column, which is quick."""
        if len(self._steps) <= _MAX_STEPS_SKETCHED:
            return diagram_of(self._flow, self._root, opened, parameters=False, fold=True)
        column = Diagram("")
        for _ in range(sum(len(block.inside) for block in (self._root, *opened))):
            column.add_node("", "op", "other")
        column.edges = [Edge(above.id, below.id) for above, below in pairwise(column.nodes)]
        return column

    def fold(self) -> Box:
        top = Box(0, len(self._steps), printable(self._trace.title), is_open=True)
        top.call = min(self._flow.unboxed) if len(self._flow.unboxed) == 1 else None
        pending = [(self._root, top, "")]
        while pending:
            block, box, prefix = pending.pop()
            if block.call is not None:
                prefix = f"{self._flow.names_of(block.call)[0]}."
            box.children = children = []
            for child in self._turns(block) if block.kind == "repeat" else block.children:
                if child.stop - child.start == 1:
                    children.append(self._step_box(child, prefix))
                else:
                    children.append(self._closed_box(child, prefix))
                    pending.append((child, children[-1], prefix))
        top.children = _with_ends_gathered(top.children)
        return top

    def _turns(self, repeat: Block) -> list[Block]:
        """Return what a repeat unrolls to: its turns, or pieces of it if they are too many."""
        count, period = repeat.count, len(repeat.children) // repeat.count
        if repeat in self._opened and count > _MAX_TURNS_IN_OVERVIEW:
            return [*repeat.first_turn, self._piece(repeat, 1, count)]
        if count * period <= MAX_CHILDREN or count == 1:
            return in_parts(repeat.children)
        size = 1 if count <= 10 else 10
        while count > size * _MAX_PARTS:
            size *= 10
        # Pieces end at round numbers of turns, counted from the start of the whole repeat.
        cuts = [0, *range(size - self._turns_before.get(repeat, 0) % size, count, size), count]
        return [self._piece(repeat, first, stop) for first, stop in pairwise(cuts)]

    def _piece(self, repeat: Block, first: int, stop: int) -> Block:
        period = len(repeat.children) // repeat.count
        turns = repeat.children[first * period : stop * period]
        if len(turns) == 1:
            return turns[0]
        piece = Block("repeat", turns[0].start, turns[-1].stop, turns, count=stop - first)
        self._turns_before[piece] = self._turns_before.get(repeat, 0) + first
        return piece

    def _step_box(self, block: Block, prefix: str) -> Box:
        step = self._steps[block.start]
        title, *details = _lines_of(step.label)
        box = Box(block.start, block.stop, title, "", step.kind, step.family, block.call, step.op)
        is_layer = block.call is not None and self._flow.is_built_in_layer(block.call)
        if block.call is not None:
            box.title, class_name = block_names(self._flow, block, prefix)
            details.insert(0, class_name if is_layer and step.kind == "op" else title)
        box.detail = self._result_of(block.start)
        if details:
            box.detail = " · ".join(filter(None, [*details, box.detail]))
        if step.held and not (is_layer and step.kind == "op"):
            box.held = self._held_by(step)
        return box

    def _result_of(self, index: int) -> str:
        step = self._steps[index]
        if step.op is not None:
            return _shapes(self._trace.ops[step.op].results)
        if step.kind == "input":
            return self._labels.get(index, "not used")
        return step.links[0].label if step.links else ""

    def _held_by(self, step: Step) -> tuple[str, ...]:
        own = f"{step.module}."
        names = [printable(held.name.removeprefix(own)) for held in step.held]
        return tuple(names) if len(names) <= _MAX_HELD else (plural(len(names), "tensor"),)

    def _closed_box(self, block: Block, prefix: str) -> Box:
        flow = self._flow
        title, class_name = block_names(flow, block, prefix)
        box = Box(block.start, block.stop, title, kind=block.kind, call=block.call)
        box.count, box.is_open = block.count, block in self._opened
        box.family = block_family(flow, block, class_name)
        if block.unit.call is not None:
            last = block.children[-1].call if block.call is None else block.call
            details = [class_name, "" if last is None else _shapes(flow.trace.calls[last].outputs)]
        else:
            details = [plural(block.turn_length, flow.noun) + " a turn" * (block.count > 1)]
        first, final = self._steps[block.start], self._steps[block.stop - 1]
        if block.kind == "part" and first.op is not None and final.op is not None:
            box.title = f"ops {first.op:,} to {final.op:,}"  # as the log numbers them
        elif block.turn_length == 1 and block.unit.call is None:
            box.title, box.family, details = first.label.partition("\n")[0], first.family, []
        if block in self._turns_before and not any(mark in title for mark in "–…"):
            start = self._turns_before[block] + 1
            span = f"turns {start:,}–{start + block.count - 1:,}"
            span = span if block.count > 1 else f"turn {start:,}"
            box.title = span if box.title == "repeated" else f"{box.title}, {span}"
        if block.start <= self._failed < block.stop:
            box.family = "error"
            details.append("failed inside")
        box.title += f" ×{block.count:,}" if block.count > 1 else ""
        box.detail = " · ".join(filter(None, details))
        return box


def _with_ends_gathered(boxes: Sequence[Box]) -> list[Box]:
    """Put a long list of inputs or outputs, such as a cache, in one box after the first."""
    gathered: list[Box] = []
    for kind, group in groupby(boxes, lambda box: box.kind):
        first, *rest = group
        if kind in ("input", "output") and len(rest) >= _MAX_SEPARATE_ENDS:
            title, names = f"{len(rest):,} more {kind}s", f"{rest[0].title}, …"
            rest = [Box(rest[0].start, rest[-1].stop, title, names, "part", kind, children=rest)]
        gathered += [first, *rest]
    return gathered
