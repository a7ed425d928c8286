"""The recordings that the report's tests share."""

import random
from contextlib import suppress
from functools import cache

import torch
from torch import nn

import torchloupe as loupe
from cases import faults


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(8), nn.Linear(8, 8)

    def forward(self, x, mask):
        return x + self.mix(self.norm(x)).tanh() * mask


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(5, 8), nn.Linear(8, 3)
        self.blocks = nn.ModuleList(Block() for _ in range(6))

    def forward(self, x, mask):
        x = self.embed(x)
        for block in self.blocks:
            x = block(x, mask)
        return self.head(x)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(n, 2 * n, 3, padding=1) for n in (1, 2, 4))
        self.up = nn.ModuleList(nn.Conv2d(2 * n, n // 2, 3, padding=1) for n in (8, 4, 2))

    def forward(self, x):
        skips = []
        for layer in self.down:
            skips.append(layer(x).relu())
            x = nn.functional.max_pool2d(skips[-1], 2)
        for layer in self.up:
            x = layer(torch.cat([nn.functional.interpolate(x, scale_factor=2), skips.pop()], 1))
        return x


@cache
def training_step():
    model, x, mask = Stack(), torch.randn(2, 5), torch.ones(2, 8)
    with loupe.watch(model, numerics=True, timing=True) as recording:
        model(x, mask).sum().backward()
    return recording


def fault(name):
    case = faults.CASES[name]()
    with suppress(Exception), loupe.watch(case.model, numerics=True) as recording:
        case.step()
    return recording


@cache
def crash():
    model, x = UNet(), torch.randn(1, 1, 12, 12)
    with suppress(RuntimeError), loupe.watch(model) as recording:
        model(x)
    return recording


@cache
def loop():
    def unrolled(xs):
        state, states = xs[0], []
        for x in xs.unbind():
            state = (state + x).tanh()
            states.append(state)
        return torch.stack(states)

    return loupe.record(unrolled, torch.randn(1500, 2))


@cache
def tangle():
    def randomly_wired(x):
        values, choose = [x], random.Random(0).choice
        for _ in range(450):
            values.append(choose(values) * choose(values))
        return values[-12:]

    return loupe.record(randomly_wired, torch.ones(1))


@cache
def torchvision_model(name, size, **options):
    from torchvision import models

    with torch.device("meta"):
        return loupe.record(models.get_model(name, **options).eval(), torch.empty(1, 3, size, size))


@cache
def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_embd=12, vocab_size=9, bos_token_id=0, eos_token_id=0))
    mask = torch.tensor([[0, 1, 1, 1]])
    return loupe.record(model.eval(), torch.ones_like(mask), attention_mask=mask)


MODELS = {
    "resnet50": lambda: torchvision_model("resnet50", 224),
    "inception": lambda: torchvision_model("inception_v3", 299, init_weights=False),
    "densenet": lambda: torchvision_model("densenet121", 64),
    "gpt2": gpt2,
    "unet": lambda: loupe.record(UNet(), torch.randn(1, 1, 8, 8)),
    "loop": loop,
    "tangle": tangle,
}
