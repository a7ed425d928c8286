"""Holding off Python's garbage collector while a large structure is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 100_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """With millions of new objects and no garbage, collecting would only double the time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
                # This makes the new objects old at once, not by walking them in each generation.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
