"""Whether a step meant to train a part of the model that it left without gradients."""

import re
from functools import cached_property

from torchloupe.analysis.code import is_library
from torchloupe.analysis.diagnosis.cuts import CHECKPOINT, NO_GRAD, Cut
from torchloupe.analysis.diagnosis.data_flow import DataFlow
from torchloupe.analysis.kinds import JOINS, VALUE_READS
from torchloupe.trace import ModuleCall, ModuleInfo, Op, Source

_CHOICES = VALUE_READS | {"nonzero", "unique", "bincount"}
# Where the data flow of a slip and of a design are the same, a name is the only evidence.
_SETS_A_GOAL = re.compile(r"target|teacher|ema\b|ema_|momentum|old|ref(erence)?\b|ref_|_k\b", re.I)
_GENERATES = re.compile(r"(?i:gen(erator)?\b|gen_|net_?g\b)|\bG\b")


class Intent:
    def __init__(self, flow: DataFlow, trained: set[str]) -> None:
        self._flow, self._trace, self._trained = flow, flow.trace, trained
        modules = flow.trace.modules
        self.parents = {
            child: module for module in reversed(modules) for _, child in module.children
        }
        self.calls: dict[int | None, list[ModuleCall]] = {}
        for call in flow.trace.calls:
            if call.phase == "forward":
                self.calls.setdefault(call.module, []).append(call)
        # DDP stops at any parameter without a gradient, whatever the reason.
        self._needs_all = any(m.classes[0].endswith(".DistributedDataParallel") for m in modules)
        # An optimizer that steps with no gradient at all was certainly meant to have some.
        idle_steps = (step for step in flow.trace.steps if trained.isdisjoint(step.parameters))
        self._expected = {name for step in idle_steps for name in step.parameters}
        self._verdicts: dict[Source | None, tuple[bool, bool]] = {}

    def is_training(self) -> bool:
        """Return False for a backward that only asks about an input, as a saliency map does."""
        trace = self._trace
        called = [trace.modules[index] for index in self.calls if index is not None]
        asks_about_input = any(
            n.leaf is not None and n.leaf.role != "parameter" for n in trace.nodes
        )
        return (
            bool(trace.steps) or not asks_about_input or any(module.training for module in called)
        )

    def excuses_idleness(self, module: ModuleInfo, *, is_bare: bool) -> bool:
        """Return whether it is in order that a module, or a bare parameter of it, was not used."""
        if self._needs_all:
            return False
        holder = module if is_bare else self.parents.get(module.index)
        while holder is not None and holder.index not in self.calls and _is_container(holder):
            if self._is_picked_from(holder):
                return True
            holder = self.parents.get(holder.index)
        calls = self.calls.get(holder.index, []) if holder is not None else []
        if not calls or (not is_bare and module.index in self.calls):
            return True  # a model for another step, or an eval pass
        inside = {call.index for call in calls}
        own = [op for c in calls for op in self._trace.ops[c.start : c.stop] if op.call in inside]
        if any(op.name in _CHOICES or (op.name == "where" and len(op.args) == 1) for op in own):
            return True  # the data chose the path, as with an expert that got no tokens
        lines = [op.source for op in own]
        lines += [inner.source for inner in self._children_of.get(calls[0].index, ())]
        is_tracked = any(value.requires_grad for call in calls for value in call.outputs)
        return not is_tracked or any(map(is_library, lines))

    def _is_picked_from(self, container: ModuleInfo) -> bool:
        """Return whether a list or dict looks like a choice of heads, or of layers to drop.

        A list that runs in full but for one end looks like an index that is off by one.
        """
        used = [index in self.calls for _, index in container.children]
        if any(name.endswith("Dict") for name in container.classes):
            return True
        is_off_by_one = len(used) > 2 and used.count(False) == 1 and not (used[0] and used[-1])
        return any(used) and not all(used) and not is_off_by_one

    def excuses_cut(self, cut: Cut, module: ModuleInfo, names: list[str]) -> bool:
        """Return whether a cut looks like the point of the step, and not like a slip."""
        if cut.cause == CHECKPOINT or self._needs_all or not self._expected.isdisjoint(names):
            return False
        calls = self.calls.get(module.index, [])
        is_apart = calls[0].parent is None if calls else cut.op.call is None
        is_left_to_itself = is_apart and not self._trace.steps
        if not cut.goes_on:
            # A library's spare output, such as BERT's pooler, or a second model that only reports.
            only_reports = is_left_to_itself and cut.cause in (
                "detach",
                "data",
                "discrete",
                "numpy",
            )
            return only_reports or is_library(calls[0].source if calls else cut.op.source)
        if is_library(calls[0].source if calls and cut.cause == NO_GRAD else cut.op.source):
            return True
        if cut.cause not in ("detach", "data", NO_GRAD):
            return False
        label = f"{names[0].rpartition('.')[0]} {module.class_name}"
        feeds_training, has_other_food = self._downstream(cut.op)
        if feeds_training:  # a discriminator also gets real data, where a head gets nothing else
            if _GENERATES.search(label):
                return has_other_food or is_left_to_itself
            return has_other_food and is_apart
        is_copy = bool(module.children) and self._has_trained_twin(module)
        return is_left_to_itself or is_copy or _SETS_A_GOAL.search(label) is not None

    @cached_property
    def _children_of(self) -> dict[int | None, list[ModuleCall]]:
        children: dict[int | None, list[ModuleCall]] = {}
        for call in self._trace.calls:
            children.setdefault(call.parent, []).append(call)
        return children

    def _downstream(self, cut: Op) -> tuple[bool, bool]:
        """Return whether a cut value meets trained weights, and whether those get other data."""
        line = cut.source
        if line not in self._verdicts:
            ops = self._flow.forward_ops
            reached = {
                value.id
                for op in ops
                if op.source == cut.source and op.name == cut.name
                for value in op.outputs
            }
            fed: set[str | None] = set()
            fed_otherwise: set[str | None] = set()
            is_mixed = False
            for op in ops:
                weights = {value.name for value in op.operands if value.name in self._trained}
                inside = [value.id in reached for value in op.inputs]
                if any(inside):
                    reached.update(value.id for value in op.outputs)
                    is_mixed |= (
                        not fed
                        and op.name in JOINS
                        and not all(inside)
                        and op.results[0].shape[1:] == op.operands[0].shape[1:]
                    )
                    fed |= weights
                elif not op.in_place and any(
                    v.id in self._flow.reaches_loss and v.requires_grad for v in op.results
                ):
                    fed_otherwise |= weights
            self._verdicts[line] = bool(fed), is_mixed or bool(fed & fed_otherwise)
        return self._verdicts[line]

    def _has_trained_twin(self, module: ModuleInfo) -> bool:
        """Return whether a module is a copy of one that learns, as a target network is."""
        form = self.form_of(module)
        twins = (m for m in self._trace.modules if m is not module and m.classes == module.classes)
        return any(
            self.form_of(twin) == form and not self._trained.isdisjoint(self.names_in(twin))
            for twin in twins
        )

    def form_of(self, module: ModuleInfo) -> list[object]:
        return [(key, p.shape) for inner in self.subtree(module) for key, p in inner.parameters]

    def names_in(self, module: ModuleInfo) -> list[str]:
        return [
            p.name for inner in self.subtree(module) for _, p in inner.parameters if p.requires_grad
        ]

    def subtree(self, module: ModuleInfo) -> list[ModuleInfo]:
        found, seen = [module], {module.index}
        for inner in found:
            fresh = [index for _, index in inner.children if index not in seen]
            seen.update(fresh)
            found += [self._trace.modules[index] for index in fresh]
        return found


def _is_container(module: ModuleInfo) -> bool:
    return any(".container." in name for name in module.classes)
