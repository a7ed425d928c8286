"""Keeping a description of every module that the run meets."""

import functools
import inspect
import weakref
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

import torch
from torch import nn

from torchloupe.capture import internals
from torchloupe.capture.journal import Handle, Journal, ModuleEntry
from torchloupe.capture.tensors import TensorTable
from torchloupe.errors import LoupeError


class ModuleTable:
    """The entry of each module, keyed by address because modules may define `__eq__`."""

    def __init__(
        self, journal: Journal, tensors: TensorTable, on_meet: Callable[[nn.Module], None] | None
    ) -> None:
        self.live: dict[int, ModuleEntry] = {}
        self._journal = journal
        self._tensors = tensors
        self._on_meet = on_meet
        self._class_names: dict[type, tuple[str, ...]] = {}

    def find(self, module: nn.Module) -> ModuleEntry | None:
        entry = self.live.get(id(module))
        return entry if entry is not None and entry.ref() is module else None

    def meet(self, module: nn.Module, caller: ModuleEntry | None = None) -> ModuleEntry:
        """Return a module's entry, first describing it and all below it if it is new."""
        entry = self.find(module)
        if entry is None:
            with internals.no_function_modes():
                if self._on_meet is not None:
                    self._on_meet(module)
                entry = self._new_entry(module)
                self._describe([(entry, module)])
            if caller is not None:
                entry.label = _attribute_holding(caller.ref(), module)
        return entry

    def close(self) -> None:
        """Describe everything once more: lazy modules change, and modules gain children."""
        alive = [
            (entry, module) for entry in self.live.values() if (module := entry.ref()) is not None
        ]
        self._describe(list(alive))
        for entry, module in alive:
            if not entry.was_called and not entry.children:
                entry.settings = _settings(module)
        for entry in self._journal.modules:
            entry.ref = None
            for _, handle in (*entry.parameters, *entry.buffers):
                self._journal.final_state[handle] = self._final_state(handle)
        self.live.clear()
        self._class_names.clear()

    def _final_state(self, handle: Handle) -> Handle | None:
        tensor = handle.ref()
        if tensor is None:
            return handle
        if nn.parameter.is_lazy(tensor):
            return None
        unchanged = (
            type(handle.shape) is torch.Size
            and tensor.shape == handle.shape
            and tensor.dtype is handle.dtype
            and tensor.requires_grad is handle.requires_grad
        )
        return handle if unchanged else self._tensors.describe(tensor, follow_memory=False)

    def _new_entry(self, module: nn.Module) -> ModuleEntry:
        entry = ModuleEntry()
        entry.ref = weakref.ref(module)
        entry.label = None
        entry.scripted = isinstance(module, torch.jit.ScriptModule)
        entry.training = bool(getattr(module, "training", False))
        entry.argument_names, entry.arity = _forward_signature(module)
        entry.settings = ""
        entry.was_called = False
        self.live[id(module)] = entry
        self._journal.modules.append(entry)
        self._journal.compiled |= internals.is_compiled(module)
        return entry

    def _describe(self, pending: list[tuple[ModuleEntry, nn.Module]]) -> None:
        while pending:
            entry, module = pending.pop()
            kind = type(module)
            names = self._class_names.get(kind)
            if names is None:
                names = self._class_names[kind] = class_names(kind)
            entry.type = names
            entry.title = getattr(module, "original_name", "") if entry.scripted else ""
            entry.title = entry.title or kind.__name__
            entry.parameters = self._handles(internals.own_parameters(module))
            entry.buffers = self._handles(internals.own_buffers(module))
            entry.children = []
            for name, child in internals.own_children(module).items():
                if child is not None:
                    known = self.find(child)
                    if known is None:
                        known = self._new_entry(child)
                        pending.append((known, child))
                    entry.children.append((name, known))

    def _handles(self, tensors: Mapping[str, Any]) -> list[tuple[str, Handle]]:
        if not tensors:
            return []
        find = self._tensors.find_or_add
        return [(name, find(tensor)) for name, tensor in tensors.items() if tensor is not None]


def module_behind(model: object) -> nn.Module | None:
    """Return the model itself, or the module that a bound method such as `generate` belongs to."""
    if isinstance(model, type):
        raise LoupeError(f"{model.__name__} is a class. Give an instance: {model.__name__}(...).")
    if not callable(model):
        hint = " Load a state dict into its model first." if isinstance(model, Mapping) else ""
        raise LoupeError(
            f"The model is a {type(model).__name__}, which cannot be called. "
            f"Give a torch.nn.Module or a function.{hint}"
        )
    while isinstance(model, functools.partial):
        model = model.func
    owner = model.__self__ if inspect.ismethod(model) else model
    return owner if isinstance(owner, nn.Module) else None


def class_names(kind: type) -> tuple[str, ...]:
    return tuple(f"{base.__module__}.{base.__qualname__}" for base in kind.__mro__[:-1])


def signature_of(function: Any) -> tuple[tuple[str, ...], int]:
    """Return the names of the positional arguments, and how many leave no room for a keyword."""
    skip = inspect.ismethod(function)
    function = function.__func__ if skip else function
    inner = inspect.unwrap(function) if hasattr(function, "__wrapped__") else function
    code = getattr(inner, "__code__", None)
    if not isinstance(code, CodeType):
        return (), -1
    names, arity = _code_signature(code, skip)
    return names, arity if inner is function else -1


@functools.lru_cache(maxsize=1024)
def _code_signature(code: CodeType, skip_self: bool) -> tuple[tuple[str, ...], int]:
    names = code.co_varnames[skip_self : code.co_argcount]
    open_ended = code.co_kwonlyargcount or code.co_flags & inspect.CO_VARKEYWORDS
    return names, -1 if open_ended else len(names)


def _forward_signature(module: nn.Module) -> tuple[tuple[str, ...], int]:
    inner = internals.without_wrappers(module)
    if isinstance(inner, torch.jit.ScriptModule):
        return tuple(internals.script_argument_names(inner)), -1
    names, arity = signature_of(inner.forward)
    return names, arity if inner is module else -1


def _settings(module: nn.Module) -> str:
    try:
        return str(module.extra_repr())
    except Exception:  # a broken description of a layer must not break the run
        return ""


def _attribute_holding(owner: nn.Module | None, module: nn.Module) -> str | None:
    """Return how `owner` reaches a module that it keeps in a plain list or dict."""
    pending = list(vars(owner).items()) if owner is not None else []
    for _ in range(3):
        deeper: list[tuple[str, Any]] = []
        for path, value in pending:
            if value is module:
                return path
            if value is internals.own_children(owner):  # type: ignore[arg-type]
                continue
            if isinstance(value, list | tuple):
                deeper += [(f"{path}[{n}]", item) for n, item in enumerate(value[:1000])]
            elif isinstance(value, dict) and len(value) <= 1000:
                deeper += [(f"{path}[{key!r}]", item) for key, item in value.items()]
        pending = deeper
    return None
