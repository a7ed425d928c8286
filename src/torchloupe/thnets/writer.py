"""Writing functions as a `.net` file, one tensor at a time and without recursion."""

import struct
from typing import BinaryIO

import numpy as np

from torchloupe.thnets.format import HEADER, ID_COUNT, Function, Setting, Tag
from torchloupe.thnets.walking import functions_of, use_counts, walk

# Functions that nothing refers to can all share one id, which leaves the rest for the others.
MAX_SHARED = ID_COUNT - 1


def write_network(stream: BinaryIO, root: Function) -> None:
    functions = functions_of(root)
    if len(functions) > MAX_SHARED:
        functions = [function for function, uses in use_counts(functions).items() if uses > 1]
    ids = {function: number for number, function in enumerate(functions, 1)}
    stream.write(HEADER)
    for event, function in walk(root):
        if function is None:
            stream.write(bytes([Tag.INPUT]))
        elif event == "again":
            stream.write(struct.pack("<Bi", Tag.REFERENCE, ids[function]))
        elif event == "open":
            stream.write(struct.pack("<Bi", Tag.FUNCTION, ids.get(function, 0)))
            stream.write(function.name.encode() + b"\0")
            for name, value in function.settings.items():
                _write_setting(stream, name, value)
        else:
            for tensor in function.tensors:
                _write_setting(stream, "", tensor)
            stream.write(bytes([Tag.END]))


def _write_setting(stream: BinaryIO, name: str, value: Setting) -> None:
    def start(tag: Tag, layout: str, *numbers: float) -> None:
        stream.write(bytes([tag]) + name.encode() + b"\0" + struct.pack(f"<{layout}", *numbers))

    if isinstance(value, int):
        start(Tag.INT, "i", value)
    elif isinstance(value, float):
        start(Tag.FLOAT, "f", value)
    elif isinstance(value, tuple):
        start(Tag.INT_LIST, f"i{len(value)}i", len(value), *value)
    else:
        start(Tag.TENSOR, f"i{value.ndim}iq", value.ndim, *value.shape, value.size)
        stream.write(np.ascontiguousarray(value, "<f4").data)
