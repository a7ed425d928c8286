"""The closing lines that every view of a run must carry."""

from torchloupe.analysis.failure import failure_lines
from torchloupe.render.tables.table import Paragraph
from torchloupe.trace import Trace

_MAX_MESSAGE_LINES = 6


def caveat_lines(trace: Trace) -> list[Paragraph]:
    """Return the recording's notes and then, if the run failed, the error and where it arose."""
    lines: list[Paragraph] = [(note, "notice") for note in trace.notes]
    if trace.error is not None:
        message = str(trace.error).strip().splitlines()
        if len(message) > _MAX_MESSAGE_LINES:
            message = [*message[: _MAX_MESSAGE_LINES - 2], "…", message[-1]]
        lines += [(text, "error") for text in (*message, *failure_lines(trace))]
    return lines


def caveat_data(trace: Trace) -> dict[str, object]:
    error = None if trace.error is None else str(trace.error)
    return {"error": error, "truncated": trace.truncated, "notes": list(trace.notes)}
