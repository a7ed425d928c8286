"""One recording from start to finish: what is installed, and removing it on every way out."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import MethodType
from typing import Any

from torch import nn
from torch.overrides import TorchFunctionMode

from torchloupe.capture import internals
from torchloupe.capture.calls import CallTracker
from torchloupe.capture.eager import compiled_code_runs_eagerly
from torchloupe.capture.general import GeneralPath
from torchloupe.capture.journal import Journal
from torchloupe.capture.quick import make_handler
from torchloupe.capture.restore import Snapshot
from torchloupe.capture.state import State
from torchloupe.capture.tensors import Probe


class _Mode(TorchFunctionMode):
    """Passes everything on. While a recorder runs, its own handler hides this one."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **(kwargs or {}))


class Recorder:
    """Records from its creation until `finish`, which must be called on the same thread."""

    def __init__(
        self,
        model: nn.Module | None,
        *,
        limit: int,
        restore: bool = False,
        set_eval: bool = False,
        probe: Probe | None = None,
    ) -> None:
        snapshot = Snapshot(set_eval=set_eval) if restore else None
        self._state = state = State(limit, snapshot, probe)
        self._calls = CallTracker(state)
        self._general = GeneralPath(state)
        self._mode = _Mode()
        # Torch insists on a bound method. Binding a closure spares the hot path its attributes.
        handler = MethodType(make_handler(state, self._general), self._mode)
        vars(self._mode)["__torch_function__"] = handler
        self.journal = state.journal
        with ExitStack() as cleanup:
            if snapshot is not None:
                cleanup.callback(snapshot.restore)
            cleanup.callback(state.tensors.close)
            if model is not None:
                state.journal.model = state.modules.meet(model)
            state.locator.stop_at_callers(sys._getframe())
            cleanup.enter_context(compiled_code_runs_eagerly())
            self._calls.install(cleanup)
            internals.push_function_mode(self._mode)
            self._cleanup = cleanup.pop_all()

    def call(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        if isinstance(function, nn.Module):
            function(*args, **kwargs)
        else:
            if self.journal.model is None:
                self.journal.function_name = _name_of(function)
            self._calls.call_function(function, args, kwargs)

    def finish(self, error: BaseException | None) -> Journal:
        state, journal = self._state, self.journal
        internals.remove_function_mode(self._mode)
        with self._cleanup, internals.no_function_modes():
            self._calls.close(failed=error is not None)
            if error is not None:
                journal.failure = state.errors.describe(error)
            if not journal.truncated and internals.next_sequence_number() > journal.first_node:
                state.graph.explore_rest()
            state.modules.close()
        # Storages that are freed from now on append themselves to the old list, unheard.
        events = journal.events
        journal.events = events.copy()
        events.clear()
        state.threads.clear()
        self._general.functions.clear()
        vars(self._mode).clear()
        return journal


def _name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # a functools.partial
    name = getattr(function, "__name__", None) or getattr(function, "name", None)
    return name if isinstance(name, str) else type(function).__name__
