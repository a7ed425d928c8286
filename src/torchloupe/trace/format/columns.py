"""The kinds of value that a column may hold. Each converts and checks a whole column at once."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate, chain, count, filterfalse, pairwise
from typing import Any

# Sizes beyond this fit no tensor, and would overflow the arithmetic of the views.
_LARGEST = 2**63


class Damage(Exception):
    """A value that the format does not allow."""


class Rows:
    """The objects of each table, while they are gathered for writing or made by reading."""

    def __init__(self) -> None:
        self.of: dict[str, list[Any]] = defaultdict(list)
        self.counts: dict[str, int] = {}
        self.numbers: dict[str, dict[Hashable, int]] = defaultdict(dict)


class Kind(ABC):
    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        return values

    @abstractmethod
    def read(self, values: list[Any], rows: Rows) -> list[Any]: ...


def require(values: Iterable[Any], allowed: set[type], what: str) -> None:
    if not allowed.issuperset(map(type, values)):
        raise Damage(f"holds something that is not {what}")


class Flag(Kind):
    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        require(values, {bool}, "true or false")
        return values


class Text(Kind):
    """A string, which must be one of `choices` if there are any."""

    def __init__(self, *choices: str) -> None:
        self._choices = choices

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        require(values, {str}, "text")
        distinct = {value: value for value in set(values)}
        if self._choices and not distinct.keys() <= set(self._choices):
            raise Damage(f"holds something other than {', '.join(self._choices)}")
        return list(map(distinct.__getitem__, values))  # one object for equal texts saves memory


class Whole(Kind):
    def __init__(self, least: int = 0) -> None:
        self._least = least

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        if not {int}.issuperset(map(type, values)):
            # Some tools write every number with a point.
            values = [int(v) if type(v) is float and v.is_integer() else v for v in values]
            require(values, {int}, "a whole number")
        if values and not self._least <= min(values) <= max(values) < self._stop(rows):
            raise Damage("holds a number that is out of range")
        return values

    def _stop(self, rows: Rows) -> int:
        return _LARGEST


class Index(Whole):
    """The number of a row of another table. With `or_end`, one past the last is allowed too."""

    def __init__(self, table: str, *, or_end: bool = False) -> None:
        super().__init__()
        self._table, self._or_end = table, or_end

    def _stop(self, rows: Rows) -> int:
        return rows.counts[self._table] + self._or_end


class Shared(Index):
    """An object that is stored once, in a table that holds just those referred to."""

    def __init__(self, table: str, key: Callable[[Any], Hashable] = id) -> None:
        super().__init__(table)
        self._key = key

    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        numbers, table = rows.numbers[self._table], rows.of[self._table]
        addresses = list(map(id, values))
        distinct = dict(zip(addresses, values, strict=True))
        if self._key is id:
            new = list(filterfalse(numbers.__contains__, distinct))
            numbers.update(zip(new, count(len(table))))
            table += map(distinct.__getitem__, new)
            return list(map(numbers.__getitem__, addresses))
        by_address = {}
        for address, value in distinct.items():
            number = by_address[address] = numbers.setdefault(self._key(value), len(table))
            if number == len(table):
                table.append(value)
        return list(map(by_address.__getitem__, addresses))

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        return list(map(rows.of[self._table].__getitem__, super().read(values, rows)))


class Real(Kind):
    """A number. JSON has none that is not finite, so those are "nan", "inf" and "-inf"."""

    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        if all(map(math.isfinite, values)):
            return values
        return [value if math.isfinite(value) else repr(float(value)) for value in values]

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        require(values, {int, float, str}, "a number")
        try:
            return list(map(float, values))
        except (ValueError, OverflowError):
            raise Damage("holds something that is not a number") from None


class Seconds(Real):
    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        values = super().read(values, rows)
        if not all(map(math.isfinite, values)):
            raise Damage("holds a time that is not finite")
        return values


class Maybe(Kind):
    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        return _where_present(self._kind.write, values, rows)

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        return _where_present(self._kind.read, values, rows)


def _where_present(
    convert: Callable[[list[Any], Rows], list[Any]], values: list[Any], rows: Rows
) -> list[Any]:
    present = [value for value in values if value is not None]
    converted = convert(present, rows)
    if converted is present:
        return values
    if len(present) == len(values):
        return converted
    take = iter(converted).__next__
    return [None if value is None else take() for value in values]


class Many(Kind):
    """A list of any length, which is read as a tuple."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        flat = list(chain.from_iterable(values))
        converted = self._kind.write(flat, rows)
        return values if converted is flat else _split_like(values, converted)

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        require(values, {list}, "a list")
        return _split_like(values, self._kind.read(list(chain.from_iterable(values)), rows))


def _split_like(groups: Sequence[Sequence[Any]], flat: list[Any]) -> list[tuple[Any, ...]]:
    items = tuple(flat)
    return [items[start:stop] for start, stop in pairwise(accumulate(map(len, groups), initial=0))]


class Pair(Kind):
    def __init__(self, first: Kind, second: Kind) -> None:
        self._kinds = first, second

    def write(self, values: list[Any], rows: Rows) -> list[Any]:
        halves = [kind.write([v[n] for v in values], rows) for n, kind in enumerate(self._kinds)]
        return list(zip(*halves, strict=True))

    def read(self, values: list[Any], rows: Rows) -> list[Any]:
        require(values, {list}, "a pair")
        if set(map(len, values)) - {2}:
            raise Damage("holds something that is not a pair")
        halves = [kind.read([v[n] for v in values], rows) for n, kind in enumerate(self._kinds)]
        return list(zip(*halves, strict=True))
