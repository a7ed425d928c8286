"""Texts that the page holds once and refers to by number."""

from torchloupe.analysis.wording import printable


class Texts:
    def __init__(self) -> None:
        self._numbers = {"": 0}

    def __call__(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers))

    def all(self) -> list[str]:
        return list(map(printable, self._numbers))
