import random
from itertools import pairwise

import numpy as np
import pytest

from torchloupe.analysis.diff import alignment, subsequence


def longest_common_length(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        above, row = row, [0]
        for j, other in enumerate(b):
            row.append(above[j] + 1 if item == other else max(above[j + 1], row[j]))
    return row[-1]


def edited(chance, items, edits):
    items = list(items)
    for _ in range(edits):
        place = chance.randrange(len(items) + 1)
        items[place : place + chance.randrange(3)] = chance.choices(range(5), k=chance.randrange(4))
    return items


def assert_is_common(pairs, a, b):
    assert all(a[i] == b[j] for i, j in pairs)
    assert all(i < k and j < m for (i, j), (k, m) in pairwise(pairs))


@pytest.mark.parametrize(("slack", "edits"), [(16, 8), (200, 60), (1, 60)])
def test_the_banded_subsequence_against_the_textbook(slack, edits, monkeypatch):
    monkeypatch.setattr(subsequence, "_BLOCK", 7)
    monkeypatch.setattr(subsequence, "_SLACK", slack)
    chance = random.Random(0)
    for _ in range(60):
        a = chance.choices(range(4), k=chance.randrange(1, 9)) * chance.randrange(15)
        b = edited(chance, a, edits)
        pairs = subsequence.common_subsequence(np.array(a, np.int32), np.array(b, np.int32))
        assert_is_common(pairs, a, b)
        assert slack == 1 or len(pairs) == longest_common_length(a, b)


@pytest.mark.parametrize("length", [30, 3000, 30_000])
def test_insertions_in_a_repetitive_sequence_are_only_insertions(length):
    chance = random.Random(length)
    a = [0, 1, 2, 0, 3] * (length // 5)
    b = list(a)
    for _ in range(length // 30):
        place = chance.randrange(len(b))
        b[place:place] = chance.choices(range(5), k=chance.randrange(1, 4))
    for x, y in ((a, b), (b, a)):
        pairs = alignment.align(np.array([x, x], np.int32), np.array([y, y], np.int32))
        assert_is_common(pairs, x, y)
        assert len(pairs) == len(a)


def test_details_place_far_apart_insertions_of_one_kind():
    details = list(range(1, 8)) * 2000
    longer = [*details[:10], 99, *details[10:13_000], 99, *details[13_000:]]
    a, b = (np.array([[0] * len(items), items], np.int32) for items in (details, longer))
    assert set(range(len(longer))) - {j for _, j in alignment.align(a, b)} == {10, 13_001}
