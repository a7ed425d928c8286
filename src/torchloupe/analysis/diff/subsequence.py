"""A longest common subsequence of two long sequences, however repetitive they are.

One row of the classic table is the bits of one integer, so a row takes a few operations (Hyyrö's
bit-parallel recurrence). Only a band around the diagonal is computed. The result is the longest
one if that leaves out at most `_SLACK` items of the shorter sequence, and close to it otherwise.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int32]
Pairs = list[tuple[int, int]]

_BLOCK = 1024  # rows that share one stretch of columns
_SLACK = 2048
_FARTHEST = 50_000  # columns from the diagonal


def common_subsequence(a: Numbers, b: Numbers) -> Pairs:
    """Return the positions of the matched items. Among equals, early matches win."""
    # An item that the other side lacks can only widen the band.
    kept_a, kept_b = np.flatnonzero(np.isin(a, b))[::-1], np.flatnonzero(np.isin(b, a))[::-1]
    if np.array_equal(a[kept_a], b[kept_b]):
        return list(zip(kept_a[::-1].tolist(), kept_b[::-1].tolist(), strict=True))
    # The table is walked from its end, so both sequences go in backwards.
    places_a, places_b = kept_a.tolist(), kept_b.tolist()
    return [(places_a[i], places_b[j]) for i, j in _walk_back(a[kept_a].tolist(), b[kept_b])]


def _walk_back(a: list[int], b: Numbers) -> Iterator[tuple[int, int]]:
    # Only each block's first row is kept. The others are computed again on the way back.
    blocks = []
    row = low = high = 0
    for start in range(0, len(a), _BLOCK):
        new_low, new_high = _band(start, len(a), len(b))
        row = (row | (1 << new_high - low) - (1 << high - low)) >> new_low - low
        low, high = new_low, new_high
        blocks.append((start, low, high, row))
        row = _rows(a[start : start + _BLOCK], b[low:high], row)[-1]
    items, i, j = b.tolist(), len(a) - 1, len(b) - 1
    for start, low, high, row in reversed(blocks):
        j = min(j, high - 1)
        if j >= low:
            rows = _rows(a[start : i + 1], b[low : j + 1], row & (1 << j + 1 - low) - 1)
        while i >= start and j >= low:
            if a[i] == items[j]:
                yield i, j
                i, j = i - 1, j - 1
            elif rows[i - start] >> j - low & 1:  # a set bit: this column adds nothing
                j -= 1
            else:
                i -= 1
        i = start - 1


def _band(start: int, height: int, width: int) -> tuple[int, int]:
    stop = start + _BLOCK
    low = max(start - max(height - width, 0) - _SLACK, start * width // height - _FARTHEST, 0)
    high = min(stop + max(width - height, 0) + _SLACK, stop * width // height + _FARTHEST, width)
    return low, high


def _rows(items: list[int], columns: Numbers, row: int) -> list[int]:
    masks = {
        item: int.from_bytes(np.packbits(columns == item, bitorder="little").tobytes(), "little")
        for item in set(items)
    }
    every, rows = (1 << len(columns)) - 1, []
    for item in items:
        hits = row & masks[item]
        row = (row + hits | row ^ hits) & every
        rows.append(row)
    return rows
