"""What the steps of a TensorDict pipeline declare that they read and write."""

from dataclasses import dataclass
from typing import TypeAlias

Key: TypeAlias = tuple[str, ...]


@dataclass(slots=True)
class KeyStep:
    """A step, or a sequence of them. In a list, each is followed by those inside it."""

    name: str  # qualified, as in `named_modules`
    title: str  # what it wraps
    parent: int | None
    is_sequence: bool
    reads: tuple[tuple[Key, str], ...]  # each with the keyword that it is passed as, if any
    writes: tuple[Key, ...]
    selected: tuple[Key, ...] | None  # the only writes that get out, if they were chosen
    is_probabilistic: bool = False
    # None: it writes into the TensorDict that it is given. True: it copies its outputs into that
    # one. False: it returns a new one that has only its outputs.
    inplace: bool | None = None
