"""Shapes, sizes and names as people read them."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from torchloupe.trace import Op, Operand, Shape, TensorInfo, Trace

_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Spell out the characters that would move a cursor, break a line or reorder it."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if character in _REORDERING or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        else character
        for character in text
    )


@lru_cache(maxsize=4096)
def shape_text(shape: Shape) -> str:
    """Return "(2, 3)". A ragged axis is a star."""
    sizes = ", ".join("*" if size is None else str(size) for size in shape)
    return f"({sizes},)" if len(shape) == 1 else f"({sizes})"


def tensor_text(tensor: TensorInfo, *, full: bool = False) -> str:
    """Return a shape and whatever is unusual about the tensor, or with `full`, everything."""
    text = shape_text(tensor.shape)
    if full and tensor.name is not None:
        text = f"{tensor.name} {text}"
    if full or tensor.dtype != "float32":
        text += f" {tensor.dtype}"
    if tensor.layout != "strided":
        text += f" {tensor.layout}"
    return f"{text} on {tensor.device}" if full else text


def listed(texts: Sequence[str], most: int) -> str:
    """Join texts, writing a long run of equal ones once and counting those beyond `most`."""
    if len(texts) == 1:
        return texts[0]
    parts: list[tuple[str, int]] = []
    for text, group in groupby(texts):
        count = len(list(group))
        parts += [(f"{count} × {text}", count)] if count > 2 else [(text, 1)] * count
    rest = sum(count for _, count in parts[most:])
    return ", ".join([text for text, _ in parts[:most]] + ([f"+{rest} more"] if rest else []))


def bytes_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(count) < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def arguments_text(op: Op) -> str:
    """Return an op's arguments other than its tensors."""
    shown = [repr(value) for value in op.args if not isinstance(value, Operand)]
    shown += [f"{key}={value!r}" for key, value in op.keywords if not isinstance(value, Operand)]
    return ", ".join(shown)


def module_text(trace: Trace, op: Op) -> str:
    """Return where an op ran. The root has no name, so its class stands in."""
    index = None if op.call is None else trace.calls[op.call].module
    module = None if index is None or op.name == "AccumulateGrad" else trace.modules[index]
    if module is not None and not module.registered and (op.module is None or module.parameters):
        return module.name
    if op.module == "":
        return next(f"<{module.class_name}>" for module in trace.modules if module.name == "")
    return op.module or ""
