"""A finding, and the writing of one."""

from dataclasses import dataclass, field

from torchloupe.analysis.code import read_code
from torchloupe.analysis.kinds import is_state
from torchloupe.analysis.wording import printable
from torchloupe.trace import Op, Source, TensorInfo, Trace


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong with a run."""

    kind: str
    message: str  # a headline, then indented lines with the code and the reasons
    source: Source | None
    origins: tuple[Source, ...] = ()  # where the bad size, dtype or value came from, nearest first
    ops: tuple[int, ...] = ()  # indices of the op at `source`, and then of those at the origins

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


@dataclass(slots=True)
class Writer:
    """Collects a finding's lines, and the origins that they name."""

    trace: Trace
    kind: str
    headline: str
    source: Source | None
    op: Op | None = None
    _lines: list[str] = field(default_factory=list)
    _origins: list[Source] = field(default_factory=list)
    _ops: list[int] = field(default_factory=list)
    _told: set[str] = field(default_factory=set)
    _quoted: set[Source] = field(default_factory=set)
    _first_seen: Source | None = None  # an origin only where there is no better

    def __post_init__(self) -> None:
        self._ops += [] if self.op is None else [self.op.index]
        self.quote(self.source)

    def say(self, text: str) -> None:
        if text not in self._lines:
            self._lines.append(text)

    def quote(self, source: Source | None) -> None:
        if source is not None:
            self._quoted.add(source)
            self._lines.append(f"{source}   {read_code(self.trace).get(source, '')}".rstrip())

    def origin(self, source: Source | None, op: Op | None = None) -> None:
        self._origins += [] if source is None else [source]
        self._ops += [] if op is None else [op.index]

    def say_at(self, text: str, source: Source | None, op: Op | None = None) -> None:
        """Say something that happened on a line, show that line, and count it as an origin."""
        self._show(text, source)
        self.origin(source, op)

    def say_where_made(self, text: str, value: TensorInfo) -> None:
        """End a sentence with where a tensor that no recorded op made came from."""
        sighting = self.trace.sightings.get(value.id)
        read_code(self.trace)
        if sighting is None or is_state(value):
            self.say(text)
        elif sighting.made_at is not None:
            self.say_at(f"{text}, made", sighting.made_at)
        else:
            self._show(f"{text}, first seen", sighting.source)
            self._first_seen = self._first_seen or sighting.source

    def _show(self, text: str, source: Source | None) -> None:
        joint = " " if text.endswith(("made", "seen", "ed")) else ", "
        if source is None:
            self.say(text)
        elif text not in self._told:
            if source == self.source:
                self.say(f"{text}{joint}on this line")
            elif source in self._quoted:
                self.say(f"{text}{joint}at {source}")
            else:
                self.say(f"{text}{joint}at")
                self.quote(source)
        self._told.add(text)

    def done(self) -> Finding:
        message = "\n  ".join(map(printable, [self.headline, *self._lines]))
        origins = self._origins or ([self._first_seen] if self._first_seen else [])
        unique = tuple(dict.fromkeys(origins)), tuple(dict.fromkeys(self._ops))
        return Finding(self.kind, message, self.source, *unique)
