"""Every view of a recording, as text. This must not import torch."""

import torchloupe as loupe


def every_view(recording):
    views = {
        "log": lambda: recording.log(arguments=True, memory=True),
        "summary": recording.summary,
        "costs": recording.costs,
        "diagnosis": recording.diagnose,
        "graph": lambda: recording.graph().to_dot(),
        "autograd": lambda: recording.autograd(show_attrs=True, show_saved=True).to_dot(),
    }
    texts = {}
    for name, view in views.items():
        try:
            texts[name] = str(view())
        except loupe.LoupeError as refusal:
            texts[name] = f"refused: {refusal}"
    return texts
