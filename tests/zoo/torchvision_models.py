"""Every model that torchvision lists, on the smallest input that it takes."""

import torch
from torchvision import models

from zoo.case import Case

NAMES = models.list_models()
_SIDES = {"inception_v3": 299, "quantized_inception_v3": 299, "maxvit_t": 224}


def build(name):
    task = models.get_model_builder(name).__module__.split(".")[2]
    builders = {
        "detection": detector,
        "segmentation": segmenter,
        "video": video_classifier,
        "optical_flow": flow_estimator,
    }
    return builders.get(task, classifier)(name)


def classifier(name):
    side = _SIDES.get(name, 64)
    options = {"image_size": 56 if name == "vit_h_14" else 64} if name.startswith("vit_") else {}
    if name.endswith(("googlenet", "inception_v3")):
        options = {"init_weights": False}
    side = options.get("image_size", side)
    return Case(models.get_model(name, **options), lambda: (torch.randn(2, 3, side, side),))


def segmenter(name):
    model = models.get_model(name, weights_backbone=None)
    return Case(model, lambda: (torch.randn(2, 3, 64, 64),))


def detector(name):
    options = {"weights_backbone": None, "num_classes": 3}
    if not name.startswith("ssd"):
        options |= {"min_size": 96, "max_size": 128}
    if "rcnn" in name:
        options |= {"box_batch_size_per_image": 8, "box_detections_per_img": 4}
        options |= {"rpn_post_nms_top_n_test": 20}

    def images():
        return [torch.rand(3, 96, 128), torch.rand(3, 96, 96)]

    def target():
        boxes = torch.tensor([[10.0, 10, 50, 60], [30, 20, 90, 80]])
        keypoints = torch.cat([30 + 20 * torch.rand(2, 17, 2), torch.ones(2, 17, 1)], 2)
        masks = torch.randint(2, (2, 96, 96), dtype=torch.uint8)
        found = {"boxes": boxes, "labels": torch.tensor([1, 2]), "masks": masks}
        return found | {"keypoints": keypoints}

    model = models.get_model(name, **options)
    return Case(model, lambda: (images(),), lambda: (images(), [target(), target()]))


def video_classifier(name):
    shape = {"mvit": (1, 3, 16, 224, 224), "s3d": (1, 3, 16, 224, 224)}.get(
        name.partition("_")[0], (2, 3, 4, 32, 32)
    )
    return Case(models.get_model(name), lambda: (torch.randn(shape),))


def flow_estimator(name):
    def frames():
        return torch.randn(1, 3, 128, 128), torch.randn(1, 3, 128, 128)

    return Case(models.get_model(name), frames)
