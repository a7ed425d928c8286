"""Putting a model, its inputs and the random state back as they were."""

import random
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torchloupe.capture import internals
from torchloupe.capture.functions import EXPORTS, Function
from torchloupe.capture.structures import Named, find_tensors, is_instance
from torchloupe.capture.tensor_state import TensorState
from torchloupe.capture.tensors import storage_of

# Code that we cannot see may write buffers and inputs, so small ones are copied at once.
# Parameters and larger tensors are copied only before an op that writes them.
EAGER_COPY_BYTES = 16 * 2**20


class _ModuleState:
    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.training: bool | None = getattr(module, "training", None)
        self.attributes = dict(vars(module))
        self.children = dict(internals.own_children(module).items())
        self.parameters = dict(internals.own_parameters(module).items())
        self.buffers = dict(internals.own_buffers(module).items())

    def has_grown(self) -> bool:
        """Return whether the run made layers or parameters, as a lazy module does."""
        now = [*internals.own_children(self.module).items()]
        now += internals.own_parameters(self.module).items()
        before = self.children | self.parameters
        return any(value is not None and before.get(name) is None for name, value in now)


class Snapshot:
    """Taken piece by piece, as the run meets modules and inputs."""

    def __init__(self, *, set_eval: bool = False) -> None:
        self._set_eval = set_eval
        self._modules: dict[int, _ModuleState] = {}
        self._tensors: dict[int, TensorState] = {}
        self._uncopied: dict[int, list[TensorState]] = {}  # by the address of their storage
        self._lazy: dict[int, Tensor] = {}
        self._lazy_modules: set[int] = set()
        self._containers: dict[int, tuple[Any, Any, bool]] = {}
        self._generators: dict[int, tuple[torch.Generator, Tensor]] = {}
        self._has_gradients = False
        with internals.unobserved():
            self._random = random.getstate(), np.random.get_state(), torch.get_rng_state()
            self._device_random = _accelerator_random_state()

    def add_module(self, root: nn.Module) -> None:
        added: list[_ModuleState] = []
        pending = [root]
        with internals.unobserved():
            while pending:
                module = pending.pop()
                if module is not None and id(module) not in self._modules:
                    state = self._modules[id(module)] = _ModuleState(module)
                    added.append(state)
                    pending += state.children.values()
                    self._add_tensors_of(state)
        for state in added if self._set_eval else ():
            if state.training:
                state.module.training = False

    def add_inputs(
        self, arguments: list[Named], was_there_before: Callable[[Tensor], bool]
    ) -> None:
        containers: list[Any] = []
        with internals.unobserved():
            for _, tensor in find_tensors(arguments, visited=containers):
                if was_there_before(tensor):
                    self._add_tensor(tensor, eager=True)
            for container in containers:
                if isinstance(container, torch.Generator):
                    self._add_generator(container)
                elif id(container) not in self._containers:
                    self._add_container(container)

    def before(
        self,
        function: Function,
        args: tuple[Any, ...],
        targets: list[Tensor],
        updated: list[Tensor],
    ) -> None:
        """Copy whatever an op is about to change."""
        if function.kind == "backward" and self._has_gradients:
            gradients = [state.gradient for state in self._tensors.values()]
            targets = [gradient for gradient in gradients if gradient is not None]
        elif function.kind == "read" and function.name in EXPORTS:
            targets = [args[0]]
        if targets or updated:
            with internals.unobserved():
                for tensor in updated:
                    if self._lazy.pop(id(tensor), None) is not None:
                        self._add_tensor(tensor, eager=True)
                for tensor in targets + updated:
                    for state in self._uncopied.pop(_memory_key(tensor), ()):
                        state.copy_values()

    def restore(self) -> None:
        with internals.unobserved():
            changed = {key for key, state in self._tensors.items() if state.restore()}
            self._restore_modules(changed)
            for container, saved, held_tensors in self._containers.values():
                if held_tensors or find_tensors([("", container)]):
                    _refill(container, saved)
            for generator, generator_state in self._generators.values():
                generator.set_state(generator_state)
            random.setstate(self._random[0])
            np.random.set_state(self._random[1])
            torch.set_rng_state(self._random[2])
            _set_accelerator_random_state(self._device_random)
        lost = sum(state.is_lost for state in self._tensors.values())
        for held in (self._modules, self._tensors, self._uncopied, self._lazy, self._containers):
            held.clear()
        if lost:
            warnings.warn(
                f"torchloupe could not put back {lost} tensor(s) that TorchScript or an extension "
                "wrote in place. Reload them, or record a copy.deepcopy of the model.",
                stacklevel=2,
            )

    def _add_tensors_of(self, state: _ModuleState) -> None:
        module = state.module
        # The layers of torch.nn write only through ops that we see.
        eager = not type(module).__module__.startswith("torch.nn.modules.")
        own = [(t, False) for t in state.parameters.values()] + [
            (t, eager) for t in state.buffers.values()
        ]
        for tensor, copy_now in own:
            if nn.parameter.is_lazy(tensor):
                self._lazy[id(tensor)] = tensor
                self._lazy_modules.add(id(module))
            elif tensor is not None:
                self._add_tensor(tensor, eager=copy_now)
        for value in state.attributes.values() if eager else ():
            if isinstance(value, Tensor):
                self._add_tensor(value, eager=False)
            elif isinstance(value, torch.Generator):
                self._add_generator(value)

    def _add_tensor(self, tensor: Tensor, *, eager: bool) -> None:
        if id(tensor) in self._tensors or internals.is_transform_wrapper(tensor):
            return
        state = self._tensors[id(tensor)] = TensorState(tensor)
        if eager and tensor.numel() * tensor.element_size() <= EAGER_COPY_BYTES:
            state.copy_values()
        else:
            self._uncopied.setdefault(_memory_key(tensor), []).append(state)
        if state.gradient is not None:
            self._has_gradients = True
            self._add_tensor(state.gradient, eager=False)

    def _add_generator(self, generator: torch.Generator) -> None:
        self._generators.setdefault(id(generator), (generator, generator.get_state()))

    def _add_container(self, container: Any) -> None:
        holds_tensors = bool(find_tensors([("", container)]))
        parts = [container]
        if is_instance(container, "torch_geometric.data.data", "BaseData"):
            parts += container.stores
        for part in parts:
            attributes = getattr(part, "__dict__", None)
            # TensorDict and PyG keep their entries in a dict one level down.
            inner = [value for value in (attributes or {}).values() if type(value) is dict]
            for held in (part, attributes, *inner):
                if isinstance(held, dict | list | deque) and id(held) not in self._containers:
                    saved = list(dict.items(held)) if isinstance(held, dict) else list(held)
                    self._containers[id(held)] = (held, saved, holds_tensors)

    def _restore_modules(self, changed: set[int]) -> None:
        """Put back flags, bindings, and the plain attributes that go with restored tensors.

        A module may remember in `self.initialized` or `self.cached_length` what it did to its
        tensors. Undoing only the tensors would leave it believing something false.
        """
        with_new_weights: set[int] = set()
        for key, state in reversed(self._modules.items()):
            module = state.module
            if key not in self._lazy_modules and not state.has_grown():
                if _rebind(internals.own_parameters(module), state.parameters, changed) or any(
                    id(child) in with_new_weights for child in state.children.values()
                ):
                    with_new_weights.add(key)
                touched = _rebind(internals.own_buffers(module), state.buffers, changed)
                touched |= bool(changed) and not changed.isdisjoint(
                    map(id, state.attributes.values())
                )
                if (touched or key in with_new_weights) and not isinstance(
                    module, torch.jit.ScriptModule
                ):
                    _refill(vars(module), list(state.attributes.items()))
            if state.training is not None and module.training is not state.training:
                module.training = state.training


def _rebind(now: Any, before: dict[str, Any], changed: set[int]) -> bool:
    """Put back a module's parameters or buffers, and return whether the run had changed any."""
    touched = False
    for name, tensor in list(now.items()):
        if name not in before:
            del now[name]
            touched = True
        elif before[name] is not tensor:
            now[name] = before[name]
            touched = True
    for name, tensor in before.items():
        touched |= id(tensor) in changed
        if name not in now:
            now[name] = tensor
            touched = True
    return touched


def _refill(container: Any, saved: list[Any]) -> None:
    if isinstance(container, dict):
        if _same(dict.values(container), [value for _, value in saved]) and all(
            key in container for key, _ in saved
        ):
            return
        container.clear()
        for key, value in saved:
            container[key] = value
    elif not _same(container, saved):
        container.clear()
        container.extend(saved)


def _same(now: Iterable[Any], before: list[Any]) -> bool:
    return list(map(id, now)) == list(map(id, before))


def _memory_key(tensor: Tensor) -> int:
    """Return a number that tensors share if a write to one may change the other."""
    is_plain = tensor.layout is torch.strided and not internals.is_wrapper_subclass(tensor)
    storage = storage_of(tensor) if is_plain else None
    return id(tensor if storage is None else storage)


def _accelerator_random_state() -> list[Tensor]:
    # Asking for the state would start an accelerator that the run may never use.
    device = _started_accelerator()
    return [] if device is None else [device.get_rng_state(n) for n in range(device.device_count())]


def _set_accelerator_random_state(states: list[Tensor]) -> None:
    device = _started_accelerator()
    for index, state in enumerate(states):
        device.set_rng_state(state, index)


def _started_accelerator() -> Any:
    accelerator = torch.accelerator.current_accelerator()
    if accelerator is None:
        return None
    device = torch.get_device_module(accelerator)
    with suppress(AttributeError):
        return device if device.is_initialized() else None
    return device if device.is_available() else None
