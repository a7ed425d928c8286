"""What is wrong with a run, why, and on which line. A false alarm is worse than silence."""

from torchloupe.analysis.diagnosis.broadcast import find_broadcasts
from torchloupe.analysis.diagnosis.crash import describe_crash, explain_crash
from torchloupe.analysis.diagnosis.data_flow import DataFlow
from torchloupe.analysis.diagnosis.double_softmax import find_double_softmax
from torchloupe.analysis.diagnosis.finding import Finding
from torchloupe.analysis.diagnosis.in_place import find_bad_writes
from torchloupe.analysis.diagnosis.no_gradient import find_missing_gradients, has_no_graph
from torchloupe.analysis.diagnosis.non_finite import find_non_finite
from torchloupe.analysis.diagnosis.unregistered import find_unregistered
from torchloupe.trace import Trace

__all__ = ["Finding", "diagnose"]


def diagnose(trace: Trace, trained_elsewhere: frozenset[str] = frozenset()) -> list[Finding]:
    """Return the findings, most serious first.

    `trained_elsewhere` has the parameters that got a gradient in other steps of the same run.
    """
    flow, error = DataFlow(trace), trace.error
    crash = [] if error is None else [*find_bad_writes(flow)] or explain_crash(trace, error)
    values = [*find_non_finite(flow)]
    gradients = [*find_missing_gradients(flow, trained_elsewhere)]
    strays = [*find_unregistered(flow)]
    if error is not None and not crash and error.type not in ("KeyboardInterrupt", "SystemExit"):
        failed = trace.failed_op
        if failed is not None and has_no_graph(failed) and gradients:
            crash, gradients = gradients, []
        elif not (values and "nan" in error.message.lower()):
            crash, values = [*values, describe_crash(trace, error)], []
    return [
        *crash,
        *values,
        *gradients,
        *strays,
        *find_broadcasts(flow),
        *find_double_softmax(flow),
    ]
