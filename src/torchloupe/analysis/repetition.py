"""Finding what repeats in a sequence."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Repeat:
    """`period` consecutive items from `start` on, which occur `count` times in a row."""

    start: int
    period: int
    count: int


def find_repeats(keys: Sequence[Hashable], max_period: int) -> Iterator[Repeat]:
    """Cover a sequence from left to right, each time with the longest repetition that fits."""
    numbers: dict[Hashable, int] = {}
    items = [numbers.setdefault(key, len(numbers)) for key in keys]
    start = 0
    while start < len(items):
        best = Repeat(start, 1, 1)
        for period in range(1, min(max_period, (len(items) - start) // 2) + 1):
            stop = start + period
            while stop < len(items) and items[stop] == items[stop - period]:
                stop += 1
            count = (stop - start) // period
            if count > 1 and count * period > best.count * best.period:
                best = Repeat(start, period, count)
        yield best
        start += best.period * best.count
