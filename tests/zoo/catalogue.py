"""Every model of the zoo, by a name such as `timm:resnet50`."""

import importlib

FAMILIES = {
    "torchvision": "zoo.torchvision_models",
    "timm": "zoo.timm_models",
    "hf": "zoo.hugging_face_models",
    "pyg": "zoo.pyg_models",
    "torchrl": "zoo.torchrl_models",
}


def names(families=FAMILIES):
    return [f"{family}:{name}" for family in families for name in _family(family).NAMES]


def build(name):
    family, _, model = name.partition(":")
    return _family(family).build(model)


def _family(family):
    return importlib.import_module(FAMILIES[family])
