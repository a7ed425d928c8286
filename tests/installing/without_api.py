"""Try each feature once for each argument, in a torch without the APIs that the argument lists.

It prints, as JSON, what each feature told its user. Torch is imported once, since that is slow.
"""

import importlib
import json
import pkgutil
import sys
import warnings
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter

import torch
import torch.distributed as dist
from torch import nn


def model():
    return nn.Sequential(nn.Linear(4, 2), nn.Tanh())


def record(loupe):
    recording = loupe.record(model(), torch.ones(1, 4))
    assert [op.name for op in recording.ops] == ["linear", "tanh"]
    return recording.notes


def backward(loupe):
    with loupe.watch(net := model()) as recording:
        net(torch.ones(1, 4)).sum().backward()
    assert recording.costs().backward_flops == 16
    return recording.notes


def restore(loupe):
    x = torch.ones(2)
    loupe.record(torch.Tensor.zero_, x)
    assert x.tolist() == [1, 1]


def autograd_graph(loupe):
    assert "TanhBackward0" in loupe.autograd_graph(nn.Parameter(torch.ones(4)).tanh()).to_dot()


def estimate(loupe):
    assert loupe.estimate(model(), torch.ones(1, 4)).param_bytes == 40


def collectives(loupe):
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        with loupe.watch() as recording:
            dist.barrier()
    finally:
        dist.destroy_process_group()
    assert recording.ops[-1].name == "barrier"


def load(loupe):
    assert loupe.load(sys.argv[1]).summary().rows


@contextmanager
def deleted(path):
    home, _, name = f"torch.{path}".rpartition(".")
    with ExitStack() as undo:
        # An older torch may lack it already, and a class written in C cannot be changed.
        with suppress(AttributeError, KeyError, TypeError):
            owner = attrgetter(home)(sys.modules[__name__])
            value = vars(owner)[name]
            delattr(owner, name)
            undo.callback(setattr, owner, name, value)
        yield


def import_afresh():
    for name in [name for name in sys.modules if name.startswith("torchloupe")]:
        del sys.modules[name]
    loupe = importlib.import_module("torchloupe")
    for module in pkgutil.walk_packages(loupe.__path__, "torchloupe."):
        if not module.name.endswith(("__main__", "layout_child")):
            importlib.import_module(module.name)
    return loupe


def outcome(feature, loupe):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            notes = feature(loupe) or ()
        except loupe.LoupeError as error:
            return f"stops: {error}"
    return " ".join(
        ["works", *notes, *(str(w.message) for w in caught if w.category is UserWarning)]
    )


if __name__ == "__main__":
    features = (record, backward, restore, autograd_graph, estimate, collectives, load)
    told = {}
    for paths in sys.argv[2:]:
        with ExitStack() as stack:
            for path in paths.split():
                stack.enter_context(deleted(path))
            package = import_afresh()
            told[paths] = {feature.__name__: outcome(feature, package) for feature in features}
    print(json.dumps(told))
