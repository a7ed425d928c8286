"""What an export reports: the file, and how closely it follows the model."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from torchloupe.analysis.wording import bytes_text, plural
from torchloupe.render.tables.table import Column, Line, Paragraph, Table
from torchloupe.render.tables.view import TableView


@dataclass(frozen=True, slots=True)
class Check:
    """The file against the model, on one input."""

    input: str
    largest_output: float
    difference: float  # the largest, over the output's elements

    @property
    def error(self) -> float:
        if self.difference == 0:
            return 0.0
        return self.difference / self.largest_output if self.largest_output else float("inf")


class Export(TableView):
    """A written `.net` file. `save` writes this report, not the network.

    Attributes:
        path: The file.
        nbytes: Its size.
        error: The largest difference from the model that was measured, as a share of the
            largest output value.
        notes: What a user of the file must know.
    """

    def __init__(
        self, path: str, nbytes: int, functions: int, checks: list[Check], notes: list[str]
    ) -> None:
        self.path, self.nbytes, self.notes = path, nbytes, tuple(notes)
        self.error = max(check.error for check in checks)
        self._functions, self._checks = functions, checks

    def _table(self, most: int | None = None) -> Table:
        titles = ("Largest output", "Largest difference", "Relative error")
        columns = [Column("Checked on"), *(Column(title, is_number=True) for title in titles)]
        lines = [
            Line([c.input, f"{c.largest_output:.3g}", f"{c.difference:.1e}", f"{c.error:.1e}"])
            for c in self._checks
        ]
        size = f"{plural(self._functions, 'function')}, {bytes_text(self.nbytes)}"
        footer: list[Paragraph] = [(f"Wrote {self.path}: {size}", "strong")]
        footer += [(note, "notice") for note in self.notes]
        return Table(self.path, columns, lines, footer)

    def _data(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "nbytes": self.nbytes,
            "functions": self._functions,
            "error": self.error,
            "checks": [asdict(check) | {"error": check.error} for check in self._checks],
            "notes": list(self.notes),
        }

    def _flat_rows(self) -> Iterable[Iterable[Any]]:
        yield "input", "largest_output", "difference", "error"
        for check in self._checks:
            yield check.input, check.largest_output, check.difference, check.error
