"""What `make demo` shows: the views of torchvision's ResNet-50."""

import torch
from torchvision.models import resnet50

import torchloupe as loupe

model, image = resnet50().eval(), torch.randn(1, 3, 224, 224)
recording = loupe.record(model, image)
print(recording.summary(), end="\n\n")
print(recording.log(), end="\n\n")
