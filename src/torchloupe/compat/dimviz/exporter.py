"""Writing and comparing dimviz's rows."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from torchloupe.analysis.wording import printable
from torchloupe.errors import LoupeError
from torchloupe.files import PathLike, write_file
from torchloupe.render.tables.markup import csv_text

__all__ = ["compare_logs", "export_log"]

Rows = Sequence[Sequence[Any]]
_KEYS = ("step", "operation", "input_shape", "output_shape", "memory_in", "memory_out")
_TITLES = ("Step", "Operation", "Input Shape", "Output Shape", "Mem In", "Mem Out")
_FORMATS = {".json": "json", ".csv": "csv", ".txt": "txt", ".log": "txt"}


class _UnknownFormat(LoupeError, ValueError):
    """Also a ValueError, which is what programs written for dimviz catch."""


def column_titles(with_memory: bool) -> tuple[str, ...]:
    return _TITLES if with_memory else _TITLES[:4]


def export_log(
    log_data: Rows,
    filepath: PathLike,
    format: str = "auto",
    include_metadata: bool = True,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Write rows as "json", "csv" or "txt". By default the file's extension tells which."""
    chosen = _FORMATS.get(Path(filepath).suffix.lower()) if format == "auto" else format
    if chosen not in _FORMATS.values():
        asked = f"the name {Path(filepath).name!r}" if format == "auto" else f"format={format!r}"
        raise _UnknownFormat(
            f"Cannot tell the format from {asked}. End the name with one of {', '.join(_FORMATS)}, "
            "or give format='json', 'csv' or 'txt'."
        )
    about: dict[str, Any] = {}
    if include_metadata:
        about = dict(metadata or {})
        about.setdefault("timestamp", datetime.now().isoformat())
        about.setdefault("total_operations", len(log_data))
    titles = column_titles(bool(log_data) and len(log_data[0]) > 4)
    if chosen == "json":
        data: dict[str, Any] = {"log": [dict(zip(_KEYS, row, strict=False)) for row in log_data]}
        content = json.dumps(data | ({"metadata": about} if about else {}), indent=2, default=str)
    elif chosen == "csv":
        content = csv_text([_KEYS[: len(titles)], *log_data])
    else:
        content = _as_text([titles, *log_data], about)
    write_file(filepath, content)
    print(f"Wrote {printable(str(filepath))}")


def _as_text(rows: Rows, about: dict[str, Any]) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    header, *body = [" | ".join(map(str.ljust, row, widths)) for row in cells]
    lines = [header, "-" * len(header), *body]
    if about:
        facts = [printable(f"{key}: {value}") for key, value in about.items()]
        lines = ["DimViz Log Export", "=" * 80, *facts, "=" * 80, "", *lines]
    return "\n".join(lines) + "\n"


def compare_logs(
    log1: Rows, log2: Rows, name1: str = "Run 1", name2: str = "Run 2"
) -> dict[str, Any]:
    """Compare two logs step by step: first each op's name, and then its output shape."""
    differences = []
    for step, (first, second) in enumerate(zip(log1, log2, strict=False), 1):
        if first[1] != second[1]:
            differences.append(
                {"step": step, "type": "operation", name1: first[1], name2: second[1]}
            )
        elif first[3] != second[3]:
            shapes = {f"{name1}_shape": first[3], f"{name2}_shape": second[3]}
            differences.append({"step": step, "type": "shape", "operation": first[1], **shapes})
    longer_by = len(log2) - len(log1)
    result = {"name1": name1, "name2": name2, "length_diff": longer_by, "differences": differences}
    if longer_by:
        result["extra_ops"] = {"in": name2 if longer_by > 0 else name1, "count": abs(longer_by)}
    return result
