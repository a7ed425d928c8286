"""The few steps of a long run that are worth keeping, and what to say about them."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass

from torchloupe.analysis.diagnosis import Finding, diagnose
from torchloupe.analysis.diagnosis.no_gradient import trained_parameters
from torchloupe.analysis.wording import plural
from torchloupe.render.diagnosis import finding_lines, unchecked_lines
from torchloupe.render.tables import terminal
from torchloupe.render.tables.table import Paragraph, Table
from torchloupe.trace import Trace

Identities = Mapping[str, Hashable]  # of parameters, by their names in one step


@dataclass(frozen=True, slots=True)
class KeptStep:
    number: int
    trace: Trace
    identities: Identities


class KeptSteps:
    """The first step, the first with each kind of finding, and the latest."""

    def __init__(self, has_numerics: bool) -> None:
        self.count = 0
        self.first: KeptStep | None = None
        self.latest: KeptStep | None = None
        self.by_kind: dict[str, KeptStep] = {}
        self._has_numerics = has_numerics
        self._has_backward = False
        # A parameter that learns in any step is healthy in those that pass it by.
        self._trained: set[Hashable] = set()
        self._notes: dict[str, None] = {}
        self._is_reported = False

    @property
    def has_findings(self) -> bool:
        return any(self._findings())

    def add(self, build: Callable[[], tuple[Identities, Trace]]) -> None:
        try:
            self._add(*build())
        except Exception as error:  # a fault of ours must not end the user's run
            note = f"A step could not be analysed: {type(error).__name__}: {error}"
            self._notes[note[:200]] = None

    def _add(self, identities: Identities, trace: Trace) -> None:
        # What follows the last optimizer step, such as saving the model, is no step of its own.
        is_a_step = bool(trace.calls or trace.backwards or trace.error) or not self.count
        self.count += is_a_step
        step = KeptStep(self.count, trace, identities)
        self.first = self.first or step
        self.latest = step if is_a_step else self.latest
        self._has_backward |= bool(trace.backwards)
        self._notes |= dict.fromkeys(trace.notes if len(self._notes) < 10 else ())
        trained = {identities[name] for name in trained_parameters(trace) if name in identities}
        if not trained <= self._trained:
            self._trained |= trained
            earlier = self.by_kind.get("no-gradient")
            if earlier and all(f.kind != "no-gradient" for f in self._diagnose(earlier)):
                del self.by_kind["no-gradient"]
        for finding in self._diagnose(step):
            self.by_kind.setdefault(finding.kind, step)

    def _diagnose(self, step: KeptStep) -> list[Finding]:
        trained = (name for name, identity in step.identities.items() if identity in self._trained)
        return diagnose(step.trace, frozenset(trained))

    def _findings(self) -> Iterator[tuple[int, list[Finding]]]:
        """Yield the findings of each kept step that no earlier step had, the crash last."""
        steps = [*self.by_kind.values(), *([self.latest] if self.latest else [])]
        seen = set()
        distinct = {id(step): step for step in steps}.values()
        for step in sorted(distinct, key=lambda step: step.number):
            fresh = []
            for finding in self._diagnose(step):
                # After the first NaN, all later ones are its children.
                place = None if finding.kind == "non-finite" else finding.source or finding.message
                key = finding.kind, place
                if key not in seen:
                    seen.add(key)
                    fresh.append(finding)
            if fresh:
                yield step.number, fresh

    def report(self) -> None:
        if self._is_reported:
            return
        self._is_reported = True
        found = list(self._findings())
        total = sum(len(findings) for _, findings in found)
        verdict = plural(total, "finding") if total else "no findings"
        lines: list[Paragraph] = [("", "plain")]
        if self.first is None or not (self.first.trace.ops or total):
            lines.append(("torchloupe: no torch op ran in the script's main thread.", "notice"))
        else:
            lines.append((f"torchloupe: {verdict} in {plural(self.count, 'step')}.", "strong"))
        for number, findings in found:
            lines += [("", "plain"), (f"Step {number:,}:", "strong"), *finding_lines(findings)]
        if not total and self.first is not None and self.first.trace.ops:
            lines += unchecked_lines(
                has_numerics=self._has_numerics, has_backward=self._has_backward, how="--numerics"
            )
        lines += [(note, "notice") for note in self._notes]
        sys.stdout.flush()
        color = terminal.wants_color() and sys.stderr.isatty()
        text = terminal.table_text(Table("", [], [], lines), None, color)
        print(text, file=sys.stderr, flush=True)
