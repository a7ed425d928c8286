"""Reading a `.net` file. No length in it is trusted before it is held against the file's size."""

import math
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from torchloupe.errors import LoupeError
from torchloupe.files import PathLike
from torchloupe.thnets.format import (
    FUNCTION_NAMES,
    HEADER,
    ID_COUNT,
    MAX_NAME_BYTES,
    MAX_RANK,
    VARIADIC,
    Array,
    Function,
    Setting,
    Tag,
)


class FormatError(Exception):
    """Something in a file that the runtime would reject or crash on."""

    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(f"at byte offset {offset}, {problem}")

    def about(self, path: PathLike) -> LoupeError:
        return LoupeError(
            f"{path} is not a usable thnets file: {self}. Copy it again, or export it again."
        )


@dataclass(frozen=True, slots=True)
class _Reference:
    target: int
    offset: int


def read_network(path: PathLike) -> list[Function]:
    """Return the functions that the runtime evaluates, in its order. The last is the output."""
    try:
        file = Path(path).expanduser()
        if file.exists() and not file.is_file():
            raise LoupeError(f"Cannot read {path}: it is not a file. Name a .net file.")
        with file.open("rb") as stream:
            return _Parser(stream).network()
    except OSError as error:
        raise LoupeError(f"Cannot read {path}: {error.strerror or error}.") from error
    except FormatError as error:
        raise error.about(path) from None


class _Parser:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._size = os.fstat(stream.fileno()).st_size
        self._operands: dict[Function, list[Function | _Reference | None]] = {}
        self._by_id: dict[int, Function] = {}  # the last in the file wins

    def network(self) -> list[Function]:
        start = self._stream.read(len(HEADER))
        if not HEADER.startswith(start):
            raise FormatError(0, f"it lacks the header {HEADER[:-1].decode()!r}")
        if start != HEADER:
            raise FormatError(len(start), "it is truncated inside the header")
        if self._unpack("B", "the first record") != Tag.FUNCTION:
            raise FormatError(len(HEADER), "the first record is not a function")
        root = self._function(len(HEADER))
        unclosed = [root]
        while unclosed:
            self._record(unclosed)
        return self._evaluation_order(root)

    def _record(self, unclosed: list[Function]) -> None:
        function, offset = unclosed[-1], self._stream.tell()
        operands = self._operands[function]
        tag = self._unpack("B", f"the records of {function.name}")
        if tag == Tag.END:
            unclosed.pop()
        elif tag == Tag.INPUT:
            operands.append(None)
        elif tag == Tag.FUNCTION:
            unclosed.append(self._function(offset))
            operands.append(unclosed[-1])
        elif tag == Tag.REFERENCE:
            operands.append(_Reference(self._unpack("i", "a reference"), offset))
        elif tag in (Tag.TENSOR, Tag.INT, Tag.FLOAT, Tag.INT_LIST):
            name, value = self._name(), self._setting(tag)
            if not name and isinstance(value, np.ndarray):
                function.tensors.append(value)
            else:
                function.settings.setdefault(name, value)
        else:
            raise FormatError(offset, f"a record has the unknown tag {tag}")

    def _function(self, offset: int) -> Function:
        identifier = self._unpack("i", "a function's id")
        if not 0 <= identifier < ID_COUNT:
            raise FormatError(offset + 1, f"the id {identifier} is outside 0 to {ID_COUNT - 1}")
        name = self._name().rpartition(".")[2]
        if name not in FUNCTION_NAMES:
            raise FormatError(offset, f"the runtime has no function {name!r}")
        function = self._by_id[identifier] = Function(name, offset=offset)
        self._operands[function] = []
        return function

    def _setting(self, tag: int) -> Setting:
        if tag == Tag.INT:
            return int(self._unpack("i", "an int"))
        if tag == Tag.FLOAT:
            return float(self._unpack("f", "a float"))
        return self._integers("list's length") if tag == Tag.INT_LIST else self._tensor()

    def _tensor(self) -> Array:
        offset = self._stream.tell()
        shape = self._integers("tensor's rank")
        count = self._unpack("q", "a tensor's count")
        if min(shape) < 1 or count != math.prod(shape):
            raise FormatError(offset, f"a tensor of shape {shape} claims {count} values")
        self._require(4 * count, f"a tensor of shape {shape}")
        values = np.fromfile(self._stream, "<f4", count)
        if values.size != count:
            raise FormatError(offset, "it was truncated while it was being read")
        return values.astype(np.float32, copy=False).reshape(shape)

    def _integers(self, what: str) -> tuple[int, ...]:
        length = self._unpack("i", f"a {what}")
        if not 1 <= length <= MAX_RANK:
            problem = f"a {what} is {length}, outside 1 to {MAX_RANK}"
            raise FormatError(self._stream.tell() - 4, problem)
        return tuple(self._unpack("i", "a list of sizes") for _ in range(length))

    def _name(self) -> str:
        offset = self._stream.tell()
        name, terminator, _ = self._stream.read(MAX_NAME_BYTES + 1).partition(b"\0")
        if len(name) > MAX_NAME_BYTES:
            raise FormatError(offset, f"a name is longer than {MAX_NAME_BYTES} bytes")
        if not terminator:
            raise FormatError(offset, "it is truncated inside a name")
        self._stream.seek(offset + len(name) + 1)
        return name.decode("utf-8", "backslashreplace")

    def _unpack(self, code: str, what: str) -> Any:
        size = struct.calcsize(f"<{code}")
        data = self._stream.read(size)
        if len(data) < size:
            raise FormatError(self._stream.tell() - len(data), f"it is truncated inside {what}")
        return struct.unpack(f"<{code}", data)[0]

    def _require(self, size: int, what: str) -> None:
        offset = self._stream.tell()
        if size > (left := self._size - offset):
            problem = f"it is truncated: {what} needs {size:,} bytes, and {left:,} are left"
            raise FormatError(offset, problem)

    def _evaluation_order(self, root: Function) -> list[Function]:
        evaluated: dict[Function, None] = {}
        pending = [root]
        while pending:
            function = pending[-1]
            written, done = self._operands[function], len(function.operands)
            if not written:
                raise FormatError(function.offset, f"{function.name} has no operand")
            if done == (len(written) if function.name in VARIADIC else 1):
                evaluated[pending.pop()] = None
                continue
            operand = written[done]
            if isinstance(operand, _Reference):
                target = self._by_id.get(operand.target)
                if target not in evaluated:
                    state = "no function has" if target is None else "has not been evaluated yet"
                    problem = f"a reference names the id {operand.target}, which {state}"
                    raise FormatError(operand.offset, problem)
                operand = target
            elif operand is not None:
                pending.append(operand)
            function.operands.append(operand)
        return list(evaluated)
