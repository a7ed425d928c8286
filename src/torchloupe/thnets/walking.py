"""Walking a network in the order of its file, without recursion."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from torchloupe.thnets.format import Function

Event = Literal["open", "close", "again"]


def walk(root: Function) -> Iterator[tuple[Event, Function | None]]:
    """Yield the file's order: a function is spelled out at its first use. None is the input."""
    seen = {root}
    pending = [(root, iter(root.operands))]
    yield "open", root
    while pending:
        function, operands = pending[-1]
        for operand in operands:
            if operand is None or operand in seen:
                yield "again", operand
            else:
                seen.add(operand)
                pending.append((operand, iter(operand.operands)))
                yield "open", operand
                break
        else:
            pending.pop()
            yield "close", function


def functions_of(root: Function) -> list[Function]:
    """Return every function, each after its operands."""
    return [function for event, function in walk(root) if function and event == "close"]


def use_counts(functions: list[Function]) -> Counter[Function]:
    return Counter(operand for f in functions for operand in f.operands if operand is not None)


def too_deep(root: Function, limit: int) -> tuple[int, Function | None]:
    """Return how deeply the file nests, and the first function beyond the limit."""
    depth, deepest, beyond = 0, 0, None
    for event, function in walk(root):
        depth += (event == "open") - (event == "close")
        deepest = max(deepest, depth)
        if depth > limit and beyond is None:
            beyond = function
    return deepest, beyond
