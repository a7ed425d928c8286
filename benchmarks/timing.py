"""Timing several variants of a run against each other, so that machine noise hits all alike."""

import contextlib
import ctypes
import gc
import statistics
import time

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory():
    """Stop glibc from handing memory back. Its page faults move a run's time by 10% either way."""
    with contextlib.suppress(OSError):
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def ratios(variants, rounds):
    """Return each variant's median ratio to the first, and the first's median seconds.

    The variants take turns, and each ratio compares two runs of the same round.
    """
    keep_freed_memory()
    names = list(variants)
    for run in variants.values():
        run()
    times = {name: [] for name in names}
    for number in range(rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            gc.collect(1)
            start = time.process_time()
            result = variants[name]()
            times[name].append(time.process_time() - start)
            del result
    plain = times[names[0]]
    found = {
        name: statistics.median(t / p for t, p in zip(times[name], plain, strict=True))
        for name in names[1:]
    }
    return found, statistics.median(plain)


def report(title, variants, rounds):
    found, seconds = ratios(variants, rounds)
    figures = ", ".join(f"{name} {ratio:.2f}×" for name, ratio in found.items())
    print(f"{title} ({seconds * 1000:.0f} ms): {figures}", flush=True)
