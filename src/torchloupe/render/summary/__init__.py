"""The layer table."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, TypedDict, Unpack

from torchloupe.analysis.costs import Cost, RunCosts, require_timing
from torchloupe.analysis.distributed import local_share, traffic_text
from torchloupe.analysis.layers.rows import (
    Row,
    RowMaker,
    counted_in,
    distinct_shapes,
    outermost_calls,
    parameters_of,
)
from torchloupe.analysis.layers.tree import LayerTree
from torchloupe.analysis.wording import (
    bytes_text,
    flops_text,
    listed,
    number_text,
    plural,
    seconds_text,
    shape_text,
)
from torchloupe.errors import LoupeError
from torchloupe.render.caveats import caveat_data, caveat_lines
from torchloupe.render.costs import flops_lines
from torchloupe.render.tables.table import Column, Line, Table, Tone
from torchloupe.render.tables.view import TableView
from torchloupe.trace import ModuleCall, Shape, Trace

LeafModule = type | str | Sequence[type | str] | None
# Without a `max_depth`, the table goes as deep as it can in this many rows.
_AUTO_ROWS = 150
_MAX_SHAPES = 3
_MAX_CALL_LINES = 4


class SummaryOptions(TypedDict, total=False):
    max_depth: int | Literal["auto"] | None
    leaf_module: LeafModule
    columns: Sequence[str] | None
    fold: bool


@dataclass(frozen=True, slots=True)
class _Options:
    max_depth: int | Literal["auto"] | None = "auto"
    leaf_module: LeafModule = None
    columns: Sequence[str] | None = None
    fold: bool = True


def _shapes_text(shapes: tuple[Shape, ...]) -> str:
    return listed([shape_text(shape) for shape in shapes], _MAX_SHAPES) if shapes else ""


def _params_text(row: Row) -> str:
    if row.params:
        return f"{row.params:,}"
    return f"({row.shared_params:,})" if row.shared_params else ""


def _if_any(text_of: Callable[[Any], str], amount: float) -> str:
    return text_of(amount) if amount else ""


def _gradient_norm_text(row: Row, norms: dict[str, float]) -> str:
    found = [norms[p.name] for p in parameters_of(row) if p.name in norms]
    if not found:
        return "none" if row.trainable_params else ""
    return number_text(math.hypot(*found))


_ROW_COLUMNS: dict[str, tuple[Column, Callable[[Row], str]]] = {
    "input": (Column("Input", "shape"), lambda row: _shapes_text(row.input_shapes)),
    "output": (Column("Output", "shape"), lambda row: _shapes_text(row.output_shapes)),
    "params": (Column("Parameters", is_number=True), _params_text),
    "trainable": (
        Column("Trainable", is_number=True),
        lambda row: f"{row.trainable_params:,}" if row.params else "",
    ),
    "calls": (Column("Calls", is_number=True), lambda row: f"{row.calls:,}" if row.calls else ""),
}
_COST_COLUMNS: dict[str, tuple[str, Callable[[Cost], str]]] = {
    "flops": ("Forward", lambda cost: flops_text(cost.flops, cost.uncounted > 0)),
    "backward_flops": ("Backward", lambda cost: flops_text(cost.backward_flops)),
    "memory": ("Allocated", lambda cost: _if_any(bytes_text, cost.allocated_bytes)),
    "saved": ("Saved", lambda cost: _if_any(bytes_text, cost.saved_bytes)),
    "time": ("Time", lambda cost: _if_any(seconds_text, cost.seconds)),
    "backward_time": ("Backward time", lambda cost: _if_any(seconds_text, cost.backward_seconds)),
}
COLUMN_NAMES = (*_ROW_COLUMNS, *_COST_COLUMNS, "grad_norm")


class Summary(TableView):
    """The module tree in the order run, with shapes and parameters."""

    def __init__(self, tree: LayerTree, costs: RunCosts, options: _Options | None = None) -> None:
        self._costs = costs
        self._tree, self._trace = tree, tree.trace
        self._options = options or _Options()
        self._row_costs: dict[int, Cost] = {}
        self._parameters = counted_in(tree.roots)
        self.total_params = sum(parameter.numel for parameter in self._parameters)
        self.trainable_params = sum(p.numel for p in self._parameters if p.requires_grad)

    def options(self, **options: Unpack[SummaryOptions]) -> "Summary":
        """Return the same table shown another way. See `Recording.summary` for the keywords."""
        known = [option.name for option in fields(_Options)]
        if unknown := [name for name in options if name not in known]:
            raise LoupeError(f"A summary has no option {unknown[0]!r}. It has: {', '.join(known)}.")
        changed = replace(self._options, **options)
        depth = changed.max_depth
        if depth not in (None, "auto") and not (isinstance(depth, int) and depth >= 0):
            raise LoupeError(
                f"max_depth is {depth!r}. Give a whole number from 0, or None for all."
            )
        _class_names(changed.leaf_module)
        _column_names(changed.columns, self._trace)
        return Summary(self._tree, self._costs, changed)

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """The rows that are shown, from top to bottom."""
        depth = self._options.max_depth
        if depth == "auto":
            depth = max((row.depth for row in self._all_rows), default=0)
            while depth > 1 and sum(row.depth <= depth for row in self._all_rows) > _AUTO_ROWS:
                # One level less must still show something of the model.
                if sum(row.depth < depth for row in self._all_rows) < 8:
                    break
                depth -= 1
        rows = tuple(row for row in self._all_rows if depth is None or row.depth <= depth)
        for row in rows:
            row.flops = self._cost_of(row).flops
        return rows

    def _cost_of(self, row: Row) -> Cost:
        if id(row) not in self._row_costs:
            total = self._row_costs[id(row)] = Cost()
            for call in outermost_calls(self._trace, row._layers):
                total.add(self._cost_of_call(call))
        return self._row_costs[id(row)]

    @cached_property
    def _cost_of_call(self) -> Callable[[ModuleCall], Cost]:
        shown = set(_column_names(self._options.columns, self._trace)) & set(_COST_COLUMNS)
        if shown <= {"flops"}:
            return self._costs.work_of
        return lambda call: self._costs.by_call[call.index]

    def _column(self, name: str) -> tuple[Column, Callable[[Row], str]]:
        if name in _COST_COLUMNS:
            title, text_of = _COST_COLUMNS[name]
            return Column(title, is_number=True), lambda row: text_of(self._cost_of(row))
        if name == "grad_norm":
            filled = (
                v for op in self._trace.ops if op.name == "AccumulateGrad" for v in op.outputs
            )
            norms = {
                v.name.removesuffix(".grad"): v.stats.norm for v in filled if v.name and v.stats
            }
            return Column("Gradient norm", is_number=True), lambda row: _gradient_norm_text(
                row, norms
            )
        return _ROW_COLUMNS[name]

    @cached_property
    def _all_rows(self) -> list[Row]:
        return RowMaker(
            self._tree, _class_names(self._options.leaf_module), self._options.fold
        ).rows

    def _table(self, most: int | None = None) -> Table:
        names = _column_names(self._options.columns, self._trace)
        chosen = [self._column(name) for name in names]
        columns = [Column("Layer"), *(column for column, _ in chosen), Column("Notes", "notice")]
        lines = []
        for row, (guide, below) in zip(self.rows, _guides(self.rows), strict=True):
            cells = [_label(row), *(text_of(row) for _, text_of in chosen), "; ".join(row.notes)]
            lines.append(Line(cells, None, guide, below))
            lines += [
                Line(["", *cells, ""], None, below, below) for cells in _later_calls(row, names)
            ]
        footer = self._footer()
        if most is not None and len(lines) > most:
            footer.insert(
                0, (f"… and {len(lines) - most:,} more lines; print() shows all.", "quiet")
            )
        table = Table(f"Summary of {self._trace.title}", columns, lines[:most], footer)
        return table.without_empty_columns()

    def _footer(self) -> list[tuple[str, Tone]]:
        total, trainable = self.total_params, self.trainable_params
        size = bytes_text(sum(parameter.nbytes for parameter in self._parameters))
        lazy = sum(parameter.shape is None for parameter in self._parameters)
        text = f"Parameters: {'at least ' if lazy else ''}{total:,} ({size})"
        if total:
            frozen = f"{trainable:,} trainable, {total - trainable:,} frozen"
            text += ", all trainable" if trainable == total else f", {frozen}"
        lines: list[tuple[str, Tone]] = [(text, "strong")]
        lines += flops_lines(self._costs) + self._rank_lines()
        if lazy:
            lines.append((f"No size yet for {plural(lazy, 'lazy parameter')}.", "notice"))
        if any(row.shared_params and not row.params for row in self.rows):
            lines.append(("A number in brackets is shared, and counted in another row.", "quiet"))
        hidden = len(self._all_rows) - len(self.rows)
        if hidden and self._options.max_depth == "auto":
            depth = max(row.depth for row in self.rows)
            text = f"{hidden:,} rows below depth {depth} are hidden. Raise max_depth to see them."
            lines.append((text, "quiet"))
        if not self._trace.ran:
            lines.append(("The model was not run. Give it inputs to see shapes.", "quiet"))
        return lines + caveat_lines(self._trace)

    def _rank_lines(self) -> list[tuple[str, Tone]]:
        trace = self._trace
        if trace.rank is None:
            return []
        shares = list(map(local_share, self._parameters))
        count, size = (sum(share[part] for share in shares) for part in (0, 1))
        held = f"{plural(count, 'parameter')} ({bytes_text(size)})"
        lines: list[tuple[str, Tone]] = [
            (f"Rank {trace.rank} of {trace.world_size} holds {held}", "strong")
        ]
        if traffic := traffic_text(trace):
            lines.append((f"Collectives: {traffic}", "strong"))
        if any(v.sharding for op in trace.ops if op.call is not None for v in op.outputs):
            values = ", and the values of this rank's part" if trace.has_numerics else ""
            lines.append((f"An op on DTensors counts the FLOPs of all its ranks{values}.", "quiet"))
        return lines

    def _data(self) -> dict[str, Any]:
        return {
            "model": self._trace.title,
            "total_params": self.total_params,
            "trainable_params": self.trainable_params,
            "uncounted": list(self._costs.work.uncounted_names(self._trace)),
            **caveat_data(self._trace),
            "rows": [_row_data(row) for row in self.rows],
        }

    def _flat_rows(self) -> Iterable[Iterable[Any]]:
        header = list(_row_data(Row("", "", "", 0)))
        yield header
        for row in self.rows:
            notes = row.notes + (tuple(self._trace.notes) if row is self.rows[0] else ())
            data = _row_data(row) | {"notes": "; ".join(notes)}
            for key in ("input_shapes", "output_shapes"):
                data[key] = ", ".join(map(shape_text, data[key]))
            yield data.values()


def _row_data(row: Row) -> dict[str, Any]:
    return {f.name: getattr(row, f.name) for f in fields(row) if not f.name.startswith("_")}


def _label(row: Row) -> str:
    text = (
        f"{row.label} ({row.class_name})"
        if row.label not in ("", row.class_name)
        else row.class_name
    )
    return f"{text} ×{row.repeat}" if row.repeat > 1 else text


def _later_calls(row: Row, names: Sequence[str]) -> list[list[str]]:
    """Return a line for each further pair of shapes that a module was called with."""
    if row.calls < 2 or not {"input", "output"} & set(names):
        return []
    later = distinct_shapes(row._layers[0].calls)[1:]
    texts = [
        (_shapes_text(inputs), _shapes_text(outputs)) for inputs, outputs in later[:_MAX_CALL_LINES]
    ]
    if len(later) > _MAX_CALL_LINES:
        texts[-1] = (f"… {len(later) - _MAX_CALL_LINES + 1:,} more",) * 2
    return [[{"input": i, "output": o}.get(name, "") for name in names] for i, o in texts]


def _guides(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Return the tree lines before each row, and before its further lines."""
    guides = []
    continues: list[bool] = []  # by depth: whether a later sibling follows
    for row in reversed(rows):
        continues = (continues + [False] * (row.depth + 1))[: row.depth + 1]
        above = "".join("│  " if more else "   " for more in continues[1:-1])
        if row.depth:
            guides.append(
                (above + "├─ ", above + "│  ") if continues[-1] else (above + "└─ ", above + "   ")
            )
        else:
            guides.append(("", ""))
        continues[-1] = True
    return guides[::-1]


def _class_names(leaf_module: LeafModule) -> frozenset[str]:
    items = leaf_module if isinstance(leaf_module, list | tuple | set) else [leaf_module]
    names = set()
    for item in items:
        if isinstance(item, type):
            names.add(f"{item.__module__}.{item.__qualname__}")
        elif isinstance(item, str):
            names.add(item)
        elif item is not None:
            raise LoupeError(
                f"leaf_module has a {type(item).__name__} object. Give a class or its name, "
                "or a list of those."
            )
    return frozenset(names)


def _column_names(columns: Sequence[str] | None, trace: Trace) -> Sequence[str]:
    has_norms = trace.has_numerics and bool(trace.backwards)
    if columns is None:
        extra = ["time", "backward_time"] * trace.has_timing + ["grad_norm"] * has_norms
        return ["input", "output", "params", "flops", *extra]
    names = [columns] if isinstance(columns, str) else list(columns)
    if unknown := [name for name in names if name not in COLUMN_NAMES]:
        raise LoupeError(
            f"A summary has no column {unknown[0]!r}. It has: {', '.join(COLUMN_NAMES)}."
        )
    if {"time", "backward_time"} & set(names):
        require_timing(trace)
    if "grad_norm" in names and not has_norms:
        raise LoupeError(
            "This run has no gradient norms. Run backward inside watch(numerics=True)."
        )
    return names
