import contextlib
import random
import weakref

import numpy as np
import pytest
import torch
from torch import nn

import torchloupe as loupe
from cases.hard_models import CASES
from support import mlp, state_of

CHANGES = {
    "parameter in place": lambda m, x: m.weight.data.mul_(2),
    "parameter through a view": lambda m, x: m.weight.detach()[0].zero_(),
    "parameter by setitem": lambda m, x: m.weight.data.__setitem__(0, 5),
    "parameter by out": lambda m, x: torch.ones(2, 2, out=m.weight.data),
    "parameter by init": lambda m, x: nn.init.normal_(m.weight),
    "parameter by foreach": lambda m, x: torch._foreach_mul_([m.weight.data], 2),
    "parameter through NumPy": lambda m, x: m.weight.detach().numpy().fill(3),
    "parameter by max_norm": lambda m, x: m.table(torch.tensor([0, 1])),
    "parameter's data": lambda m, x: setattr(m.weight, "data", torch.zeros(5)),
    "parameter replaced": lambda m, x: setattr(m, "weight", nn.Parameter(torch.ones(1))),
    "parameter frozen": lambda m, x: m.weight.requires_grad_(False),
    "dtype": lambda m, x: m.double(),
    "buffer in place": lambda m, x: m.count.add_(1),
    "buffer rebound": lambda m, x: setattr(m, "count", m.count + 1),
    "buffer resized": lambda m, x: m.count.resize_(4).fill_(2),
    "buffer added": lambda m, x: m.register_buffer("extra", torch.ones(1)),
    "running statistics": lambda m, x: m.norm(x),
    "scripted statistics": lambda m, x: m.scripted(x),
    "input in place": lambda m, x: nn.ReLU(inplace=True)(x),
    "input reshaped": lambda m, x: x.t_().unsqueeze_(0),
    "input tied into the graph": lambda m, x: x.add_(m.weight[0]),
    "input made to require grad": lambda m, x: x.requires_grad_(),
    "gradients": lambda m, x: (m.weight.sum() + m.table.weight.sum()).backward(),
    "gradients cleared": lambda m, x: m.zero_grad(),
    "optimizer": lambda m, x: torch.optim.Adam([m.weight], fused=True).step(),
    "flags": lambda m, x: m.eval(),
    "random": lambda m, x: (torch.rand(1), random.random(), np.random.rand(700)),
}


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 2))
        self.weight.grad = torch.ones(2, 2)
        self.register_buffer("count", torch.zeros(1))
        self.table = nn.Embedding(3, 8, max_norm=0.1)
        self.norm, self.scripted = nn.BatchNorm1d(2), torch.jit.script(nn.BatchNorm1d(2))

    def forward(self, x, change, fails):
        change(self, x)
        if fails:
            raise KeyboardInterrupt


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("kind", CHANGES)
def test_record_undoes(kind, fails):
    model, x = Restless(), torch.randn(3, 2)
    before = state_of(model, x)
    with pytest.raises(KeyboardInterrupt) if fails else contextlib.nullcontext():
        loupe.record(model, x, CHANGES[kind], fails)
    assert state_of(model, x) == before
    model(x, CHANGES[kind], False)
    assert state_of(model, x) != before, "the change must be one that the check can see"


def test_a_function_has_the_modules_that_it_calls_restored_and_put_in_eval_mode():
    model, x = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout()), torch.randn(3, 2)
    before, seen = state_of(model), []
    loupe.record(lambda v: model(v), x)
    loupe.summary(lambda v: seen.append(torch.equal(model(v), model(v))), x)
    assert state_of(model) == before and seen == [True]


def test_summary_sets_flags_directly_and_keeps_the_grad_mode():
    class Probe(nn.Module):
        def train(self, mode=True):
            raise AssertionError("train() must not be called")

        def forward(self, x):
            self.saw = self.training, torch.is_grad_enabled()

    model = Probe()
    for grad in (True, False):
        with torch.set_grad_enabled(grad):
            loupe.summary(model, 0)
        assert model.saw == (False, grad) and model.training


def test_a_pending_backward_survives():
    def gradients(with_record):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(3, 4, max_norm=0.1), nn.BatchNorm1d(4))
        loss = model[1](model[0].weight * model[0].weight).pow(3).sum()
        if with_record:
            loupe.record(model, torch.tensor([0, 1]))
        loss.backward()
        return [parameter.grad.tolist() for parameter in model.parameters()]

    assert gradients(True) == gradients(False)


def test_a_flag_that_goes_with_restored_tensors_is_restored_too():
    class InitialisedFromData(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.is_ready = nn.Linear(2, 2), False

        def forward(self, x):
            if not self.is_ready:
                self.inner.bias.data.copy_(-x.mean(0))
                self.is_ready = True

    model = InitialisedFromData()
    loupe.record(model, torch.randn(3, 2))
    assert not model.is_ready


def test_containers_that_the_model_changes_are_put_back():
    model, _, kwargs = CASES["hf_llama_kv_cache"]()
    cache = next(value for value in kwargs.values() if hasattr(value, "get_seq_length"))
    loupe.summary(model, **kwargs)
    assert cache.get_seq_length() == 4

    model, (data,), _ = CASES["tensordict_nested_keys"]()
    loupe.summary(model, data)
    assert list(data.keys()) == ["obs"] and "action" in model(data)

    _, (graph,), _ = CASES["pyg_data"]()
    features = graph.x
    loupe.record(lambda data: setattr(data, "x", data.x * 2), graph)
    assert graph.x is features


def test_lazy_layers_stay_materialised_with_fresh_statistics():
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())
    loupe.record(model, torch.randn(4, 5))
    assert model[0].weight.shape == (3, 5) and model[0].weight.abs().sum() > 0
    assert model[1].running_mean.tolist() == [0, 0, 0] and model[1].num_batches_tracked == 0


def test_inputs_that_cannot_be_written_are_left_alone(tmp_path):
    np.save(tmp_path / "x.npy", np.full((2, 4), np.nan, np.float32))
    with pytest.warns(UserWarning, match="not writable"):
        mapped = torch.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="r"))
    with torch.inference_mode():
        inference = torch.ones(2, 4)
    for x in (mapped, torch.ones(1, 4).expand(3, 4), inference):
        with torch.no_grad():
            assert loupe.summary(mlp(), x).rows[0].output_shapes == ((len(x), 2),)


def test_a_write_that_cannot_be_undone_is_reported():
    @torch.jit.script
    def spoil(weight: torch.Tensor):
        weight.detach().zero_()

    model = nn.Linear(2, 2)
    model.register_forward_hook(lambda module, *_: spoil(module.weight))
    with pytest.warns(UserWarning, match="could not put back 1"):
        loupe.record(model, torch.ones(2))


def test_a_tensor_dies_when_it_would_without_us():
    class Net(nn.Module):
        def forward(self, x, scale=None):
            x = x.sin()
            reference = weakref.ref(x)
            x = x.cos()
            return reference() is None

    class Wrapped(Net):
        def forward(self, x):
            assert super().forward(x)
            assert Net().forward(x)

    with torch.no_grad():
        assert len(loupe.record(Wrapped(), torch.ones(2)).ops) == 4
