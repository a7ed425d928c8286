"""Matching two sequences of items in order, so that as many and as similar ones pair up.

An item is a column of numbered traits. The first must be equal for two items to match at all,
the second is everything that a reader would call a change, and the rest only break ties.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from torchloupe.analysis.diff.subsequence import Numbers, Pairs, common_subsequence

_MATCH, _SAME_DETAILS, _SAME_HINT, _UNBROKEN = 12, 8, 2, 5
_MAX_CELLS = 6_000_000  # of one exact table
_MARGIN = 60  # matched items on each side of a gap that are looked at again
_POLISHED_ROWS = 20_000


def align(a: Numbers, b: Numbers) -> Pairs:
    """Return the positions of the matched items. Each array has a row for each trait."""
    n, m = a.shape[1], b.shape[1]
    head = _equal_length(a, b)
    if head == n == m:
        return [(i, i) for i in range(n)]
    # The last few of an equal stretch may yet pair up better, so they stay in play.
    tail = max(_equal_length(a[:, head:][:, ::-1], b[:, head:][:, ::-1]) - _MARGIN, 0)
    head = max(head - _MARGIN, 0)
    a, b = a[:, head : n - tail], b[:, head : m - tail]
    middle = _best(a, b) if _fits(a, b) else _polished(a, b, _rough(a, b))
    return [
        *((i, i) for i in range(head)),
        *_shifted(middle, head, head),
        *((n - k, m - k) for k in range(tail, 0, -1)),
    ]


def _equal_length(a: Numbers, b: Numbers) -> int:
    length = min(a.shape[1], b.shape[1])
    unequal = np.flatnonzero((a[:, :length] != b[:, :length]).any(axis=0))
    return int(unequal[0]) if len(unequal) else length


def _fits(a: Numbers, b: Numbers) -> bool:
    return bool(a.shape[1] * b.shape[1] <= _MAX_CELLS)


def _shifted(pairs: Pairs, down: int, right: int) -> Pairs:
    return [(i + down, j + right) for i, j in pairs]


def _gains(a: Numbers, b: Numbers) -> Numbers:
    """Return what it is worth to match items, for arrays that broadcast."""
    gains = _MATCH + _SAME_DETAILS * (a[1] == b[1]).astype(np.int8)
    for trait in range(2, len(a)):
        gains += np.int8(_SAME_HINT) * (a[trait] == b[trait])
    result: Numbers = np.where(a[0] == b[0], gains, np.int32(-(2**30)))
    return result


def _best(a: Numbers, b: Numbers) -> Pairs:
    """Return the alignment with the highest score. Each match that follows another earns more."""
    if a.shape[1] > b.shape[1]:  # a row costs a few calls, however long it is
        return [(i, j) for j, i in _best(b, a)]
    n, m = a.shape[1], b.shape[1]
    # At [i, j], for the items from i and j on: the best score, and the best that matches those.
    best = np.zeros((n + 1, m + 1), np.int32)
    matched = np.full((n + 1, m + 1), -_UNBROKEN, np.int32)
    matched[:n, :m] = _gains(a[:, :, None], b[:, None, :])
    for i in range(n - 1, -1, -1):
        matched[i, :m] += np.maximum(best[i + 1, 1:], matched[i + 1, 1:] + _UNBROKEN)
        best[i, :m] = np.maximum.accumulate(np.maximum(matched[i, :m], best[i + 1, :m])[::-1])[::-1]
    pairs, i, j, bonus = [], 0, 0, 0
    while i < n and j < m:
        if matched[i, j] + bonus >= best[i, j]:
            pairs.append((i, j))
            i, j, bonus = i + 1, j + 1, _UNBROKEN
        elif best[i, j + 1] == best[i, j]:
            j, bonus = j + 1, 0
        else:
            i, bonus = i + 1, 0
    return pairs


def _rough(a: Numbers, b: Numbers) -> Pairs:
    """Align long sequences by kind, or by details and then by kind, whichever scores higher."""
    by_kind = common_subsequence(a[0], b[0])
    left, right = _paired(a, b, by_kind)
    if np.array_equal(left[1], right[1]):
        return by_kind
    by_details = common_subsequence(a[1], b[1])
    ends = [(-1, -1), *by_details, (a.shape[1], b.shape[1])]
    for (i, j), (next_i, next_j) in pairwise(ends):
        if next_i > i + 1 and next_j > j + 1:
            between = _by_kind(a[0, i + 1 : next_i], b[0, j + 1 : next_j])
            by_details += _shifted(between, i + 1, j + 1)
    by_details.sort()
    return max(by_kind, by_details, key=lambda pairs: int(_gains(*_paired(a, b, pairs)).sum()))


def _by_kind(a: Numbers, b: Numbers) -> Pairs:
    kinds_a, kinds_b = a.tolist(), b.tolist()
    if kinds_a == kinds_b:
        return [(i, i) for i in range(len(a))]
    return [] if set(kinds_a).isdisjoint(kinds_b) else common_subsequence(a, b)


def _paired(a: Numbers, b: Numbers, pairs: Pairs) -> tuple[Numbers, Numbers]:
    return a[:, [i for i, _ in pairs]], b[:, [j for _, j in pairs]]


def _polished(a: Numbers, b: Numbers, pairs: Pairs) -> Pairs:
    """Align the surroundings of each gap exactly, for as many gaps as there is time for."""
    ends = [(-1, -1), *pairs, (a.shape[1], b.shape[1])]
    result: Pairs = []
    done, budget = 0, _POLISHED_ROWS
    for first, last in _around_gaps(ends):
        (i, j), (stop_i, stop_j) = ends[first], ends[last]
        part_a, part_b = a[:, i + 1 : stop_i], b[:, j + 1 : stop_j]
        if budget > 0 and _fits(part_a, part_b):
            budget -= stop_i - i
            result += ends[done : first + 1] + _shifted(_best(part_a, part_b), i + 1, j + 1)
            done = last
    return (result + ends[done:])[1:-1]


def _around_gaps(ends: Pairs) -> Iterator[tuple[int, int]]:
    """Yield stretches of `ends` that cover the gaps, and share at most an end with each other."""
    gaps = np.flatnonzero((np.diff(np.array(ends), axis=0) > 1).any(axis=1)).tolist()
    first = last = 0
    for gap in gaps:
        if gap - _MARGIN > last or (gap >= last and last - first > 8 * _MARGIN):
            if last:
                yield first, last
            first = max(gap - _MARGIN, last)
        if gap >= last or last - first <= 8 * _MARGIN:
            last = min(gap + 1 + _MARGIN, len(ends) - 1)
    if last:
        yield first, last
