import sys

import pytest
from click.testing import CliRunner

from torchloupe.cli import cli

NET = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width, act="relu"):
        super().__init__()
        self.words = nn.Embedding(5, width)
        self.head = nn.Linear(width, 2)
        self.act = getattr(torch, act)

    def forward(self, tokens, scale=None):
        x = self.act(self.words(tokens))
        return self.head(x if scale is None else x * scale)

class Report(nn.Linear):
    def forward(self, x):
        return x.new_zeros(int(self.weight.sum()), int(self.training))

built = nn.Linear(4, 3)

def with_inputs():
    return Net(4), (torch.zeros(7, dtype=torch.long),)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in a folder that holds `net.py`."""
    (tmp_path / "net.py").write_text(NET)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda *words: CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    sys.modules.pop("net", None)
