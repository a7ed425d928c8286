"""Telling the history of a size, back to an input, a parameter or a literal."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from torchloupe.analysis.diagnosis.axes import Axis, Changed, Chosen, Combined, Kept, step_back
from torchloupe.analysis.diagnosis.finding import Writer
from torchloupe.analysis.diagnosis.subjects import layer_of, maker_text, name_of
from torchloupe.analysis.kinds import is_state
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, Trace

_MAX_CHANGES = 4
_MAX_PARTS = 4
_MAX_DEPTH = 3


@dataclass(slots=True)
class _History:
    size: int | None
    changes: list[tuple[Op, str]]  # nearest first
    start: Axis  # where the chain of changes begins
    maker: Op | None  # None for an input, a parameter or a constant
    how: Chosen | Combined | None

    @property
    def first_size(self) -> int | None:
        return self.start[0].shape[self.start[1]]


def _history(trace: Trace, axis: Axis) -> _History:
    history = _History(axis[0].shape[axis[1]], [], axis, None, None)
    while (index := history.start[0].producer) is not None and not is_state(history.start[0]):
        op = trace.ops[index]
        step = step_back(op, *history.start)
        if not isinstance(step, Kept | Changed):
            history.maker, history.how = op, step
            break
        if isinstance(step, Changed):
            history.changes.append((op, step.verb))
        history.start = step.before
    return history


def has_a_story(trace: Trace, axis: Axis) -> bool:
    history = _history(trace, axis)
    return bool(history.changes) or history.maker is not None


def tell_sizes(writer: Writer, axes: Sequence[Axis], depth: int = 0) -> None:
    """Add a sentence for each size. Neighbours with one history, as height and width, share it."""
    histories = [_history(writer.trace, axis) for axis in axes]

    def key(history: _History) -> object:
        is_alone = history.how not in (None, Chosen(), Chosen("output_size"))
        return history.changes, history.start[0].id, history.start[1] if is_alone else None

    for _, group in groupby(histories, key):
        _tell(writer, list({history.start[1]: history for history in group}.values()), depth)


def _tell(writer: Writer, group: list[_History], depth: int) -> None:
    first, trace = group[0], writer.trace
    sizes = " × ".join(str(history.size) for history in group)
    before = " × ".join(str(history.first_size) for history in group)
    for change, _ in first.changes[:_MAX_CHANGES]:
        writer.origin(change.source, change)
    if first.changes:
        earlier = "" if sizes == before else f"{before}, "
        writer.say(f"{sizes} was {earlier}{_changes_text(trace, first.changes)}")
    op, how, value = first.maker, first.how, first.start[0]
    if op is None:
        axes = " and ".join(str(history.start[1]) for history in group)
        noun = "axis" if len(group) == 1 else "axes"
        writer.say_where_made(
            f"{before} is {noun} {axes} of {name_of(value)} {shape_text(value.shape)}", value
        )
    elif isinstance(how, Combined):
        parts = [str(part.shape[axis]) for part, axis in how.parts]
        shown = (
            parts
            if len(parts) <= 2 * _MAX_PARTS
            else [*parts[:_MAX_PARTS], f"… ({len(parts)} parts)"]
        )
        writer.say_at(f"{before} = {f' {how.sign} '.join(shown)}, {how.verb}", op.source, op)
        if depth < _MAX_DEPTH:
            tell_sizes(writer, how.parts[:_MAX_PARTS], depth + 1)
    elif isinstance(how, Chosen) and how.setting is not None:
        layer = layer_of(trace, op)
        is_a_name = layer is not None and " " not in layer
        what = (
            f"{layer}'s {how.setting}" if is_a_name else f"the {how.setting} of {layer or op.name}"
        )
        writer.say(f"{before} is {what}{_place(op)}")
        writer.origin(op.source, op)
    else:
        writer.say_at(f"{before} comes from {maker_text(trace, op)}", op.source, op)


def _place(op: Op) -> str:
    return "" if op.source is None else f" ({op.source})"


def _changes_text(trace: Trace, changes: list[tuple[Op, str]]) -> str:
    texts = [f"{verb} by {maker_text(trace, op)}{_place(op)}" for op, verb in reversed(changes)]
    if len(texts) > _MAX_CHANGES:
        texts = [f"changed {len(texts) - _MAX_CHANGES + 1} times", *texts[1 - _MAX_CHANGES :]]
    return ", then ".join(texts)
