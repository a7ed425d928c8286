"""Export torchvision's models: file size, measured error, and time against a plain run.

python benchmarks/bench_export.py [MODEL ...]
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import torch
import torchvision
from torch import nn

from torchloupe.thnets import export

MODELS = """alexnet vgg11 vgg11_bn resnet18 resnet50 resnext50_32x4d squeezenet1_0 squeezenet1_1
    densenet121 googlenet inception_v3 mobilenet_v2"""


def calibrated(name):
    """Return a model whose batch norms all matter, and an input for it."""
    torch.manual_seed(0)
    options = {"init_weights": False, "transform_input": True}
    model = torchvision.models.get_model(
        name, **(options if name in ("googlenet", "inception_v3") else {})
    ).eval()
    size = 299 if name == "inception_v3" else 224
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, nn.Conv2d | nn.Linear) and not norms:
                nn.init.kaiming_normal_(module.weight)
        for norm in norms:
            norm.train().momentum = 1.0
            norm.weight.uniform_(0.5, 1.5)
            norm.bias.normal_(0, 0.2)
        model(torch.randn(2, 3, size, size))
        for norm in norms:
            norm.running_var *= torch.empty_like(norm.running_var).uniform_(1, 1.5)
    return model.eval(), torch.randn(1, 3, size, size)


def seconds(function, *args):
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def models(names, path):
    for name in names:
        model, x = calibrated(name)
        with torch.no_grad():
            plain, _ = seconds(model, x)
        taken, result = seconds(export, model, x, path)
        size = f"{result.nbytes / 1e6:.0f} MB"
        print(f"{name}: {size}, error {result.error:.1e}, {taken / plain:.0f}× a plain run")


def growth(path):
    """Four times the weights should take about four times the time and the memory."""
    found = []
    for layers in (4, 4, 16):  # the first warms up
        model = nn.Sequential(*[nn.Linear(2048, 2048) for _ in range(layers)])
        tracemalloc.start()
        taken, _ = seconds(export, model, torch.randn(1, 2048), path)
        found.append((taken, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    slower, larger = (big / small for small, big in zip(*found[1:], strict=True))
    print(f"4× the weights: {slower:.1f}× the time, {larger:.1f}× the memory in NumPy and Python")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        growth(Path(folder, "model.net"))
        models(sys.argv[1:] or MODELS.split(), Path(folder, "model.net"))
