"""Which of a run's values depend on its input, and which ops its output needs."""

from collections.abc import Iterable

from torchloupe.thnets.recipes import rules
from torchloupe.trace import Op, TensorInfo, Trace


def plain_name(op: Op) -> str:
    return op.name.removesuffix("_")


def values_read(op: Op) -> tuple[TensorInfo, ...]:
    """Return the inputs whose elements matter to the op."""
    if plain_name(op) in rules.READ_NO_VALUES:
        return ()
    return op.inputs[:1] if plain_name(op) in rules.READ_ONLY_FIRST else op.inputs


def depending_on(trace: Trace, source: TensorInfo) -> set[TensorInfo]:
    found = {source}
    for op in trace.ops:
        if not found.isdisjoint(values_read(op)):
            found.update(op.outputs)
    return found


def needed_for(trace: Trace, outputs: Iterable[TensorInfo]) -> set[TensorInfo]:
    found = set(outputs)
    for op in reversed(trace.ops):
        if not found.isdisjoint(op.outputs):
            found.update(values_read(op))
    return found
