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
    elif failed is its_op or _was_waiting_for(its_op, failed, trace):
        last.finished, error.op, error.call = False, its_op.index, its_op.call
        its_op.error = its_op.error or str(error)


def _was_waiting_for(op: Op, failed: Op | None, trace: Trace) -> bool:
    if op.phase == "forward" or not trace.backwards:
        return failed is None and op is trace.ops[-1]
    # DDP goes on with backward, and waits for its collectives at the end.
    latest = trace.backwards[-1]
    is_in_latest = latest.start <= op.index and latest.stop == len(trace.ops)
    return is_in_latest and (failed is None or failed.name == "backward")


def _is_asynchronous(op: Op) -> bool:
    takes_a_group_name = any(isinstance(value, str) for value in op.args)
    return takes_a_group_name or op.name == "irecv" or bool(op.kwargs.get("async_op"))
