"""Differences between two runs that no op shows: idle or frozen weights, and how they ended."""

from collections import Counter
from collections.abc import Hashable, Sequence

from torchloupe.analysis.diff.rows import DiffRow
from torchloupe.analysis.wording import listed, shape_text
from torchloupe.trace import ParameterInfo, Trace

_MAX_NAMED = 6


def parameters_by_name(trace: Trace) -> dict[str, ParameterInfo]:
    return {item.name: item for m in trace.modules if m.registered for _, item in m.parameters}


def model_changes(a: Trace, b: Trace, rows: Sequence[DiffRow]) -> list[str]:
    held_a, held_b = parameters_by_name(a), parameters_by_name(b)
    changes = []
    if a.roots and b.roots:
        idle_a, idle_b = _idle(a, held_a), _idle(b, held_b)
        what = "Parameters that no op reads" if a.ran and b.ran else "Parameters"
        for side, names in (("A", _surplus(idle_a, idle_b)), ("B", _surplus(idle_b, idle_a))):
            if names:
                changes.append(f"{what}, only in {side}: {listed(names, _MAX_NAMED)}")
    partners = {name: name for name in held_a if name in held_b and not (a.ops and b.ops)}
    any_frozen = not all(p.requires_grad for p in (*held_a.values(), *held_b.values()))
    for row in rows if any_frozen else ():
        if row.a is not None and row.b is not None:
            for x, y in zip(row.a.inputs, row.b.inputs, strict=False):
                if x.name in held_a and y.name in held_b:
                    partners.setdefault(x.name, y.name)
    for side, state in (("A", (False, True)), ("B", (True, False))):
        names = [
            y
            for x, y in partners.items()
            if (held_a[x].requires_grad, held_b[y].requires_grad) == state
        ]
        if names:
            changes.append(f"Frozen only in {side}: {listed(names, _MAX_NAMED)}")
    ends = [trace.error.type if trace.error else "no error" for trace in (a, b)]
    if ends[0] != ends[1]:
        changes.append(f"The run ends with: {ends[0]} → {ends[1]}")
    return changes


def _idle(trace: Trace, held: dict[str, ParameterInfo]) -> list[ParameterInfo]:
    read = {value.name for op in trace.ops for value in op.inputs}
    return [item for name, item in held.items() if name not in read]


def _surplus(these: list[ParameterInfo], those: list[ParameterInfo]) -> list[str]:
    """Return those of `these` without a partner: by name if possible, or else by shape."""
    exact = set(map(_identity, these)) & set(map(_identity, those))
    spare = Counter((p.shape, p.dtype) for p in those if _identity(p) not in exact)
    found = []
    for item in these:
        if _identity(item) not in exact:
            spare[item.shape, item.dtype] -= 1
            if spare[item.shape, item.dtype] < 0:
                shape = "lazy" if item.shape is None else shape_text(item.shape)
                found.append(f"{item.name} {shape}")
    return found


def _identity(item: ParameterInfo) -> Hashable:
    return item.name, item.shape, item.dtype
