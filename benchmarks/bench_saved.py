"""Measure the CPU time of saving, loading and aligning recordings of 100,000 ops.

python benchmarks/bench_saved.py
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from torch import nn

import torchloupe as loupe

TURNS = 33_334


def recording(*, norm_every=0, batch=4, swap_at=None, backward=False):
    """Record turns of `h = tanh(linear(h) + x)`, with a layer norm in some of them."""
    layer, x = nn.Linear(16, 16), torch.randn(batch, 16)
    turns = TURNS * 3 // 7 if backward else TURNS
    with loupe.watch(layer) as rec, torch.set_grad_enabled(backward):
        h = x
        for turn in range(1, turns + 1):
            h = torch.tanh(layer(h) + x)
            if norm_every and turn % norm_every == 0:
                h = nn.functional.layer_norm(h, (16,))
            if swap_at and turn % swap_at == 0:
                h = layer(h)
        if backward:
            h.sum().backward()
    assert len(rec.ops) >= 100_000
    return rec


def best_of_three(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
        del result
    return min(times)


def time_files(label, rec):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("run.json", "run.json.gz"):
            path = Path(folder, name)
            saving = best_of_three(partial(rec.save, path))
            loading = best_of_three(partial(loupe.load, path))
            size = path.stat().st_size / 2**20
            print(f"{label}, {name}: save {saving:.2f} s, load {loading:.2f} s, {size:.1f} MiB")


def main():
    torch.set_num_threads(1)
    base = recording()
    time_files("forward", base)
    time_files("forward and backward", recording(backward=True))
    others = {
        "identical": {},
        "one op inserted": {"norm_every": 20_000},
        "an op inserted in every turn": {"norm_every": 1},
        "333 more of an op that every turn has": {"swap_at": 100},
        "another batch size": {"batch": 8},
    }
    for label, options in others.items():
        other = recording(**options)
        result = loupe.diff(base, other)
        counts = f"+{len(result.added)} -{len(result.removed)} ~{len(result.changed)}"
        print(f"diff, {label}: {best_of_three(partial(loupe.diff, base, other)):.2f} s ({counts})")


if __name__ == "__main__":
    main()
