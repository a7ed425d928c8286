"""An op's arguments, with everything that is not plain data replaced by a stand-in."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Operand:
    """A tensor argument: the one at `position` in the op's `inputs`."""

    position: int

    def __repr__(self) -> str:
        return f"inputs[{self.position}]"


@dataclass(frozen=True, slots=True)
class Symbol:
    """Any other object, by its name: `torch.float16`, `...`, `<Generator>`."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Slice:
    """A `slice`, which unlike the built-in one can be hashed."""

    start: "Argument"
    stop: "Argument"
    step: "Argument"

    def __repr__(self) -> str:
        parts = (self.start, self.stop) if self.step is None else (self.start, self.stop, self.step)
        return ":".join("" if part is None else repr(part) for part in parts)


# Lists are stored as tuples.
Argument: TypeAlias = (
    "bool | int | float | str | Operand | Symbol | Slice | tuple[Argument, ...] | None"
)
