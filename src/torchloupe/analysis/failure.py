"""The plain facts about the exception that ended a run."""

from torchloupe.analysis.wording import listed, module_text, printable, tensor_text
from torchloupe.trace import Trace


def failure_lines(trace: Trace) -> list[str]:
    """Return where the run stopped, and the inputs of the op that raised."""
    error = trace.error
    if error is None:
        return []
    line = f" at {error.source}" if error.source is not None else ""
    if error.op is None:
        module = None if error.call is None else trace.calls[error.call].module
        name = "" if module is None else trace.modules[module].name or trace.title
        where = f" in {name}" if name else ""
        op = "after the recording's limit" if trace.truncated else "outside any op"
        return [printable(f"The run stopped{where}{line}, {op}.")]
    failed = trace.ops[error.op]
    name = module_text(trace, failed)
    lines = [f"{failed.name} failed{f' in {name}' if name else ''}{line}"]
    if failed.operands:
        lines.append(
            f"  inputs: {listed([tensor_text(v, full=True) for v in failed.operands], 12)}"
        )
    return [printable(text) for text in lines]
