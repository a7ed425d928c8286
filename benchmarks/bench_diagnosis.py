"""What `numerics=True` costs beside PyTorch's anomaly mode, and how `diagnose` grows."""

import sys
import time
import warnings

import torch
from timing import report
from workloads import TinyOpLoop, gpt2, resnet50, training_step, watched

import torchloupe as loupe


def numerics():
    for title, build, batch in (("ResNet-50", resnet50, 4), ("GPT-2", gpt2, 1)):
        model, x = build(batch)
        step = training_step(model, x)

        def with_anomaly_mode(step=step):
            with warnings.catch_warnings(action="ignore"), torch.autograd.detect_anomaly():
                step()

        variants = {"plain": step, "numerics": watched(step, model, numerics=True)}
        report(
            f"{title} training step, batch {batch}",
            variants | {"detect_anomaly": with_anomaly_mode},
            5,
        )


def growth():
    for turns in (300, 3_000, 30_000):
        model = TinyOpLoop(turns)
        model.spare = torch.nn.Linear(1, 1)  # so that the search for causes runs too
        with loupe.watch(model) as recording:
            model(torch.randn(4, 16)).sum().backward()
        count, start = len(recording.ops), time.process_time()
        assert len(recording.diagnose()) == 1
        print(
            f"diagnose, {count:,} ops: {(time.process_time() - start) / count * 1e6:.1f} µs an op"
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ("numerics", "growth"):
        {"numerics": numerics, "growth": growth}[part]()
