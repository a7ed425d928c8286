"""What only the end of a run tells about its collectives."""

from torchloupe.trace import Op, Trace


def settle_collectives(trace: Trace) -> None:
    for op in trace.ops:
        if op.collective is not None and _is_asynchronous(op):
            for value in op.outputs:  # they were measured while the data was still on its way
                value.stats = None
    error = trace.error
    if error is None or not trace.collectives or trace.collectives[-1].source != error.source:
        return
    last = trace.collectives[-1]
    its_op = next((op for op in reversed(trace.ops) if op.collective is last), None)
    failed = None if error.op is None else trace.ops[error.op]
    if its_op is None:
        last.finished = not trace.truncated
    elif failed is its_op or (failed is None and its_op is trace.ops[-1]):
        last.finished, error.op = False, its_op.index
        its_op.error = its_op.error or str(error)
    elif its_op.phase == "backward" and (failed is None or failed.name == "backward"):
        last.finished = False  # DDP goes on with backward, and waits at its end


def _is_asynchronous(op: Op) -> bool:
    takes_a_group_name = any(isinstance(value, str) for value in op.args)
    return takes_a_group_name or op.name == "irecv" or bool(op.kwargs.get("async_op"))
