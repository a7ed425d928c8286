"""Whether a step meant to train a part of the model that it left without gradients."""

from functools import cached_property

from torchloupe.analysis.code import is_library
from torchloupe.analysis.diagnosis.cuts import CHECKPOINT, NO_GRAD, Cut
from torchloupe.analysis.diagnosis.flow import JOINS, VALUE_READS, Flow
from torchloupe.trace import ModuleCall, ModuleInfo, Op

_CHOICES = VALUE_READS | {"nonzero", "unique", "bincount"}


class Intent:
    def __init__(self, flow: Flow, trained: set[str]) -> None:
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
        self.needs_all = any(m.classes[0].endswith(".DistributedDataParallel") for m in modules)
        self._verdicts: dict[int, tuple[bool, bool]] = {}

    def excuses_idleness(self, module: ModuleInfo, *, is_bare: bool) -> bool:
        """Return whether it is in order that a module, or a bare parameter of it, was not used."""
        holder = module if is_bare else self.parents.get(module.index)
        is_keyed = False
        while holder is not None and holder.index not in self.calls and _is_container(holder):
            is_keyed |= any(name.endswith("Dict") for name in holder.classes)
            holder = self.parents.get(holder.index)
        calls = self.calls.get(holder.index, []) if holder is not None else []
        if self.needs_all:
            return False
        if not calls or is_keyed or (not is_bare and module.index in self.calls):
            return True  # a model for another step, a head for another task, or an eval pass
        own_ops = [
            op
            for call in calls
            for op in self._trace.ops[call.start : call.stop]
            if op.call == call.index
        ]
        if any(op.name in _CHOICES or (op.name == "where" and len(op.args) == 1) for op in own_ops):
            return True  # the data chose the path, as with an expert that got no tokens
        lines = [op.source for op in own_ops] + [
            c.source for c in self._children_of.get(calls[0].index, ())
        ]
        return not any(v.requires_grad for call in calls for v in call.outputs) or any(
            map(is_library, lines)
        )

    def excuses_cut(self, cut: Cut, module: ModuleInfo) -> bool:
        """Return whether a cut looks like the point of the step, and not like a slip."""
        if cut.cause == CHECKPOINT or self.needs_all:
            return False
        calls = self.calls.get(module.index, [])
        is_outermost = (
            cut.op.call is None
            or self._trace.calls[cut.op.call].parent is None
            or cut.cause == NO_GRAD
        )
        if not cut.goes_on:
            # A library's spare output, such as BERT's pooler, or a second model that only reports.
            is_apart = bool(calls) and calls[0].parent is None and not self._trace.steps
            return is_library(calls[0].source if calls else cut.op.source) or (
                is_apart and cut.rank > 0 and cut.cause != "item"
            )
        if is_library(cut.op.source if cut.cause != NO_GRAD or not calls else calls[0].source):
            return True
        if cut.cause not in ("detach", "data", NO_GRAD):
            return False
        feeds_training, has_other_food = self._downstream(cut.op)
        if feeds_training:  # a discriminator also gets real data, where a head gets nothing else
            return has_other_food and is_outermost
        is_apart = bool(calls) and calls[0].parent is None
        return (is_apart and not self._trace.steps) or self._has_trained_twin(module)

    @cached_property
    def _children_of(self) -> dict[int | None, list[ModuleCall]]:
        children: dict[int | None, list[ModuleCall]] = {}
        for call in self._trace.calls:
            children.setdefault(call.parent, []).append(call)
        return children

    def _downstream(self, cut: Op) -> tuple[bool, bool]:
        """Return whether a cut value meets trained weights, and whether those get other data."""
        line = hash(cut.source)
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
