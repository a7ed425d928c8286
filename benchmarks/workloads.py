"""The models and steps that the benchmarks share."""

import torch
from torch import nn


class TinyOpLoop(nn.Module):
    """The worst case for a recorder: three ops of about a microsecond, over and over."""

    def __init__(self, turns=1000):
        super().__init__()
        self.linear = nn.Linear(16, 16)
        self.turns = turns

    def forward(self, x):
        h, linear = x, self.linear
        for _ in range(self.turns):
            h = torch.tanh(linear(h) + x)
        return h


def resnet50(batch=1):
    from torchvision.models import resnet50

    return resnet50(), torch.randn(batch, 3, 224, 224)


def gpt2(batch=1):
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config()), torch.randint(50257, (batch, 64))


def training_step(model, x):
    """Return a function that runs forward, loss, backward and SGD."""
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def step():
        optimizer.zero_grad()
        output = model(x)
        logits = getattr(output, "logits", output).flatten(0, -2)
        labels = torch.zeros(len(logits), dtype=torch.long)
        nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()

    model.train()
    return step


def watched(run, *args, **options):
    """Return `run` under `watch`, with the time to finish the recording."""
    import torchloupe as loupe

    def watched_run():
        with loupe.watch(*args, **options) as recording:
            run()
        return recording

    return watched_run
