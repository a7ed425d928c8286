"""The module tree in the order run, with each call and each parameter given to one place in it."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from torchloupe.trace import ModuleCall, ModuleInfo, ParameterInfo, Trace

_NEVER = (sys.maxsize, 0)


@dataclass(slots=True, eq=False)
class Layer:
    """One place in the tree. A module with two parents has two."""

    key: str  # its attribute name in its parent
    path: str
    module: ModuleInfo | None  # None for the plain function given to `record`
    parent: "Layer | None"
    position: int = 0  # among its siblings, in definition order
    children: list["Layer"] = field(default_factory=list)
    calls: list[ModuleCall] = field(default_factory=list)
    same_as: "Layer | None" = None  # the place where this module is spelled out
    first_use: tuple[int, int] = _NEVER  # an op index, then a call index
    counted: list[ParameterInfo] = field(default_factory=list)  # own, and first seen here
    tied: list[tuple[str, ParameterInfo, str]] = field(default_factory=list)  # own; counted as

    @property
    def was_used(self) -> bool:
        return self.first_use != _NEVER

    def walk(self) -> Iterator["Layer"]:
        pending = [self]
        while pending:
            layer = pending.pop()
            yield layer
            pending += reversed(layer.children)

    def ancestors(self) -> Iterator["Layer"]:
        layer = self.parent
        while layer is not None:
            yield layer
            layer = layer.parent


class LayerTree:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        # For each parameter or buffer that an op read, the first such op.
        self.first_reads: dict[str, int] = {}
        for op in reversed(trace.ops):
            if op.phase == "forward":
                self.first_reads.update({v.name: op.index for v in op.inputs if v.name is not None})
        self._places: dict[int | None, list[Layer]] = defaultdict(list)
        self._calls: dict[int | None, list[ModuleCall]] = defaultdict(list)
        for call in trace.calls:
            if call.phase == "forward":
                self._calls[call.module].append(call)

        function = None
        if None in self._calls:
            function = Layer(trace.title, "", None, None)
            self._places[None].append(function)
        tops = [self._add(trace.modules[root], "", function) for root in trace.roots]
        self.roots = tops if function is None else [function]
        self._add_unregistered()
        for module, calls in self._calls.items():
            self._share_out(calls, self._places.get(module, []))
        for root in self.roots:
            self._order(root)
        self._count_parameters()

    def _add(self, module: ModuleInfo, key: str, parent: Layer | None) -> Layer:
        is_child = bool(key) and parent is not None
        path = f"{parent.path}.{key}" if is_child and parent is not None and parent.path else key
        layer = Layer(key or module.name, path or module.name, module, parent)
        if parent is not None:
            layer.position = len(parent.children)
            parent.children.append(layer)
        places = self._places[module.index]
        places.append(layer)
        if len(places) > 1:
            layer.same_as = places[0]
        else:
            for child_key, child in module.children:
                self._add(self.trace.modules[child], child_key, layer)
        return layer

    def _add_unregistered(self) -> None:
        """Show a module that the model calls but does not hold, under its first caller.

        One with no parameters is only a way to write a function, and gets no place.
        """
        trace = self.trace
        holders = {child: m.index for m in reversed(trace.modules) for _, child in m.children}
        for call in trace.calls:
            index = call.module
            if call.phase != "forward" or index is None or index in self._places:
                continue
            if not trace.modules[index].parameters:
                continue
            while holders.get(index, index) < index and holders[index] not in self._places:
                index = holders[index]
            caller = call
            while caller.parent is not None and caller.module not in self._places:
                caller = trace.calls[caller.parent]
            if caller.module in self._places:
                above, module = self._places[caller.module][0], trace.modules[index]
                self._add(module, module.name.removeprefix(f"{above.path}."), above)

    def _share_out(self, calls: list[ModuleCall], places: list[Layer]) -> None:
        """Give each call of a shared module to the place nearest below its caller."""
        if len(places) == 1:
            places[0].calls = calls
        elif places:
            groups: dict[tuple[Layer, ...], list[ModuleCall]] = defaultdict(list)
            by_caller: dict[int | None, tuple[Layer, ...]] = {}
            for call in calls:
                caller = None if call.parent is None else self.trace.calls[call.parent].module
                if caller not in by_caller:
                    by_caller[caller] = self._nearest(places, caller)
                groups[by_caller[caller]].append(call)
            for candidates, group in groups.items():
                # Siblings that are one module, as in `[block] * 3`, take turns.
                turns = len(candidates) if len(group) % len(candidates) == 0 else 1
                for number, call in enumerate(group):
                    candidates[number % turns].calls.append(call)

    def _nearest(self, places: list[Layer], caller: int | None) -> tuple[Layer, ...]:
        def distance(layer: Layer) -> int:
            above = [a.module and a.module.index for a in layer.ancestors()]
            return above.index(caller) if caller in above else sys.maxsize

        best = min(map(distance, places))
        nearest = tuple(layer for layer in places if distance(layer) == best)
        return nearest if best != sys.maxsize else nearest[:1]

    def _order(self, layer: Layer) -> None:
        for child in layer.children:
            self._order(child)
        if layer.module is None or not layer.module.scripted:  # there the order is unknown
            layer.children.sort(key=lambda child: child.first_use)
        uses = [(call.start, call.index) for call in layer.calls[:1]]
        uses += [child.first_use for child in layer.children]
        if not layer.calls and layer.module is not None and layer.same_as is None:
            own = (*layer.module.parameters, *layer.module.buffers)
            reads = [self.first_reads.get(parameter.name) for _, parameter in own]
            uses += [(index, sys.maxsize) for index in reads if index is not None]
        layer.first_use = min(uses, default=_NEVER)

    def _count_parameters(self) -> None:
        layers = [layer for root in self.roots for layer in root.walk() if layer.module]
        counted_as: dict[int, str] = {}
        # The model's own layers come first, so that its total never loses a parameter to others.
        layers.sort(key=lambda layer: layer.module is None or not layer.module.registered)
        for layer in layers:
            if layer.module is None or layer.same_as is not None:
                continue
            for key, parameter in layer.module.parameters:
                if id(parameter) in counted_as:
                    layer.tied.append((key, parameter, counted_as[id(parameter)]))
                else:
                    counted_as[id(parameter)] = f"{layer.path}.{key}" if layer.path else key
                    layer.counted.append(parameter)
