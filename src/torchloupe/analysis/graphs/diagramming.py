"""The diagram of a flow in which some blocks are open and the rest are single boxes."""

from collections.abc import Collection, Hashable

from torchloupe.analysis.graphs.blocks import Block
from torchloupe.analysis.graphs.captions import block_family, block_names
from torchloupe.analysis.graphs.diagram import Diagram, Edge, EdgeKind, Group, Node
from torchloupe.analysis.graphs.ends import shared_ends
from torchloupe.analysis.graphs.flow import Flow, Held, Link
from torchloupe.analysis.graphs.stubs import mark_stubs
from torchloupe.analysis.wording import bytes_text, listed, plural, printable

_EdgeKey = tuple[str, str, EdgeKind]
_OWNED = ("parameter", "buffer", "leaf", "saved")


def diagram_of(
    flow: Flow, root: Block, opened: Collection[Block], *, parameters: bool, fold: bool
) -> Diagram:
    view = _View(flow, parameters, fold)
    view.place(root, opened)
    view.connect()
    mark_stubs(view.diagram)
    return view.diagram


class _View:
    def __init__(self, flow: Flow, parameters: bool, fold: bool) -> None:
        self.diagram = Diagram(flow.trace.title)
        self._flow, self._steps = flow, flow.steps
        self._parameters = parameters
        self._node_of: list[Node] = []  # by step
        self._repeats: dict[str | None, tuple[Block, ...]] = {None: ()}  # open ones, by group
        self._closed: set[str] = set()
        self._shared_ends = shared_ends(flow.steps) if fold else {}
        self._shared: dict[Hashable, Node] = {}

    def place(self, root: Block, opened: Collection[Block]) -> None:
        top = f"{self._flow.prefix}." if self._flow.prefix else ""
        pending = [(block, top, Group("", "", "", None), False) for block in root.children[::-1]]
        while pending:
            block, prefix, around, is_done = pending.pop()
            if is_done:
                self._node_of += self._node_of[block.start :] * (block.count - 1)
            elif block in opened:
                name, class_name = block_names(self._flow, block, prefix)
                group = Group(f"g{len(self._repeats)}", name, class_name, around.id or None)
                group.count = block.count
                self.diagram.groups.append(group)
                own = (block,) if block.count > 1 else ()
                self._repeats[group.id] = self._repeats[group.parent] + own
                if block.unit.call is not None:
                    prefix = f"{self._flow.names_of(block.unit.call)[0]}."
                pending.append((block, prefix, group, True))
                pending += [(child, prefix, group, False) for child in reversed(block.inside)]
            else:
                node = self._box(block, prefix, around.id or None)
                self._node_of += [node] * (block.stop - block.start)
        for index, node in enumerate(self._node_of):
            node._steps.append(index)

    def _box(self, block: Block, prefix: str, group: str | None) -> Node:
        step = self._steps[block.start]
        if block.kind == "step" and (label := self._shared_ends.get(block.start)):
            if (step.kind, label) not in self._shared:
                self._shared[step.kind, label] = self.diagram.add_node(
                    label, step.kind, step.family
                )
            return self._shared[step.kind, label]
        times = f" ×{block.count:,}" if block.count > 1 else ""
        title, *details = step.label.split("\n")
        node = self.diagram.add_node("", "repeat" if times else "module", "module", group)
        if block.turn_length == 1:
            node._family, node.source, node._tooltip = step.family, step.source, step.tooltip
            node.kind = node.kind if times else step.kind
            if block.unit.call is not None:
                name, node._class_name = block_names(self._flow, block, prefix)
                if step.kind != "op" or not self._flow.is_built_in_layer(block.unit.call):
                    details.insert(0, title)
                title = name
            if step.kind in ("error", "backward") and step.source is not None:
                details.append(str(step.source))
        else:
            title, node._class_name = block_names(self._flow, block, prefix)
            self._closed.add(node.id)
            inner = self._steps[block.start : block.start + block.turn_length]
            details = [] if block.unit.call is not None else [plural(len(inner), self._flow.noun)]
            node._tooltip = listed([s.label.partition("\n")[0] for s in inner], 12)
            if block.unit.call is not None:
                node.source = self._flow.trace.calls[block.unit.call].source
            node._family = block_family(self._flow, block, node._class_name)
            if any(s.kind == "error" for s in inner):
                node.kind = node._family = "error"
                details.append("failed inside")
        node.label = "\n".join([title + times, *details])
        return node

    def connect(self) -> None:
        found: dict[_EdgeKey, dict[str, str]] = {}
        carried: dict[Block, set[_EdgeKey]] = {}
        for index, step in enumerate(self._steps):
            target = self._node_of[index]
            for link in step.links:
                source = self._node_of[link.step]
                repeat = self._carrier(link, index, target) if target._group else None
                if source is target and (repeat is None or target.kind == "repeat"):
                    continue
                kind: EdgeKind = "carried" if repeat else "view" if link.is_view else "data"
                key = (source.id, target.id, kind)
                found.setdefault(key, {}).setdefault(link.label, link.name)
                if repeat is not None:
                    carried.setdefault(repeat, set()).add(key)
        for repeat, keys in carried.items():
            if self._is_plain_stack(repeat, keys, found):
                for key in keys:
                    found.pop(key, None)
        for (first, second, kind), labels in found.items():
            label = listed([text for text in labels if text] or [""], 2)
            self.diagram.edges.append(Edge(first, second, label, kind, next(iter(labels.values()))))
        for node in list(self.diagram.nodes):
            self._attach_held(node)
            numbers = (self._steps[index].numbers for index in node._steps)
            if node.id not in self._closed and len(set(numbers)) > 1:
                node.label += "\narguments vary"

    def _carrier(self, link: Link, index: int, target: Node) -> Block | None:
        """Return the open repeat in which a link goes from one turn to a later one."""
        source = link.step
        for repeat in self._repeats[target._group]:
            if source < repeat.start:
                return None
            shift = (index - repeat.start) // repeat.turn_length * repeat.turn_length
            if source - shift < repeat.start:
                return repeat
            source, index = source - shift, index - shift
        return None

    def _is_plain_stack(
        self, repeat: Block, carried: Collection[_EdgeKey], edges: Collection[_EdgeKey]
    ) -> bool:
        """Return whether each module hands its only result to the next, as ×N already says."""
        inner = {n.id for n in self._node_of[repeat.start : repeat.start + repeat.turn_length]}
        exits = {source for source, target, _ in edges if source in inner and target not in inner}
        entries = {target for source, target, _ in edges if source not in inner and target in inner}
        sources, targets = {key[0] for key in carried}, {key[1] for key in carried}
        is_through = len(sources) == 1 and exits == sources and entries <= targets
        return repeat.unit is not repeat and is_through

    def _attach_held(self, node: Node) -> None:
        """Draw the tensors of a box's steps. Those that differ from turn to turn share a box."""
        is_closed = node.id in self._closed
        shows_parameters = self._parameters or (node.kind in ("error", "output") and not is_closed)
        by_place: dict[Hashable, dict[Hashable, Held]] = {}
        owned: dict[str, dict[Hashable, Held]] = {}
        for index in node._steps:
            for place, held in enumerate(self._steps[index].held):
                if held.kind in ("parameter", "buffer") and not shows_parameters:
                    continue
                if is_closed and held.kind in _OWNED:
                    owned.setdefault(held.kind, {})[held.identity] = held
                else:
                    key = (held.kind, held.name) if is_closed else place
                    by_place.setdefault(key, {}).setdefault(held.identity, held)
        for kind, tensors in owned.items():
            size = bytes_text(sum(held.nbytes for held in tensors.values()))
            node.label += f"\n{plural(len(tensors), f'{kind} tensor')} · {size}"
        for tensors in by_place.values():
            first, identity = next(iter(tensors.values())), tuple(tensors)
            box = self._shared.get(identity)
            if box is None:
                others = f" and {len(tensors) - 1:,} more" if len(tensors) > 1 else ""
                is_alike = len({held.detail for held in tensors.values()}) == 1
                label = printable(first.name) + others + (f"\n{first.detail}" if is_alike else "")
                family = "parameter" if first.kind == "buffer" else first.kind
                box = self.diagram.add_node(label, first.kind, family, node._group)
                self._shared[identity] = box
            elif box._group != node._group:
                box._group = None
            edge_kind: EdgeKind = "saved" if first.kind == "saved" else "data"
            self.diagram.edges.append(Edge(box.id, node.id, "", edge_kind))
