"""A write that spoiled a tensor which backward needed."""

from collections.abc import Iterator

from torchloupe.analysis.diagnosis.data_flow import DataFlow
from torchloupe.analysis.diagnosis.finding import Finding, Writer
from torchloupe.analysis.diagnosis.subjects import name_of, subject_of
from torchloupe.analysis.kinds import KEEP_VALUES, is_state
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, SavedTensor

_ONLY_METADATA = ("requires_grad_", "detach_", "set_data")


def find_bad_writes(flow: DataFlow) -> Iterator[Finding]:
    trace = flow.trace
    if trace.error is None or trace.error.op is None:
        return
    failed = trace.ops[trace.error.op]
    if failed.node is not None:
        spoiled = [item for item in trace.nodes[failed.node].saved if item.problem == "overwritten"]
        if spoiled:
            yield _overwritten(flow, failed, spoiled)
    elif failed.in_place and failed.operands and "leaf" in trace.error.message:
        leaf = flow.behind(failed.operands[0], KEEP_VALUES)
        if leaf.requires_grad:
            headline = (
                f"{subject_of(trace, failed)} writes into {name_of(leaf)}, which requires grad"
            )
            writer = Writer(trace, "in-place", headline, failed.source, failed)
            writer.say(
                "Write into a clone(). To update it on purpose, do so under torch.no_grad()."
            )
            yield writer.done()


def _overwritten(flow: DataFlow, node: Op, spoiled: list[SavedTensor]) -> Finding:
    trace = flow.trace
    saver = None if node.forward is None else trace.ops[node.forward]
    storages = {item.storage: item for item in spoiled if item.storage is not None}
    later = trace.ops[0 if saver is None else saver.index + 1 : node.index]
    writes = [
        (op, value)
        for op in later
        if op.in_place and op.name not in _ONLY_METADATA
        for value in op.results
        if value.storage in storages
    ]
    # Autograd does not notice a write through `.data`, so that is not the one it minded.
    writes.sort(key=lambda pair: _is_through_data(flow, pair[0]))
    who = node.name if saver is None else subject_of(trace, saver)
    if not writes:
        headline = f"a tensor {shape_text(spoiled[0].shape)} that {who} saved was overwritten"
        writer = Writer(trace, "in-place", headline, node.source, node)
        if saver is not None:
            writer.say("The write itself was not seen, so TorchScript or an extension made it.")
            return writer.done()
        writer.say(
            "It was saved in an earlier step, whose weights an optimizer may have changed since."
        )
        leaves = {other.leaf.id for other in trace.nodes if other.leaf is not None}
        used = (value for op in flow.forward_ops for value in op.operands if value.producer is None)
        carried = next(
            (v for v in used if v.requires_grad and not is_state(v) and v.id not in leaves), None
        )
        if carried is not None:
            what = f"{name_of(carried)} {shape_text(carried.shape)}"
            text = f"That step's graph is carried into this one by {what}"
            writer.say_where_made(text, carried)
        writer.say("Detach what is carried from one step to the next.")
        return writer.done()
    write, value = writes[0]
    saved = storages[value.storage or 0]
    is_result = saver is not None and any(v.storage == saved.storage for v in saver.results)
    what = value.name or f"the {'result' if is_result else 'input'} {shape_text(saved.shape)}"
    step = trace.step_of(write)
    writer_name = subject_of(trace, write) if step is None else f"{step.optimizer}.step"
    headline = f"{writer_name} overwrites {what} that {who} saved for backward"
    writer = Writer(trace, "in-place", headline, write.source, write)
    if saver is not None:
        writer.say_at(f"It was saved by {saver.name}", saver.source, saver)
    if value.shape != saved.shape and value.name is None:
        writer.say(f"The write went to {shape_text(value.shape)}, which shares its memory.")
    if step is not None:
        writer.say(
            "Run every backward that needs these weights before the step, or recompute after it."
        )
    elif write.kwargs.get("inplace"):
        writer.say("Use inplace=False there.")
    else:
        writer.say("Make a new tensor there instead, as in `x = x + y`, or write into a clone().")
    return writer.done()


def _is_through_data(flow: DataFlow, write: Op) -> bool:
    if not write.operands:
        return False
    maker = flow.maker(flow.behind(write.operands[0], KEEP_VALUES - {"data"}))
    return maker is not None and maker.name == "data"
