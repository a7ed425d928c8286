"""Which inputs and outputs share a box, so that a cache or a large dict does not fill a row."""

import re
from collections import Counter
from collections.abc import Callable

from torchloupe.analysis.graphs.flow import Step

_MAX_ALIKE = 3  # more of one name than this share a box
_MAX_BOXES = 10


def shared_ends(steps: list[Step]) -> dict[int, str]:
    """Return the label of the shared box, for each step that has one."""
    labels: dict[int, str] = {}
    for kind in ("input", "output"):
        names = {n: s.label.partition("\n")[0] for n, s in enumerate(steps) if s.kind == kind}
        for pattern_of in (_without_numbers, _container):
            patterns = _common_patterns(names, pattern_of)
            boxes = list(dict.fromkeys(patterns.get(index, index) for index in names))
            if len(boxes) <= _MAX_BOXES:
                break
        else:
            rest = set(boxes[_MAX_BOXES - 1 :])
            patterns |= {n: f"other {kind}s" for n in names if patterns.get(n, n) in rest}
        counts = Counter(patterns.values())
        labels |= {index: f"{pattern} ×{counts[pattern]:,}" for index, pattern in patterns.items()}
    return labels


def _common_patterns(names: dict[int, str], pattern_of: Callable[[str], str]) -> dict[int, str]:
    patterns = {index: pattern_of(name) for index, name in names.items()}
    counts = Counter(patterns.values())
    return {index: pattern for index, pattern in patterns.items() if counts[pattern] > _MAX_ALIKE}


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "*", name)


def _container(name: str) -> str:
    return re.sub(r"[.\[].*", ".*", _without_numbers(name))
