"""Exports against PyTorch, and what is refused."""

import random

import pytest
import torch
from click.testing import CliRunner
from torch import nn
from torch.nn import functional as F

from capabilities import needs_saved
from torchloupe import LoupeError
from torchloupe.cli.export import export as command
from torchloupe.compat import thexport
from torchloupe.thnets import export, exporting
from torchloupe.thnets.interpreter.network import load_as_module


class Apply(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "model.net"


def assert_matches(model, path, shape):
    """Compare on a new input: a batch of one, a batch of three, and a picture of rank 3."""
    network, x = load_as_module(path), torch.randn(3, *shape[1:]) * 3
    with torch.no_grad():
        expected = model.eval()(x.clone())
        for given, wanted in ((x, expected), (x[:1], expected[0]), (x[0], expected[0])):
            difference = (network(given).flatten() - wanted.flatten()).abs().max()
            assert difference <= 1e-4 * expected.abs().max()


def with_statistics(norm):
    for tensor in (norm.running_mean, norm.running_var, norm.weight, norm.bias):
        tensor.data.uniform_(0.5, 2)
    return norm


def random_layer(rng, channels, height, width):
    groups = rng.choice([n for n in range(1, channels + 1) if channels % n == 0])
    outputs = groups * rng.randint(1, 2) if groups > 3 else groups * rng.choice([1, 2, 24])
    k, s, d = ((rng.randint(1, top), rng.randint(1, top)) for top in (3, 2, 2))
    p, flag = tuple(rng.randint(0, n // 2) for n in k), rng.random() < 0.5
    shift, start = torch.randn(channels, 1, 1), rng.randrange(channels)
    same = nn.Conv2d(channels, channels, k, padding="same", dilation=d)
    return rng.choice(
        [
            nn.Conv2d(channels, outputs, k, s, p, d, groups, flag),
            nn.ConvTranspose2d(channels, outputs, k, s, p, (s[0] - 1, 0), groups, flag, d),
            with_statistics(nn.BatchNorm2d(channels)),
            nn.MaxPool2d(k, s, p, ceil_mode=flag),
            nn.AvgPool2d(k, s, p, flag, rng.random() < 0.5),
            nn.AdaptiveAvgPool2d((rng.choice([1, None]), width // 2 if width % 2 == 0 else None)),
            nn.ZeroPad2d([rng.randint(0, 2) for _ in range(4)]),
            nn.Upsample(scale_factor=s),
            rng.choice([nn.ReLU(flag), nn.ReLU6(flag), nn.Hardtanh(-0.5, 2), nn.Threshold(0, -1)]),
            rng.choice([nn.LeakyReLU(0.2, flag), nn.PReLU(channels, 1.5), nn.Dropout()]),
            Apply(lambda x, conv: conv(x).add_(x), same),
            Apply(lambda x, conv: torch.sub(x, conv(x), alpha=2), same),
            Apply(lambda x, conv: torch.min(x, conv(x).abs()), same),
            Apply(lambda x: (1 - x) * shift / 3 + shift),
            Apply(lambda x: torch.cat([x[:, start:], -x.chunk(2, 1)[0]], -3)),
        ]
    )


def random_network(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    x = y = torch.randn(rng.randint(1, 2), rng.randint(1, 3), rng.randint(5, 9), rng.randint(5, 9))
    model = nn.Sequential()
    while len(model) < 6:
        layer = random_layer(rng, *y.shape[1:]).eval()
        try:
            result = layer(y.clone())
        except RuntimeError:  # too small an image
            continue
        if 0 < result.numel() < 20_000:
            model.append(layer)
            y = result
    if rng.random() < 0.5:
        width = rng.choice([1, 5])
        model.extend([nn.Flatten(), nn.Linear(y[0].numel(), width, rng.random() < 0.5)])
        model.extend([with_statistics(nn.BatchNorm1d(width)), nn.PReLU(), nn.Linear(width, 3)])
    return model, x


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("seed", range(80))
def test_random_networks(seed, path):
    model, x = random_network(seed)
    assert export(model, x, path).error <= 1e-4
    assert_matches(model, path, x.shape)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: F.avg_pool2d(x, (5, 2), 2, ceil_mode=True),
        lambda x: x[:, [2, 1, 0]].flip(1).roll(1, 1),
        lambda x: torch.cat([x[:, 0].unsqueeze(1) * 2, x.narrow(1, 1, 2)], dim=1),
        lambda x: x.flatten(2).mean(-1) + x.sum((2, 3)) - x.mean(3).mean(2),
        lambda x: x.view(x.size(0), -1)[:, 5:9].clamp(max=0.5) @ torch.ones(4, 2),
        lambda x: F.hardsigmoid(x.clamp(min=torch.arange(3.0).view(3, 1, 1))) + torch.ones_like(x),
        lambda x: (x.sigmoid(), x.mul_(2))[1].to(torch.float32).contiguous(),
        lambda x: F.relu(x.flatten(1) * torch.arange(48), inplace=True),
    ],
)
def test_functional_calls(function, path):
    export(Apply(function), torch.randn(1, 3, 4, 4), path)
    assert_matches(Apply(function), path, (1, 3, 4, 4))


def write_through_view(x):
    y = x * 2
    y[:, :1].relu_()
    return y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x * x.mean((2, 3), keepdim=True), "multiplies"),
        (lambda x: x + x.mean((2, 3), keepdim=True), "broadcasts"),
        (lambda x: x + torch.arange(4), "varies over"),
        (lambda x: x if x.sum() > 0 else -x, "may branch"),
        (lambda x: x + torch.randn(3, 1, 1), "random"),
        (lambda x: F.dropout(x), "training mode"),
        (lambda x: x.transpose(2, 3), "other than the channels"),
        (lambda x: x.softmax(-1), "dimension -1"),
        (lambda x: x.double(), "float64"),
        (lambda x: (x, -x), "2 tensors"),
        (lambda x: F.pad(x, (1, 1, 1, 1), "reflect"), "reflect"),
        (lambda x: F.adaptive_avg_pool2d(x, 7), "uneven"),
        (lambda x: x + random.random(), "second, random input"),
        (write_through_view, "through a view"),
    ],
)
def test_refusals_leave_the_old_file(function, message, path):
    path.write_text("old")
    with pytest.raises(LoupeError, match=rf"(?s){message}.*torch\.onnx\.export"):
        export(Apply(function), torch.randn(1, 3, 4, 4), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_every_refused_op_has_its_module_and_line(path):
    model = nn.Sequential(nn.GELU(), nn.ReLU(), Apply(lambda x: x.tanh()[:, :, 1:]))
    with pytest.raises(LoupeError, match="3 ops") as caught:
        export(model, torch.randn(1, 4, 4, 4), path)
    for text in ("gelu in 0 at test_export.py:", "tanh in 2 at", "getitem in 2 at", "4 channels"):
        assert text in str(caught.value)


def test_state_that_is_kept_between_calls_is_refused(path):
    def accumulate(x, holder):
        holder.total = holder.total + 1
        return x + holder.total

    holder = nn.Module()
    holder.register_buffer("total", torch.zeros(1))
    with pytest.raises(LoupeError, match="keep state"):
        export(Apply(accumulate, holder), torch.randn(1, 3, 4, 4), path)
    assert holder.total == 0


def test_a_wrongly_written_file_never_gets_its_name(path, monkeypatch):
    write = exporting.write_network
    monkeypatch.setattr(exporting, "write_network", lambda to, root: write(to, root.operands[0]))
    with pytest.raises(LoupeError, match="differs from the model"):
        export(nn.Sequential(nn.Conv2d(3, 3, 1), nn.ReLU()), torch.randn(1, 3, 4, 4), path)
    assert not list(path.parent.iterdir())


def test_the_model_the_input_and_the_random_state_stay(path):
    model, x = nn.Sequential(nn.ReLU(True), nn.BatchNorm2d(3)), torch.randn(2, 3, 4, 4)
    before, state = x.clone(), torch.get_rng_state()
    export(model, x, path)
    assert model[1].training and not model[1].running_mean.any()
    assert torch.equal(x, before) and torch.equal(state, torch.get_rng_state())


def test_softmax_is_exported_and_called_approximate(path):
    model, x = nn.Sequential(nn.Linear(8, 10), nn.Softmax(-1)), torch.randn(1, 8) * 9
    with pytest.warns(UserWarning, match="softmax is approximate"):
        result = export(model, x, path)
    assert "approximate" in str(result) and "approximate" in result._repr_html_()
    assert 0 < (load_as_module(path)(x) - model(x)).abs().max() < 2e-3


def test_depth_is_limited_by_the_runtime_and_not_by_python(path):
    export(nn.Sequential(*[nn.ReLU()] * 1000), torch.randn(1, 3, 2, 2), path)
    with pytest.raises(LoupeError, match="nest 3,000 deep"):
        export(nn.Sequential(*[nn.ReLU()] * 3000), torch.randn(1, 3, 2, 2), path)


def test_more_functions_than_ids(path):
    model = Apply(lambda x: torch.cat([x.relu().abs() for _ in range(3400)], 1))
    assert "10,201 functions" in str(export(model, torch.randn(1, 1, 1, 2), path))


def test_recipes_stay_small(path):
    depthwise = nn.Sequential(nn.Conv2d(3, 256, 1), nn.Conv2d(256, 256, 3, groups=256))
    assert export(depthwise, torch.randn(1, 3, 4, 4), path).nbytes < 4 * 256 * 256 * 9 / 4
    wide = nn.Sequential(nn.Linear(4, 2000), with_statistics(nn.BatchNorm1d(2000)))
    assert export(wide, torch.randn(1, 4), path).nbytes < 50_000


def test_the_command_warns_without_weights(path):
    weights = path.with_name("weights.pt")
    torch.save((model := nn.Linear(4, 2)).state_dict(), weights)
    words = ["torch.nn:Linear", "-a", "4", "-a", "2", "--input", "1,4", "-o", str(path)]
    assert "usually random" in CliRunner().invoke(command, words).stderr
    result = CliRunner().invoke(command, [*words, "--weights", str(weights)])
    assert "Relative error" in result.stdout and not result.stderr
    assert_matches(model, path, (1, 4))


def classifier():
    block = Apply(lambda x, conv: F.relu6(conv(x) * 0.5 + x), nn.Conv2d(4, 4, 3, 1, 1, groups=2))
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3, bias=False), with_statistics(nn.BatchNorm2d(4)), nn.PReLU(4), block),
        *(nn.MaxPool2d(2), nn.Upsample(scale_factor=2), nn.AvgPool2d(3, 1, 1), nn.LeakyReLU()),
        Apply(lambda x: torch.cat([x.chunk(2, 1)[1], x[:, :2]], -3)),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(16, 5)),
    ).eval()


@needs_saved
def test_save_works_from_the_output_and_warns_of_an_unseen_start(path, recwarn):
    model, x = classifier(), torch.randn(1, 3, 10, 10)
    thexport.save(path, model(x.clone().requires_grad_()))
    assert not recwarn
    with pytest.warns(UserWarning, match="first trainable layer"):
        thexport.save(path, model(x))
    assert_matches(model, path, x.shape)


def after_backward(model, x):
    (y := model(x)).sum().backward()
    return y


def with_frozen(name):
    return lambda model, x: (model.get_parameter(name).requires_grad_(False), model(x))[1]


@pytest.mark.parametrize(
    "make",
    [
        lambda model, x: model(x).detach(),
        lambda model, x: model(x) + 3,
        lambda model, x: model(x).tanh(),
        lambda model, x: model(x) + model(x * 2),
        lambda model, x: model.train()(x),
        lambda model, x: model[:2].train()(x),
        lambda model, x: ((y := model(x)).data.mul_(2), y)[1],
        after_backward,
        *map(with_frozen, ["1.bias", "3.layers.0.bias", "12.bias"]),
    ],
)
def test_save_refuses_where_the_graph_does_not_tell(make, path):
    with pytest.raises(LoupeError, match=r"torchloupe\.export"):
        thexport.save(path, make(classifier(), torch.randn(2, 3, 10, 10)))
    assert not list(path.parent.iterdir())
