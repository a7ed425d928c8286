"""When two calls of a module are the same computation."""

from collections.abc import Hashable, Sequence

from torchloupe.trace import ModuleCall, TensorInfo, Trace


def signature_of_call(trace: Trace, call: ModuleCall) -> Hashable:
    """Return a key that is equal for calls whose ops have the same arguments, shapes and wiring."""
    numbers: dict[int, int] = {}  # tensors, in the order in which they first appear

    def describe(values: Sequence[TensorInfo]) -> Hashable:
        return tuple([(numbers.setdefault(v.id, len(numbers)), v.shape, v.dtype) for v in values])

    steps = [
        (op.name, op.args, op.keywords, describe(op.operands), describe(op.results))
        for op in trace.ops[call.start : call.stop]
        if op.phase == call.phase
    ]
    return call.finished, tuple(steps), describe(call.outputs)
