"""Explaining the exception that ended a run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from torchloupe.analysis.diagnosis import layer_rules, tensor_rules  # noqa: F401  (add their rules)
from torchloupe.analysis.diagnosis.clash import Clash, all_axes, clash_in, wrong_rank, wrong_size
from torchloupe.analysis.diagnosis.finding import Finding, Writer
from torchloupe.analysis.diagnosis.index_rules import UNBOUNDED, BadIndex, bad_index_in
from torchloupe.analysis.diagnosis.provenance import tell_inputs, tell_property, tell_values
from torchloupe.analysis.diagnosis.sizes import has_a_story, tell_sizes
from torchloupe.analysis.diagnosis.subjects import label_of, subject_of
from torchloupe.analysis.diagnosis.type_rules import Mismatch, device_mismatch, dtype_mismatch
from torchloupe.analysis.kinds import is_state
from torchloupe.analysis.wording import listed, range_text, tensor_text
from torchloupe.trace import ModuleCall, ModuleInfo, Op, RunError, Source, TensorInfo, Trace

# The data flow says what is wrong. The message only settles what it cannot: whether mixed dtypes
# were the trouble or were autocast's doing, and the kind of a failure that no rule knows.
_SPEAKS_OF_DTYPES = re.compile(
    r"dtype|scalar type|\b(Long|Float|Double|Half|Int|Byte|Bool|BFloat16)\b|\btype\b"
)
_SPEAKS_OF_SHAPES = re.compile(r"\b(shapes?|sizes?|dimensions?|dims?|\d-?D)\b", re.IGNORECASE)
_MAX_MESSAGE = 300


@dataclass(frozen=True, slots=True)
class _Scene:
    """The op or the layer that failed."""

    trace: Trace
    subject: str
    source: Source | None
    op: Op | None

    def writer(self, kind: str, complaint: str) -> Writer:
        return Writer(self.trace, kind, f"{self.subject} {complaint}", self.source, self.op)


def explain_crash(trace: Trace, error: RunError) -> list[Finding]:
    """Return the shape, dtype, device and index findings for an error, which may be none."""
    if error.op is None:
        call = None if error.call is None else trace.calls[error.call]
        return [] if call is None or call.module is None else list(_in_layer(trace, error, call))
    failed = trace.ops[error.op]
    # A node fails for what its forward op was given, such as a loss on two dtypes.
    op = _forward_op(trace, failed)
    scene = _Scene(trace, subject_of(trace, op), op.source, failed)
    if op is not failed:
        mismatch = dtype_mismatch(op) if _SPEAKS_OF_DTYPES.search(error.message) else None
        return [] if mismatch is None else [_mismatch(scene, "dtype", mismatch)]
    clash, index = clash_in(op), bad_index_in(op)
    devices, dtypes = device_mismatch(op), dtype_mismatch(op)
    findings = [] if devices is None else [_mismatch(scene, "device", devices)]
    findings += [] if clash is None else [_shape(scene, clash)]
    findings += [] if index is None or clash is not None else [_index(scene, index)]
    speaks_of_dtypes = _SPEAKS_OF_DTYPES.search(error.message) is not None
    if dtypes is not None and (
        speaks_of_dtypes or not (findings or _SPEAKS_OF_SHAPES.search(error.message))
    ):
        findings.insert(len(findings) if devices else 0, _mismatch(scene, "dtype", dtypes))
    return findings


def describe_crash(trace: Trace, error: RunError) -> Finding:
    """Return the failing op, its inputs and their origins, for an error that no rule explains."""
    op = trace.failed_op
    call = None if error.call is None else trace.calls[error.call]
    if op is not None:
        made_by = _forward_op(trace, op)
        subject, inputs = subject_of(trace, made_by), made_by.operands
        subject = subject if made_by is op else f"the backward of {subject}"
    else:
        module = None if call is None or call.module is None else trace.modules[call.module]
        subject = "the run" if module is None else label_of(module)
        inputs = () if call is None else call.inputs
    kind, is_torchs = "error", op is not None and op.kind != "node" and error.type != "TypeError"
    if is_torchs and inputs and _SPEAKS_OF_DTYPES.search(error.message):
        kind = "dtype"
    elif is_torchs and inputs and _SPEAKS_OF_SHAPES.search(error.message):
        kind = "shape"
    ending = (
        f"was ended by {error.type}" if error.type.startswith("SIG") else f"raised {error.type}"
    )
    writer = Writer(trace, kind, f"{subject} {ending}", error.source, op)
    if message := error.message.strip().splitlines():
        # TorchScript puts its own traceback first.
        writer.say(message[-1 if op and op.kind == "opaque" else 0][:_MAX_MESSAGE])
    if inputs:
        writer.say(f"Its inputs: {listed([_with_range(value) for value in inputs], 6)}")
    data = [value for value in dict.fromkeys(inputs) if not is_state(value)][:3]
    if kind == "dtype":
        for value in data:
            tell_property(writer, value, "dtype")
    else:
        tell_inputs(writer, inputs)
        if kind == "shape" or (op is None and _SPEAKS_OF_SHAPES.search(error.message)):
            tell_sizes(
                writer, [a for value in data[:2] for a in all_axes(value) if has_a_story(trace, a)]
            )
    saved = () if op is None or op.node is None else trace.nodes[op.node].saved
    if any(item.problem == "freed" for item in saved):
        writer.say(
            "An earlier backward has freed what it saved. Detach what is carried from one step to "
            "the next, or pass retain_graph=True to that backward."
        )
    return writer.done()


def _forward_op(trace: Trace, op: Op) -> Op:
    return trace.ops[op.forward] if op.kind == "node" and op.forward is not None else op


def _with_range(value: TensorInfo) -> str:
    text = tensor_text(value, full=True)
    return text if value.stats is None or is_state(value) else f"{text} ({range_text(value.stats)})"


def _shape(scene: _Scene, clash: Clash) -> Finding:
    writer = scene.writer("shape", clash.complaint)
    values = dict.fromkeys(value for value, _ in clash.axes)
    sides = [[axis for axis in clash.axes if axis[0] is value] for value in values]
    # The side that something happened to is the likelier culprit, so it is told first.
    for axes in sorted(sides, key=lambda axes: not any(has_a_story(scene.trace, a) for a in axes)):
        tell_sizes(writer, axes)
    for hint in clash.hints:
        writer.say(hint)
    return writer.done()


def _mismatch(scene: _Scene, field: str, mismatch: Mismatch) -> Finding:
    writer = scene.writer(field, mismatch.complaint)
    for value in mismatch.values[:3]:
        tell_property(writer, value, field)
    if mismatch.hint:
        writer.say(mismatch.hint)
    return writer.done()


def _index(scene: _Scene, bad: BadIndex) -> Finding:
    allowed = (
        f"{bad.lowest} to {bad.highest}" if bad.highest >= bad.lowest else "none: the axis is empty"
    )
    if bad.highest == UNBOUNDED - 1:
        allowed = f"{bad.lowest} and up"
    writer = scene.writer("index", f"got {bad.noun} {bad.value}, and allows {allowed}")
    if bad.indices is not None:
        tell_values(
            writer, str(bad.value), bad.indices, lambda n: not bad.lowest <= n <= bad.highest
        )
    if bad.limit is not None:
        tell_sizes(writer, [bad.limit])
    stats = bad.indices.stats if bad.indices is not None else None
    if (
        bad.noun == "class"
        and bad.value == bad.highest + 1
        and stats is not None
        and stats.min == 1
    ):
        writer.say("No class is 0. If they are numbered from 1, subtract 1.")
    return writer.done()


def _in_layer(trace: Trace, error: RunError, call: ModuleCall) -> Iterator[Finding]:
    """Explain the checks that some layers of torch.nn make in Python, before any op."""
    module = trace.modules[call.module or 0]
    weights = dict(module.parameters)
    if not call.inputs or call.source != error.source:
        return
    x, clash = call.inputs[0], None
    scene = _Scene(trace, label_of(module), call.source, None)
    if "weight_ih_l0" in weights and x.shape:
        weight = weights["weight_ih_l0"]
        if x.dtype != weight.dtype and _SPEAKS_OF_DTYPES.search(error.message):
            complaint = f"has {weight.dtype} weights and got {x.dtype}"
            hint = f"Convert the data with .to(torch.{weight.dtype})."
            yield _mismatch(scene, "dtype", Mismatch(complaint, [x], hint))
        clash = wrong_rank(x, (2, 3)) or wrong_size(x, -1, (weight.shape or (0,))[-1], "features")
        if clash is None and _SPEAKS_OF_SHAPES.search(error.message):
            clash = _recurrent_state(module, call)
    elif match := re.search(r"(Batch|Instance)Norm([123])d$", module.classes[0]):
        axes = int(match[2])
        clash = wrong_rank(
            x, (axes + 1, axes + 2) if axes == 1 or match[1] == "Instance" else [axes + 2]
        )
    if clash is not None:
        yield _shape(scene, clash)


def _recurrent_state(module: ModuleInfo, call: ModuleCall) -> Clash | None:
    x, states = call.inputs[0], [value for value in call.inputs[1:] if "float" in value.dtype]
    if not states or len(x.shape) != 3:
        return None
    weights = dict(module.parameters)
    stacked = sum(name.startswith("weight_hh") for name in weights)
    state = states[0]
    clash = wrong_rank(state, [3]) or wrong_size(
        state, 0, stacked, "on its state's first axis (layers × directions)"
    )
    clash = clash or wrong_size(
        state, 2, (weights["weight_hh_l0"].shape or (0,))[-1], "features in its state"
    )
    if clash is None and all(other.shape[:2] == state.shape[:2] for other in states):
        complaint = (
            f"got a state for {state.shape[1]} samples, which does not fit the input {x.shape}"
        )
        clash = Clash(complaint, [(state, 1), (x, 0), (x, 1)])
        if state.shape[1] in x.shape[:2]:
            clash.hints = ["The batch and time axes may be swapped: check the layer's batch_first."]
    return clash
