"""The function mode: the hot path, which sees each op as the user wrote it."""

import sys
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from torchloupe.capture import internals
from torchloupe.capture.arguments import freeze, handles_in, tensors_in
from torchloupe.capture.backward import BackwardPass
from torchloupe.capture.functions import EXPORTS, Function, classify
from torchloupe.capture.journal import Handle, Memory, OpEvent, Region, Write
from torchloupe.capture.state import State
from torchloupe.capture.structures import ATOMS
from torchloupe.capture.tensors import CPU, region_of

_getframe = sys._getframe
_next_node = internals.next_sequence_number
_count_references = weakref.getweakrefcount
_reference = weakref.ref
_NO_KEYWORDS: dict[str, Any] = {}


class RecordingMode(TorchFunctionMode):
    def __init__(self, state: State) -> None:
        self._state = state
        self._functions: dict[Any, Function] = {}
        self._passes: list[BackwardPass] = []
        # Copied out because the path through `__torch_function__` is hot.
        self._quick_names: dict[Any, str] = {}  # plain functions, and "" for each query
        self._journal = state.journal
        self._append = state.tensors.on_free
        self._live = state.tensors.live
        self._locate = state.locator.locate

    def close(self) -> None:
        self._functions.clear()
        self._quick_names.clear()
        self._journal.limit = 0  # a thread that copied the stack of modes may still call us

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Record the commonest case inline: no keywords, no writes, one new dense tensor."""
        name = self._quick_names.get(func)
        if name == "":
            return func(*args, **kwargs) if kwargs else func(*args)
        journal = self._journal
        if name is None or kwargs or journal.op_count >= journal.limit:
            return self._run(func, args, kwargs or _NO_KEYWORDS)
        live = self._live
        frozen: list[Any] = []
        for value in args:
            handle = live.get(id(value))
            if handle is not None and handle.ref() is value:
                frozen.append(handle)
            elif type(value) in ATOMS:
                frozen.append(value)
            else:
                return self._run(func, args, _NO_KEYWORDS)
        code, offset = self._locate(_getframe(1))
        first_node = _next_node()
        try:
            result = func(*args)
        except Exception as error:
            self._fail(OpEvent(name, code and (code, offset), frozen), error)
            raise
        if type(result) is not Tensor:
            event = OpEvent(name, code and (code, offset), frozen, first_node=first_node)
            self._complete(self._functions[func], event, result, [])
            return result
        try:
            storage = result.untyped_storage()
            shape = result.shape
        except RuntimeError:  # sparse, nested or inside vmap
            storage = None
        if storage is None or _count_references(storage):
            handle = self._state.tensors.add(result)
        else:
            handle = live[id(result)] = Handle()
            handle.ref = _reference(result)
            handle.shape = shape
            handle.dtype = result.dtype
            handle.device = CPU if result.is_cpu else result.device
            handle.requires_grad = result.requires_grad
            handle.details = None
            memory = handle.memory = Memory(storage, self._append)
            memory.nbytes = storage.nbytes()
        stop_node = _next_node() if handle.requires_grad else first_node
        self._append((name, frozen, handle, code, offset, first_node, stop_node))
        journal.op_count += 1
        return result

    def _run(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        state = self._state
        function = self._functions.get(func) or self._learn(func)
        if function.kind == "query":
            return func(*args, **kwargs)
        if function.kind == "before swap":
            # Converting or loading a module may swap tensors, which a weak reference prevents.
            for tensor in tensors_in(args):
                state.tensors.release(tensor)
            return func(*args, **kwargs)
        targets = function.targets(args, kwargs) if function.written or kwargs else []
        updated = function.updated_state(args, kwargs) if function.update else []
        if state.snapshot is not None:
            state.snapshot.before(function, args, targets, updated)
        if not self._journal.has_room():
            return func(*args, **kwargs)
        code, offset = self._locate(_getframe(2))
        if function.kind == "backward":
            backward = BackwardPass(state, self, self._passes)
            return backward.run(function.name, func, args, kwargs, code and (code, offset))
        event = self._begin(function, code, offset, args, kwargs)
        if (targets and function.changes_memory) or updated:
            event.writes = self._writes(function, args, targets + updated)
        event.first_node = _next_node()
        try:
            result = func(*args, **kwargs)
        except Exception as error:
            self._fail(event, error)
            raise
        if function.name in EXPORTS and function.kind == "read":
            state.unseen.note_export(args[0], event.args[0])
        self._complete(function, event, result, targets)
        return result

    def _learn(self, func: Callable[..., Any]) -> Function:
        function = self._functions[func] = classify(func)
        if function.kind == "query":
            self._quick_names[func] = ""
        elif function.is_plain and self._state.tensors.probe is None:
            self._quick_names[func] = function.name
        return function

    def _begin(
        self,
        function: Function,
        code: CodeType | None,
        offset: int,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> OpEvent:
        unseen = self._state.unseen
        handle_of = unseen.handle_of
        frozen = [value if type(value) in ATOMS else freeze(value, handle_of) for value in args]
        event = OpEvent(function.name, code and (code, offset), frozen)
        if kwargs:
            # An `out` tensor is overwritten, not read.
            event.kwargs = {
                key: value if type(value) in ATOMS else freeze(value, handle_of)
                for key, value in kwargs.items()
                if key != "out"
            }
        if unseen.is_following_clues:
            unseen.used_together(handles_in(frozen))
            event.carried = unseen.exports_behind(args)
        return event

    def _writes(
        self, function: Function, args: tuple[Any, ...], tensors: list[Tensor]
    ) -> list[Write]:
        handle_of = self._state.unseen.handle_of
        with internals.no_function_modes():
            if function.name == "setitem":
                return [Write(handle_of(args[0]), _indexed_region(args[0], args[1]))]
            return [Write(handle_of(tensor), region_of(tensor)) for tensor in tensors]

    def _complete(
        self, function: Function, event: OpEvent, result: Any, targets: list[Tensor]
    ) -> None:
        event.stop_node = _next_node()
        outputs = [result] if type(result) is Tensor else tensors_in(result)
        if targets:
            event.in_place = True
            returned = set(map(id, outputs))
            outputs += [tensor for tensor in targets if id(tensor) not in returned]
        if outputs or function.always_recorded:
            event.outputs = list(map(self._state.tensors.add, outputs))
            self._journal.add_op(event)

    def _fail(self, event: OpEvent, error: Exception) -> None:
        event.writes = None
        self._state.errors.blame(error, event)
        self._journal.add_op(event)


def _indexed_region(tensor: Tensor, index: Any) -> Region | None:
    """Return the memory that `tensor[index] = ...` writes, or all of the tensor's if unsure."""
    parts = index if type(index) is tuple else (index,)
    region = region_of(tensor)
    if region is None or not all(_is_basic_index(part) for part in parts):
        return region
    try:
        with internals.unobserved(), torch.no_grad():
            return region_of(tensor.detach()[index])
    except (IndexError, RuntimeError, ValueError):  # the op itself will say what is wrong
        return region


def _is_basic_index(part: Any) -> bool:
    if type(part) is slice:
        return all(type(bound) in ATOMS for bound in (part.start, part.stop, part.step))
    return part is None or part is Ellipsis or type(part) is int
