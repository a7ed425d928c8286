"""Keeping the page's data small."""

from torchloupe.analysis.wording import printable


class Texts:
    """Texts that the page holds once and refers to by number."""

    def __init__(self) -> None:
        self._numbers = {"": 0}

    def __call__(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers))

    def all(self) -> list[str]:
        return list(map(printable, self._numbers))


def differences(numbers: list[int]) -> list[int]:
    """Write each number as its distance from the last that was not -1. A -1 becomes 0."""
    written, last = [], 0
    for number in numbers:
        if number < 0:
            written.append(0)
        else:
            written.append(number - last + (number >= last))
            last = number
    return written
