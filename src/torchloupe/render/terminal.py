"""Tables as text that fits a terminal. Laid out here because rich takes minutes on a long log."""

import os
import re
import shutil
import sys
from collections import Counter
from functools import lru_cache
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.style import Style

from torchloupe.analysis.wording import printable
from torchloupe.render.table import Line, Table, Tone

_STYLES: dict[Tone, Style] = {
    "plain": Style.null(),
    "strong": Style(bold=True),
    "quiet": Style(dim=True),
    "shape": Style(color="cyan"),
    "code": Style(color="cyan"),
    "notice": Style(color="yellow"),
    "error": Style(color="red", bold=True),
}
_GAP = "  "
_NARROWEST = 8
_SAMPLE = 400
# Where to break a cell, from the best place to the worst: between items, words, parts of a name.
_BREAKS = (r"(?<=[,;]) (?![^()]*\))", r" (?![^()]*\))", r" |(?<=[._])")
_ASCII = str.maketrans(dict(zip("├└│─×…→−·≥µ", "|`|-x~>-->u", strict=True)))


def stdout_is_terminal() -> bool:
    try:
        return bool(sys.stdout.isatty())
    except (AttributeError, ValueError):
        return False


def wants_colour() -> bool:
    return (
        stdout_is_terminal() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def available_width() -> int | None:
    """Return the terminal's width, or None when the text goes to a file or a pipe."""
    if stdout_is_terminal() or os.environ.get("COLUMNS", "").isdigit():
        return shutil.get_terminal_size().columns
    return None


def for_stdout(text: str) -> str:
    """Return text that `print` can encode, on a console that lacks Unicode too."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().replace("-", "").startswith("utf"):
        return text
    return text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)


def paint(text: str, tone: Tone, colour: bool) -> str:
    return _STYLES[tone].render(text) if colour and text.strip() else text


def table_text(table: Table, width: int | None = None, colour: bool = False) -> str:
    lines = [
        Line(list(map(printable, x.cells)), x.tone, x.guide, x.guide_below) for x in table.lines
    ]
    header = Line([column.title for column in table.columns], "strong")
    widths = _fit(table, [header, *lines], width) if lines else None
    if not lines:
        output = []
    elif widths is None:
        output = [text for line in lines for text in _stacked(table, line, width or 0, colour)]
    else:
        rule = paint("─" * (sum(widths) + len(_GAP) * (len(widths) - 1)), "quiet", colour)
        output = [*_draw(table, header, widths, colour), rule]
        output += [text for line in lines for text in _draw(table, line, widths, colour)]
        output += [rule] if table.footer else []
    for text, tone in table.footer:
        output += [paint(part, tone, colour) for part in wrap_paragraph(printable(text), width)]
    return "\n".join(output)


def wrap_paragraph(text: str, width: int | None) -> list[str]:
    """Wrap at spaces, and keep the text's indentation on each line."""
    if width is None or _width(text) <= width:
        return [text]
    indent = text[: min(len(text) - len(text.lstrip(" ")), width // 2)]
    return [indent + part for part in _wrap(text.strip(), width - len(indent), 1)]


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _fit(table: Table, lines: list[Line], width: int | None) -> list[int] | None:
    """Return each column's width, or None if even the narrowest table is too wide."""
    # Each different cell with the room that its tree lines take, and how often it occurs.
    cells = [
        Counter((line.cells[n], 0 if n else len(line.guide)) for line in lines)
        for n in range(len(table.columns))
    ]
    widths = [max(_width(text) + guide for text, guide in column) for column in cells]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - (width or sys.maxsize)
    if excess <= 0:
        return widths
    least = [
        full if column.is_number else min(full, _NARROWEST + max(guide for _, guide in found))
        for full, column, found in zip(widths, table.columns, cells, strict=True)
    ]
    if excess > sum(widths) - sum(least):
        return None
    # For each number of characters saved, the least ugly widths of the columns so far.
    best: dict[int, tuple[int, list[int]]] = {0: (0, [])}
    for full, narrowest, found in zip(widths, least, cells, strict=True):
        sample = found.most_common(_SAMPLE)
        savings = range(min(full - narrowest, excess) + 1)
        if len(savings) > (width or 0):  # a column wider than the terminal must give that up
            savings = savings[len(savings) - (width or 0) - 1 :]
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
        if _width(text) + guide > width:
            longest = max(map(_width, re.split(_BREAKS[1], text)))
            total += count * (len(_wrap(text, width - guide)) - 1 + 3 * (longest + guide > width))
    return total


def _draw(table: Table, line: Line, widths: list[int], colour: bool) -> list[str]:
    room = [widths[0] - len(line.guide), *widths[1:]]
    wrapped = [_wrap(cell, width) for cell, width in zip(line.cells, room, strict=True)]
    output = []
    for number, parts in enumerate(zip_longest(*wrapped, fillvalue="")):
        cells = []
        for part, width, column in zip(parts, room, table.columns, strict=True):
            padding = " " * (width - _width(part))
            painted = paint(part, line.tone or column.tone, colour)
            cells.append(padding + painted if column.is_number else painted + padding)
        guide = paint(line.guide_below if number else line.guide, "quiet", colour)
        output.append((guide + _GAP.join(cells)).rstrip())
    return output


def _stacked(table: Table, line: Line, width: int, colour: bool) -> list[str]:
    """Draw a row as a list of its cells, for a terminal too narrow for columns."""
    indent = " " * (len(line.guide) // 3)
    output = []
    for number, (cell, column) in enumerate(zip(line.cells, table.columns, strict=True)):
        if cell:
            text = f"{indent}  {column.title}: {cell}" if number else indent + cell
            output += [
                paint(part, line.tone or column.tone, colour)
                for part in wrap_paragraph(text, width)
            ]
    return output


@lru_cache(maxsize=4096)
def _wrap(text: str, width: int, level: int = 0) -> tuple[str, ...]:
    if _width(text) <= width:
        return (text,)
    if level == len(_BREAKS):
        return tuple(chop_cells(text, max(width, 2)))
    lines: list[str] = []
    position = 0
    for stop in [match.end() for match in re.finditer(_BREAKS[level], text)] + [len(text)]:
        piece, position = text[position:stop], stop
        if lines and _width((lines[-1] + piece).rstrip()) <= width:
            lines[-1] += piece
        elif piece:
            lines += _wrap(piece.rstrip(), width, level + 1)
            lines[-1] += piece[len(piece.rstrip()) :]
    return tuple(line.rstrip() for line in lines)
