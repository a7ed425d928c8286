"""When two parts of a run are the same computation."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from torchloupe.trace import ModuleCall, Op, TensorInfo, Trace


def signature_of_ops(
    ops: Sequence[Op], inputs: Sequence[TensorInfo] = (), outputs: Sequence[TensorInfo] = ()
) -> Hashable:
    """Return a key that is equal for runs of ops with the same arguments, shapes and wiring."""
    numbers: dict[int, int] = {}  # tensors, in the order in which they first appear

    def describe(values: Sequence[TensorInfo]) -> Hashable:
        return tuple([(numbers.setdefault(v.id, len(numbers)), v.shape, v.dtype) for v in values])

    given = describe(inputs)
    steps = [
        (op.name, op.args, op.keywords, describe(op.operands), describe(op.results)) for op in ops
    ]
    return given, tuple(steps), describe(outputs)


def signature_of_call(trace: Trace, call: ModuleCall) -> Hashable:
    ops = [op for op in trace.ops[call.start : call.stop] if op.phase == call.phase]
    return call.finished, signature_of_ops(ops, (), call.outputs)


@dataclass(frozen=True, slots=True)
class Run:
    """`period` consecutive items from `start` on, which occur `count` times in a row."""

    start: int
    period: int
    count: int


def find_runs(keys: Sequence[Hashable], max_period: int) -> Iterator[Run]:
    """Cover a sequence from left to right, each time with the longest repetition that fits."""
    numbers: dict[Hashable, int] = {}
    items = [numbers.setdefault(key, len(numbers)) for key in keys]
    start = 0
    while start < len(items):
        best = Run(start, 1, 1)
        for period in range(1, min(max_period, (len(items) - start) // 2) + 1):
            stop = start + period
            while stop < len(items) and items[stop] == items[stop - period]:
                stop += 1
            count = (stop - start) // period
            if count > 1 and count * period > best.count * best.period:
                best = Run(start, period, count)
        yield best
        start += best.period * best.count
