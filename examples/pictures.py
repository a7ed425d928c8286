"""Draw the demo's graphs. Run as a script, it rewrites the pictures in docs/images."""

from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn
from torchvision import models

import torchloupe as loupe


def resnet50():
    with torch.device("meta"):
        return loupe.record(models.resnet50().eval(), torch.empty(1, 3, 224, 224)).graph()


def vit():
    with torch.device("meta"):
        recording = loupe.record(models.vit_b_16().eval(), torch.empty(1, 3, 224, 224))
    return recording.graph(theme="dark")


def crash():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 32 * 32, 10))
    images = torch.randn(1, 3, 32, 32)
    try:
        with loupe.watch(model) as recording:
            model(images)
    except RuntimeError:
        return recording.graph()


def autograd():
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
    return loupe.autograd_graph(model(torch.randn(32, 8)).mean(), model, show_saved=True)


def keys():
    from tensordict import TensorDict
    from tensordict.nn import NormalParamExtractor, TensorDictModule
    from torchrl.modules import ActorValueOperator, ProbabilisticActor, TanhNormal, ValueOperator

    head = nn.Sequential(nn.Linear(64, 8), NormalParamExtractor())
    model = ActorValueOperator(
        TensorDictModule(nn.Linear(17, 64), ["observation"], ["hidden"]),
        ProbabilisticActor(
            TensorDictModule(head, ["hidden"], ["loc", "scale"]),
            in_keys=["loc", "scale"],
            distribution_class=TanhNormal,
            return_log_prob=True,
        ),
        ValueOperator(nn.Linear(64, 1), in_keys=["hidden"]),
    )
    batch = TensorDict(observation=torch.randn(32, 17), batch_size=[32])
    return loupe.key_graph(model, loupe.record(model, batch))


def main(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for draw in (resnet50, vit, crash, autograd, keys):
        path = Path(folder) / f"graph-{draw.__name__}.svg"
        if draw is keys and find_spec("torchrl") is None:
            print(f"Skipped {path.name}, which needs torchrl.")
        else:
            draw().save(path)
            print(f"Wrote {path}")


if __name__ == "__main__":
    main(Path(__file__).parent.parent / "docs" / "images")
