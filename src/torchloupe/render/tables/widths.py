"""Making a table fit a width: first by writing it more tightly, and only then by wrapping."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from rich.cells import cell_len, chop_cells

from torchloupe.analysis.wording import SHAPE_PATTERN
from torchloupe.render.tables.table import Column, Line, Table

GAP = "  "
_NARROWEST = 8
_SAMPLE = 400
# Where to break a cell, from the best place to the worst: between items, words, parts of a name.
_BREAKS = (r"(?<=[,;]) (?![^()]*\))", r" (?![^()]*\))", r" |(?<=[._,])")
BETWEEN_WORDS = 1


def width_of(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def fit(table: Table, width: int | None) -> tuple[Table, list[int] | None]:
    """Return the table to draw and its columns' widths, or None if columns cannot fit at all."""
    cells = _distinct_cells(table)
    for tighten in _TIGHTENINGS:
        if width is None or _excess(_full_widths(cells), width) <= 0:
            return table, _full_widths(cells)
        table = tighten(table)
        cells = _distinct_cells(table)
    return table, _wrapped_widths(table.columns, cells, width or 0)


def _map_cells(
    table: Table, wanted: Callable[[Column], bool], change: Callable[[str], str]
) -> Table:
    chosen = [wanted(column) for column in table.columns]
    lines = [
        replace(
            line, cells=[change(c) if on else c for c, on in zip(line.cells, chosen, strict=True)]
        )
        for line in table.lines
    ]
    return replace(table, lines=lines)


def _notes_below(table: Table) -> Table:
    """Give the few rows that have a note a line for it, instead of giving all a column."""
    if table.columns[-1].tone != "notice":
        return table
    lines = [replace(line, cells=line.cells[:-1], note=line.cells[-1]) for line in table.lines]
    return replace(table, columns=table.columns[:-1], lines=lines)


def _tight_shapes(table: Table) -> Table:
    def tight(text: str) -> str:
        return SHAPE_PATTERN.sub(lambda shape: shape[0].replace(" ", ""), text)

    return _map_cells(table, lambda column: column.tone == "shape", lru_cache(None)(tight))


def _units_in_titles(table: Table) -> Table:
    titles = {"Forward": "FLOPs", "Backward": "Back FLOPs"}
    table = _map_cells(
        table, lambda c: c.title in titles, lambda t: t.removesuffix("FLOPs").rstrip()
    )
    return replace(
        table, columns=[replace(c, title=titles.get(c.title, c.title)) for c in table.columns]
    )


def _narrow_guides(table: Table) -> Table:
    def narrow(guide: str) -> str:
        return "".join(guide[n] + " " for n in range(0, len(guide), 3))

    lines = [
        replace(x, guide=narrow(x.guide), guide_below=narrow(x.guide_below)) for x in table.lines
    ]
    return replace(table, lines=lines)


_TIGHTENINGS = (_notes_below, _tight_shapes, _units_in_titles, _narrow_guides)
# Each different cell of a column with the room that its tree lines take, and how often it occurs.
_Cells = Counter[tuple[str, int]]


def _distinct_cells(table: Table) -> list[_Cells]:
    lines = [Line([column.title for column in table.columns]), *table.lines]
    return [
        Counter((line.cells[n], 0 if n else len(line.guide)) for line in lines)
        for n in range(len(table.columns))
    ]


def _full_widths(cells: list[_Cells]) -> list[int]:
    return [max(width_of(text) + guide for text, guide in column) for column in cells]


def _excess(widths: list[int], width: int) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1) - width


def _wrapped_widths(columns: list[Column], cells: list[_Cells], width: int) -> list[int] | None:
    widths = _full_widths(cells)
    excess = max(_excess(widths, width), 0)
    least = [
        full if column.is_number else min(full, _NARROWEST + max(guide for _, guide in found))
        for full, column, found in zip(widths, columns, cells, strict=True)
    ]
    if excess > sum(widths) - sum(least):
        return None
    # For each number of characters saved, the least ugly widths of the columns so far.
    best: dict[int, tuple[int, list[int]]] = {0: (0, [])}
    for full, narrowest, found in zip(widths, least, cells, strict=True):
        sample = found.most_common(_SAMPLE)
        # A column that is wider than the terminal must give up at least the difference.
        savings = range(min(full - narrowest, excess) + 1)[-width - 1 :]
        costs = {saving: _ugliness(sample, full - saving) for saving in savings}
        extended: dict[int, tuple[int, list[int]]] = {}
        for saved, (cost, chosen) in best.items():
            for saving, more in costs.items():
                total = min(saved + saving, excess)
                if total not in extended or cost + more < extended[total][0]:
                    extended[total] = cost + more, [*chosen, full - saving]
        best = extended
    return best[excess][1]


def _ugliness(cells: list[tuple[tuple[str, int], int]], width: int) -> int:
    """Count the further lines that wrapping takes, and more for each word or shape that it cuts."""
    total = 0
    for (text, guide), count in cells:
        if width_of(text) + guide > width:
            longest = max(map(width_of, re.split(_BREAKS[BETWEEN_WORDS], text)))
            total += count * (len(wrap(text, width - guide)) - 1 + 3 * (longest + guide > width))
    return total


@lru_cache(maxsize=4096)
def wrap(text: str, width: int, level: int = 0) -> tuple[str, ...]:
    if width_of(text) <= width:
        return (text,)
    if level == len(_BREAKS):
        return tuple(chop_cells(text, max(width, 2)))
    lines: list[str] = []
    position = 0
    for stop in [match.end() for match in re.finditer(_BREAKS[level], text)] + [len(text)]:
        piece, position = text[position:stop], stop
        if lines and width_of((lines[-1] + piece).rstrip()) <= width:
            lines[-1] += piece
        elif piece:
            lines += wrap(piece.rstrip(), width, level + 1)
            lines[-1] += piece[len(piece.rstrip()) :]
    return tuple(line.rstrip() for line in lines)
