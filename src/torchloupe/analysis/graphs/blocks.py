"""A flow as a tree: modules, repetitions and steps, each covering consecutive steps."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from torchloupe.analysis.graphs.flow import Flow
from torchloupe.analysis.graphs.repeats import RepeatFinder
from torchloupe.trace import ModuleCall, Trace

MAX_CHILDREN = 200
PART_SIZE = 100
_MIN_BOOKKEEPING = 5
_MAX_COINCIDENCES = 3


@dataclass(slots=True, eq=False)
class Block:
    """`steps[start:stop]`. The children of a repeat are those of all its `count` turns."""

    kind: Literal["step", "module", "repeat", "part", "bookkeeping"]
    start: int
    stop: int
    children: list["Block"] = field(default_factory=list)
    call: int | None = None
    count: int = 1
    signature: int = -1  # equal for blocks that may be turns of one repeat

    @property
    def turn_length(self) -> int:
        return (self.stop - self.start) // self.count

    @property
    def first_turn(self) -> list["Block"]:
        return self.children[: len(self.children) // self.count]

    @property
    def unit(self) -> "Block":
        """The module that a repeat repeats, if it is one module, and otherwise the block."""
        is_stack = self.kind == "repeat" and len(self.children) == self.count
        return self.children[0] if is_stack and self.children[0].kind == "module" else self

    @property
    def inside(self) -> list["Block"]:
        """What opening the block shows."""
        return self.unit.first_turn


def block_tree(flow: Flow, *, fold: bool = True) -> Block:
    """Return the root. The work is that of reading each step once for each module around it."""
    numbers: dict[Hashable, int] = {}
    finder = RepeatFinder(flow.steps)
    root = Block("module", 0, len(flow.steps))
    stack = [root]
    chains = _call_chains(flow)

    def number(key: Hashable) -> int:
        return numbers.setdefault(key, len(numbers))

    def close(stop: int) -> None:
        block = stack.pop()
        block.stop = stop
        if fold:
            if block.call is not None:
                parts = tuple([child.signature for child in block.children])
                block.signature = number((flow.names_of(block.call)[1], parts))
            block.children = in_parts(_without_bookkeeping(_folded(block.children, finder), flow))

    for index, step in enumerate(flow.steps):
        if step.call != stack[-1].call:
            chain = () if step.call is None else chains[step.call]
            while len(stack) > len(chain) + 1 or (
                len(stack) > 1 and stack[-1].call != chain[len(stack) - 2]
            ):
                close(index)
            for call in chain[len(stack) - 1 :]:
                stack[-1].children.append(Block("module", index, index, call=call))
                stack.append(stack[-1].children[-1])
        signature = number(index if step.key is None else (step.key,))
        stack[-1].children.append(Block("step", index, index + 1, signature=signature))
    while stack:
        close(len(flow.steps))
    return root


def _call_chains(flow: Flow) -> list[tuple[int, ...]]:
    """Return for each call the boxed calls around it, outermost first, and itself."""
    chains: list[tuple[int, ...]] = []
    for call in flow.trace.calls:
        around = () if call.parent is None else chains[call.parent]
        has_box = call.index not in flow.unboxed and not _only_passes_on(flow.trace, call)
        chains.append((*around, call.index) if has_box else around)
    return chains


def _only_passes_on(trace: Trace, call: ModuleCall) -> bool:
    """Return whether a call is all of its caller, and both just wrap a function as a module."""
    if call.parent is None or call.module is None or trace.modules[call.module].registered:
        return False
    inner, caller = trace.modules[call.module], trace.calls[call.parent]
    is_wrapper = caller.module is not None and trace.modules[caller.module].classes == inner.classes
    return is_wrapper and (caller.start, caller.stop) == (call.start, call.stop)


def _folded(blocks: list[Block], finder: RepeatFinder) -> list[Block]:
    """Fold twice, so that a loop inside a loop is found within the outer one's first turn."""
    folded = _fold_once(blocks, finder)
    for block in folded:
        if block.kind == "repeat" and (period := len(block.first_turn)) > 3:
            starts = range(0, len(block.children), period)
            turns = [_fold_once(block.children[n : n + period], finder) for n in starts]
            if len({len(turn) for turn in turns}) == 1:
                block.children = [child for turn in turns for child in turn]
    return folded


def _fold_once(blocks: list[Block], finder: RepeatFinder) -> list[Block]:
    signatures = [block.signature for block in blocks]
    if len(set(signatures)) == len(blocks):
        return blocks
    folded: list[Block] = []
    done = 0
    bounds = [block.start for block in blocks] + [blocks[-1].stop]
    for repeat in finder.find(signatures, bounds):
        stop = repeat.start + repeat.period * repeat.count
        if _is_coincidence(blocks[repeat.start : stop], repeat.count, finder):
            continue
        folded += blocks[done : repeat.start]
        turns = blocks[repeat.start : stop]
        folded.append(Block("repeat", turns[0].start, turns[-1].stop, turns, count=repeat.count))
        done = stop
    return folded + blocks[done:]


def _is_coincidence(blocks: list[Block], count: int, finder: RepeatFinder) -> bool:
    """Return whether a few equal turns hold ops that no loop ran, as query, key and value do."""
    if count > _MAX_COINCIDENCES:
        return False
    lines = [finder.steps[block.start].source for block in blocks if block.kind == "step"]
    each = len(lines) // count
    return len(lines) == len(blocks) == 2 or lines != lines[:each] * count


def _without_bookkeeping(blocks: list[Block], flow: Flow) -> list[Block]:
    """Gather long runs of ops on indices and masks, which would bury the layers beside them."""
    if len(blocks) <= _MIN_BOOKKEEPING:
        return blocks
    gathered: list[Block] = []
    for is_bookkeeping, group in groupby(
        blocks, lambda block: block.kind == "step" and flow.steps[block.start].is_bookkeeping
    ):
        run = list(group)
        if is_bookkeeping and _MIN_BOOKKEEPING <= len(run) < len(blocks):
            run = [Block("bookkeeping", run[0].start, run[-1].stop, in_parts(run))]
        gathered += run
    return gathered


def in_parts(blocks: list[Block]) -> list[Block]:
    while len(blocks) > MAX_CHILDREN:
        parts = [blocks[n : n + PART_SIZE] for n in range(0, len(blocks), PART_SIZE)]
        blocks = [Block("part", part[0].start, part[-1].stop, part) for part in parts]
    return blocks
