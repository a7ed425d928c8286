"""Finding consecutive turns that do the same work and are wired alike."""

from collections.abc import Iterator, Sequence

from torchloupe.analysis.graphs.flow import Step
from torchloupe.analysis.repetition import Repeat

# A turn starts where its first item occurs again. Only so many of those places are tried.
_MAX_PERIODS_TRIED = 24
# Turns that do not feed each other read better side by side while they are few (query, key and
# value), and folding would hide which input leads to which output.
_MIN_PARALLEL = 4
_MIN_PARALLEL_WITH_OWN_ENDS = 12


class RepeatFinder:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self._users: list[list[int]] = [[] for _ in steps]
        for index, step in enumerate(steps):
            for link in step.links:
                self._users[link.step].append(index)

    def find(self, items: list[int], bounds: list[int]) -> Iterator[Repeat]:
        """Yield repeats from left to right. Item `n` covers `steps[bounds[n]:bounds[n + 1]]`."""
        again = [len(items)] * len(items)
        latest: dict[int, int] = {}
        for place in reversed(range(len(items))):
            again[place] = latest.get(items[place], len(items))
            latest[items[place]] = place
        start = 0
        while start < len(items):
            best, place = Repeat(start, 1, 1), again[start]
            for _ in range(_MAX_PERIODS_TRIED):
                period = place - start
                if place + period > len(items):
                    break
                # A period that fits twice in the best repeat so far can only find it again.
                is_new = 2 * period > best.period * best.count
                # Most periods fail at once, on the last item of a turn.
                if is_new and items[place - 1] == items[place + period - 1]:
                    count = self._count_turns(items, bounds, start, period)
                    if count > 1 and count * period > best.count * best.period:
                        best = Repeat(start, period, count)
                place = again[place]
            if best.count > 1:
                yield best
            start += best.period * best.count

    def _count_turns(self, items: list[int], bounds: list[int], start: int, period: int) -> int:
        first, length = bounds[start], bounds[start + period] - bounds[start]
        count, place = 1, start + period
        while (
            place + period <= len(items)
            and all(items[n] == items[n - period] for n in range(place, place + period))
            and self._follows(first, bounds[place], length)
        ):
            count, place = count + 1, place + period
        return count if count > 1 and self._is_worth_folding(first, length, count) else 1

    def _follows(self, first: int, start: int, length: int) -> bool:
        """Return whether the turn at `start` repeats the one before, in a repeat from `first`."""
        for index in range(start, start + length):
            step, before = self.steps[index], self.steps[index - length]
            is_same_code = step.module == before.module and step.source == before.source
            if step.numbers != before.numbers and not is_same_code:
                return False
            if len(step.links) != len(before.links):
                return False
            for link, earlier in zip(step.links, before.links, strict=True):
                if link.step - length >= first:
                    if (earlier.step, earlier.slot) != (link.step - length, link.slot):
                        return False
                elif earlier.step >= first:
                    return False
        return True

    def _is_worth_folding(self, first: int, length: int, count: int) -> bool:
        turns = [range(n, n + length) for n in range(first, first + length * count, length)]
        second = (link.step for index in turns[1] for link in self.steps[index].links)
        if count >= _MIN_PARALLEL_WITH_OWN_ENDS or any(step in turns[0] for step in second):
            return True
        if count < _MIN_PARALLEL:
            return False
        sources = {
            frozenset(k.step for n in turn for k in self.steps[n].links if k.step < first)
            for turn in turns
        }
        users = {frozenset(u for n in t for u in self._users[n] if u not in t) for t in turns}
        return len(sources) == 1 or len(users) == 1
