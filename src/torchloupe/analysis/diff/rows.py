"""One row of a comparison: two matched ops, or an op that only one run has."""

from dataclasses import dataclass
from typing import Literal

from torchloupe.analysis.diff.changes import Change
from torchloupe.trace import Op


@dataclass(slots=True)
class DiffRow:
    a: Op | None
    b: Op | None
    changes: tuple[Change, ...] = ()

    @property
    def status(self) -> Literal["added", "removed", "changed", "equal"]:
        if self.a is None or self.b is None:
            return "added" if self.a is None else "removed"
        return "changed" if self.changes else "equal"
