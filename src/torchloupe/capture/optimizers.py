"""Noting each optimizer step, which tells what the program meant to train."""

from collections.abc import Callable
from contextlib import ExitStack
from threading import get_ident
from typing import Any

from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from torchloupe.capture.journal import StepEvent
from torchloupe.capture.state import State


class StepTracker:
    def __init__(self, state: State) -> None:
        self._state = state
        self._open: list[tuple[int, StepEvent]] = []

    def install(self, cleanup: ExitStack) -> None:
        hooks: tuple[Callable[..., None], ...] = self._before, self._after
        cleanup.enter_context(register_optimizer_step_pre_hook(hooks[0]))
        cleanup.enter_context(register_optimizer_step_post_hook(hooks[1]))

    def _before(self, optimizer: Optimizer, *_: Any) -> None:
        state = self._state
        if get_ident() in state.threads and not state.journal.truncated:
            held = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            handles = [
                handle for tensor in held if (handle := state.tensors.find(tensor)) is not None
            ]
            self._open.append((id(optimizer), StepEvent(type(optimizer).__name__, handles)))
            state.journal.events.append(self._open[-1][1])

    def _after(self, optimizer: Optimizer, *_: Any) -> None:
        if get_ident() in self._state.threads and self._open and self._open[-1][0] == id(optimizer):
            self._state.journal.events.append(self._open.pop()[1])
