"""A quick sample of the zoo, and proof that its checks can fail."""

import pytest
import torch
from torch import nn

from zoo import catalogue
from zoo.case import Case
from zoo.checks import Trial, problems_of

SAMPLE = """torchvision:squeezenet1_1 torchvision:lraspp_mobilenet_v3_large torchvision:r3d_18
    timm:convnext_atto timm:vit_tiny_patch16_224 hf:llama hf:mixtral hf:mamba hf:whisper hf:wav2vec2
    hf:switch_transformers
    hf:t5.generate pyg:GAT pyg:to_hetero torchrl:ActorValueOperator torchrl:REDQLoss"""


@pytest.mark.parametrize("name", SAMPLE.split())
def test_a_real_model_passes_every_check(name):
    assert name in catalogue.names([name.partition(":")[0]])
    assert problems_of(name) == []


class Counting(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * self.calls


class ThroughANumber(nn.Linear):
    def forward(self, x):
        return super().forward(x), torch.tensor(x.sum().item())


class WithASpareLayer(nn.Linear):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.spare = nn.Linear(1, 1)


@pytest.mark.parametrize(
    ("kind", "failing"),
    [(Counting, "output"), (ThroughANumber, "paths"), (WithASpareLayer, "findings")],
)
def test_the_checks_can_fail(kind, failing, tmp_path):
    problems = Trial(Case(kind(4, 4), lambda: (torch.randn(2, 4),)), tmp_path).run()
    assert failing in [problem.partition(":")[0] for problem in problems]
