"""Making compiled code run op by op while any recording is going on."""

import importlib.util
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

import torch

from torchloupe.capture import internals

# The stance is process-wide, so the first recording sets it and the last one resets it.
_lock = threading.RLock()
_users = 0
_cleanup = ExitStack()
_HOOK_WARNING = r"Using `torch.compile\(module\)` when there are global hooks"


@contextmanager
def compiled_code_runs_eagerly() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            if internals.COMPILER_MODULE in sys.modules:
                _force_eager()
            else:
                # Importing the compiler takes seconds, so wait to see whether anyone does.
                watcher = _CompilerImportWatcher()
                sys.meta_path.insert(0, watcher)
                _cleanup.callback(_discard, sys.meta_path, watcher)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _cleanup.close()


def _force_eager() -> None:
    _cleanup.enter_context(torch.compiler.set_stance("force_eager"))
    # That warning would be about our hooks, which the user can do nothing about.
    warnings.filterwarnings("ignore", _HOOK_WARNING, UserWarning)
    _cleanup.callback(_discard, warnings.filters, warnings.filters[0])


def _discard(items: Sequence[object], item: object) -> None:
    with suppress(ValueError):
        items.remove(item)  # type: ignore[attr-defined]


class _CompilerImportWatcher(Loader):
    """Sets the stance as soon as the compiler has been imported."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != internals.COMPILER_MODULE:
            return None
        _discard(sys.meta_path, self)
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.loader is not None:
            self._loader, spec.loader = spec.loader, self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__spec__.loader = module.__loader__ = self._loader
        with internals.no_function_modes():
            self._loader.exec_module(module)
        # Import binds this name only after we return, and set_stance needs it now.
        setattr(torch, internals.COMPILER_MODULE.rpartition(".")[2], module)
        with _lock:
            if _users:
                _force_eager()
