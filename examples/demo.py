"""What `make demo` shows: the views of torchvision's ResNet-50, and pictures in `demo/`."""

import pictures
import torch
from torchvision.models import resnet50

import torchloupe as loupe

model, image = resnet50().eval(), torch.randn(1, 3, 224, 224)
recording = loupe.record(model, image)
for view in (recording.log(), recording.summary(), recording.costs()):
    print(view, end="\n\n")
pictures.main("demo")
