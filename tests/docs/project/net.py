"""The model that the docs' examples speak of."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.LazyConv2d(4, 3)
        self.layer1 = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.head = nn.Linear(4, 10)

    def forward(self, x, mask=1):
        return self.head(self.layer1(self.encoder(x))) * mask


def built():
    model = Net()
    model(torch.zeros(1, 3, 8, 8))
    return model
