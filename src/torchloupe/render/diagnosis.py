"""The findings of a run, as a sequence that prints well."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, overload

from torchloupe.analysis.diagnosis import Finding
from torchloupe.render.caveats import caveat_data
from torchloupe.render.tables.table import Paragraph, Table
from torchloupe.render.tables.view import TableView
from torchloupe.trace import Trace

_CODE_LINE = re.compile(r"  \S.*:\d+(   |$)")


def finding_lines(findings: Iterable[Finding]) -> list[Paragraph]:
    lines: list[Paragraph] = []
    for finding in findings:
        headline, *rest = str(finding).split("\n")
        lines += [("", "plain")] if lines else []
        lines.append((headline, "error"))
        lines += [(text, "code" if _CODE_LINE.match(text) else "plain") for text in rest]
    return lines


def unchecked_lines(*, has_numerics: bool, has_backward: bool, how: str) -> list[Paragraph]:
    """Say what was not looked for, so that silence does not pass for a clean bill of health."""
    texts = [] if has_backward else ["Gradients were not checked, since no backward ran."]
    texts += [] if has_numerics else [f"NaNs were not looked for; {how} does that."]
    return [(" ".join(texts), "quiet")] if texts else []


class Diagnosis(TableView, Sequence[Finding]):
    """What is wrong with a run, most serious first. It is false if nothing was found."""

    def __init__(self, trace: Trace, findings: Iterable[Finding]) -> None:
        self._trace, self._findings = trace, tuple(findings)

    @overload
    def __getitem__(self, index: int) -> Finding: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Finding]: ...

    def __getitem__(self, index: int | slice) -> Finding | Sequence[Finding]:
        return self._findings[index]

    def __len__(self) -> int:
        return len(self._findings)

    def _table(self, most: int | None = None) -> Table:
        trace = self._trace
        lines = finding_lines(self._findings)
        if not lines:
            lines = [("No findings.", "strong")]
            lines += unchecked_lines(
                has_numerics=trace.has_numerics,
                has_backward=bool(trace.backwards),
                how="watch(numerics=True)",
            )
        lines += [(note, "notice") for note in trace.notes]
        return Table(f"Diagnosis of {trace.title}", [], [], lines)

    def _data(self) -> dict[str, Any]:
        findings = [asdict(finding) for finding in self._findings]
        return {"model": self._trace.title, **caveat_data(self._trace), "findings": findings}

    def _flat_rows(self) -> Iterable[Iterable[Any]]:
        yield ["kind", "file", "line", "message", "origins"]
        for finding in self._findings:
            place = (finding.source.file, finding.source.line) if finding.source else (None, None)
            message = " | ".join(line.strip() for line in finding.message.split("\n"))
            yield [finding.kind, *place, message, " ".join(map(str, finding.origins))]
