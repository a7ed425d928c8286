"""The jobs that other tools do, and how each tool's documentation says to ask for them.

Each function imports its tool, and returns a function that does the job once, to the finished
text or SVG.
"""

import contextlib
import io
from pathlib import Path


def loupe_summary(model, x):
    import torchloupe

    return lambda: str(torchloupe.summary(model, x))


def torchinfo_summary(model, x):
    import torchinfo

    return lambda: str(torchinfo.summary(model, input_data=x, verbose=0))


def pyg_summary(model, x):
    from torch_geometric.nn import summary

    return lambda: summary(model, x)


def torchlens_summary(model, x):
    import torchlens

    return lambda: str(torchlens.trace(model, x).summary())


def loupe_log(model, x):
    import torchloupe

    return lambda: str(torchloupe.record(model, x).log())


def dimviz_log(model, x):
    import dimviz

    def run():
        with contextlib.redirect_stdout(io.StringIO()), dimviz.DimViz():
            model(x)

    return run


def loupe_picture(model, x):
    import torchloupe

    return lambda: torchloupe.record(model, x).graph().save("graph.svg")


def torchview_picture(model, x):
    from torchview import draw_graph

    return lambda: draw_graph(model, input_data=x).visual_graph.pipe("svg")


def torchlens_picture(model, x):
    import torchlens

    def run():
        torchlens.trace(model, x).draw(vis_save_only=True, vis_fileformat="svg")
        assert any(Path().glob("*.svg"))

    return run


def loupe_autograd(model, x):
    import torchloupe

    return lambda: torchloupe.autograd_graph(logits(model(x)), model).save("graph.svg")


def torchviz_autograd(model, x):
    from torchviz import make_dot

    return lambda: make_dot(logits(model(x)), dict(model.named_parameters())).pipe("svg")


def loupe_flops(model, x):
    import torchloupe

    return lambda: torchloupe.record(model, x).costs().flops


def counter_flops(model, x):
    from torch.utils.flop_counter import FlopCounterMode

    def run():
        with FlopCounterMode(display=False) as counter:
            model(x)
        return counter.get_total_flops()

    return run


def logits(output):
    return getattr(output, "logits", output)


JOBS = {
    "Summary": {
        "torchloupe": loupe_summary,
        "torchinfo": torchinfo_summary,
        "PyG": pyg_summary,
        "torchlens": torchlens_summary,
    },
    "Shape log": {"torchloupe": loupe_log, "dimviz": dimviz_log},
    "Picture": {
        "torchloupe": loupe_picture,
        "torchview": torchview_picture,
        "torchlens": torchlens_picture,
    },
    "Autograd picture": {"torchloupe": loupe_autograd, "torchviz": torchviz_autograd},
    "FLOPs": {"torchloupe": loupe_flops, "FlopCounterMode": counter_flops},
}
NEEDS_GRADIENTS = {"Autograd picture"}
# It leaves torch's functions wrapped, so plain runs are timed only before it starts.
PATCHES_TORCH = {"torchlens"}
# What a user imports before the first result. Ours loads its recorder on first use.
IMPORTS = {
    "torchloupe": "torchloupe, torchloupe.capture.recorder, torchloupe.capture.building.replay",
    "torchinfo": "torchinfo",
    "PyG": "torch_geometric.nn",
    "torchlens": "torchlens; torchlens.trace",
    "dimviz": "dimviz",
    "torchview": "torchview",
    "torchviz": "torchviz",
    "FlopCounterMode": "torch.utils.flop_counter",
}
