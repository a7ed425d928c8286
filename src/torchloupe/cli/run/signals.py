"""Saving the recording when a signal ends the process, even while it hangs in a collective.

Python runs a handler only once the main thread returns from C, which a hung rank never does. So
a thread waits for the byte that the signal writes to a pipe. The saving happens in a forked copy,
which leaves the program as it was in case it handles the signal and goes on.
"""

import ctypes
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# Given a signal's name and whether it ends the process, returns what the forked copy is to do.
Prepare = Callable[[str, bool], Callable[[], None]]

_SECONDS_TO_SAVE = 25  # torchrun kills a rank 30 seconds after asking it to end
_SECONDS_TO_INTERRUPT = 1.0
_CHandler = ctypes.CFUNCTYPE(None, ctypes.c_int)


class SignalGuard:
    def __init__(self, prepare: Prepare) -> None:
        self._prepare = prepare
        self._lock = threading.RLock()
        self._is_installed = self._is_holding = False
        self._held: int | None = None
        self._taken: list[int] = []
        self._on_abort = _CHandler(self._before_abort)

    def install(self) -> None:
        if not hasattr(os, "fork"):
            return
        reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, self._handle)
                self._taken.append(number)
        # Gloo and NCCL end a rank with abort(), which goes on as soon as a handler returns.
        self._before = _set_handler(signal.SIGABRT, self._on_abort)
        self._is_installed = True
        os.register_at_fork(after_in_child=self._uninstall)
        threading.Thread(
            target=self._listen, args=(reader,), name="torchloupe", daemon=True
        ).start()

    def hold(self) -> None:
        """From now on let a signal wait, as the recording is being saved anyway."""
        self._is_holding = True

    def release(self) -> None:
        with self._lock:
            self._uninstall()
        if self._held is not None:
            os.kill(os.getpid(), self._held)

    def _uninstall(self) -> None:
        if not self._is_installed:
            return
        self._is_installed = False
        if (descriptor := signal.set_wakeup_fd(-1)) != self._writer:
            signal.set_wakeup_fd(descriptor)
        for number in self._taken:
            if signal.getsignal(number) == self._handle:
                signal.signal(number, signal.SIG_DFL)
        _set_handler(signal.SIGABRT, self._before)

    def _listen(self, reader: int) -> None:
        while received := os.read(reader, 1):
            if received[0] == signal.SIGINT:  # unless the rank hangs, it now raises
                time.sleep(_SECONDS_TO_INTERRUPT)
            if received[0] in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                self._handle(received[0])

    def _handle(self, number: int, frame: object = None) -> None:
        is_fatal = signal.getsignal(number) == self._handle
        if self._is_holding:
            self._held = number if is_fatal else self._held
            return
        with self._lock:
            self._save(number, is_fatal)
            if is_fatal:
                _set_handler(number, None)
                os.kill(os.getpid(), number)

    def _before_abort(self, number: int) -> None:
        # Whatever state the process is in, it must end.
        _end_in(_SECONDS_TO_SAVE)
        _set_handler(number, self._before)
        with self._lock:
            self._save(number, True)
        os.kill(os.getpid(), number)

    def _save(self, number: int, is_fatal: bool) -> None:
        if not self._is_installed:
            return
        try:
            save = self._prepare(signal.Signals(number).name, is_fatal)
            child = os.fork()
        except OSError as error:
            os.write(2, f"torchloupe: could not save the recording: {error}\n".encode())
            return
        if child:
            with suppress(ChildProcessError):
                os.waitpid(child, 0)
            return
        try:
            # The launcher signals the whole process group, and may do so again.
            for later in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                signal.signal(later, signal.SIG_IGN)
            _end_in(_SECONDS_TO_SAVE)
            # New streams, since what the old ones have buffered is the parent's to write.
            self._old_streams = sys.stdout, sys.stderr
            sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace")
            save()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)


def _end_in(seconds: int) -> None:
    _set_handler(signal.SIGALRM, None)
    signal.alarm(seconds)


def _set_handler(number: int, handler: Any) -> int | None:
    """Set a C handler, or with None the default. Unlike `signal.signal`, any thread may."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    previous: int | None = prototype(("PyOS_setsig", ctypes.pythonapi))(number, handler)
    return previous
