"""Doing something right after a module is first imported, whoever imports it."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

Around = Callable[[], AbstractContextManager[None]]


@contextmanager
def once_imported(
    name: str, action: Callable[[], None], around: Around = nullcontext
) -> Iterator[None]:
    """Run `action` now if the module is there, and else if it is imported within the block.

    That import runs inside `around()`.
    """
    if name in sys.modules:
        action()
        yield
        return
    watcher = _Watcher(name, action, around)
    sys.meta_path.insert(0, watcher)
    try:
        yield
    finally:
        watcher.stop()


class _Watcher(Loader):
    def __init__(self, name: str, action: Callable[[], None], around: Around) -> None:
        self._name, self._action, self._around = name, action, around
        self._is_searching = False

    def stop(self) -> None:
        with suppress(ValueError):
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            self._loader, spec.loader = spec.loader, self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__spec__.loader = module.__loader__ = self._loader
        is_wanted = self in sys.meta_path
        self.stop()
        with self._around():
            self._loader.exec_module(module)
        parent, _, child = self._name.rpartition(".")
        if parent:  # import binds this name only after we return, and the action may need it
            setattr(sys.modules[parent], child, module)
        if is_wanted:
            self._action()
