"""Our multiply-adds against torchvision's published figure, on every classification model."""

import warnings

import torch
from torchvision import models

import torchloupe as loupe


def measured(name, weights):
    size = weights.transforms().crop_size[0]
    options = {"image_size": size} if name.startswith("vit") else {}
    step = loupe.estimate(
        lambda: models.get_model(name, **options).eval(), torch.empty(1, 3, size, size)
    )
    return round(step.flops / 2e9, 3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = models.list_models(models)
    wrong = []
    for name in names:
        weights = models.get_model_weights(name).DEFAULT
        if (found := measured(name, weights)) != weights.meta["_ops"]:
            wrong.append(f"{name}: {found} against {weights.meta['_ops']}")
    print(
        f"GMACs as published for {len(names) - len(wrong)} of {len(names)} models", *wrong, sep="\n"
    )
    raise SystemExit(bool(wrong))
