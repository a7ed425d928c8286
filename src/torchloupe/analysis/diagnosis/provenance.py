"""Where a tensor got its dtype, its device or its values."""

from collections.abc import Callable

from torchloupe.analysis.diagnosis.finding import Writer
from torchloupe.analysis.diagnosis.subjects import maker_text, name_of
from torchloupe.analysis.kinds import CASTS, JOINS, KEEP_VALUES, is_float, is_state, words
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, Symbol, TensorInfo

_MAX_BRANCHES = 3
# These hand on their inputs' values, and may add a number of their own.
_FILLS = words("pad pad_sequence masked_fill masked_fill_ where setitem")


def tell_property(writer: Writer, value: TensorInfo, field: str) -> None:
    """Say where a tensor's "dtype" or "device" was set."""
    trace, wanted = writer.trace, getattr(value, field)
    label = f"{wanted} {shape_text(value.shape)}"
    while value.producer is not None and not is_state(value):
        op = trace.ops[value.producer]
        alike = [operand for operand in op.inputs if getattr(operand, field) == wanted]
        if op.name in CASTS:  # `x.to(y)` sets it, even though y has it too
            alike = [operand for operand in alike if operand is op.operands[0]]
        elif field == "dtype" and not is_float(value) and op.name in KEEP_VALUES:
            alike = alike[:1]
        if not alike:
            how = maker_text(trace, op)
            is_default = not op.operands and not _names_it(op, field)
            how += f", as its default {field}" if is_default else ""
            writer.say_at(f"{label} comes from {how}", op.source, op)
            return
        value = min(alike, key=is_state)
    writer.say_where_made(f"{label} comes from {name_of(value)}", value)


def _names_it(op: Op, field: str) -> bool:
    return op.kwargs.get(field) is not None or any(isinstance(a, Symbol) for a in op.args)


def tell_values(
    writer: Writer, label: str, value: TensorInfo, is_bad: Callable[[float], bool] | None = None
) -> None:
    """Say where a tensor's values were made. With `is_bad`, follow only such values."""
    pending, told = [value], 0
    seen = {value.id}
    while pending and told < _MAX_BRANCHES:
        value = pending.pop(0)
        op = None if value.producer is None or is_state(value) else writer.trace.ops[value.producer]
        earlier = [] if op is None else _passed_on(op, is_bad)
        pending += [found for found in earlier if found.id not in seen]
        seen.update(found.id for found in earlier)
        if op is None:
            writer.say_where_made(f"{label} comes from {name_of(value)}", value)
        elif not earlier:
            writer.say_at(f"{label} comes from {maker_text(writer.trace, op)}", op.source, op)
        told += not earlier


def _passed_on(op: Op, is_bad: Callable[[float], bool] | None) -> list[TensorInfo]:
    """Return the inputs whose values an op merely hands on, or nothing if it makes them."""
    if op.name in KEEP_VALUES:
        return list(op.operands[:1])
    if is_bad is None:
        return []
    if op.name in JOINS or op.name in _FILLS:
        written = op.kwargs.get("value", op.kwargs.get("padding_value"))
        numbers = [written, *(op.args[1:] if op.name not in ("pad", *JOINS, "setitem") else ())]
        numbers += op.args[2:] if op.name == "setitem" else ()
        if any(
            isinstance(n, int | float) and not isinstance(n, bool) and is_bad(n) for n in numbers
        ):
            return []
        data = [value for value in op.operands if value.dtype != "bool"]
        guilty = [v for v in data if v.stats and (is_bad(v.stats.min) or is_bad(v.stats.max))]
        return guilty or [value for value in data if value.stats is None]
    return []


def tell_inputs(writer: Writer, values: tuple[TensorInfo, ...]) -> None:
    for value in [value for value in dict.fromkeys(values) if not is_state(value)][:_MAX_BRANCHES]:
        tell_values(writer, f"{shape_text(value.shape)} {value.dtype}", value)
