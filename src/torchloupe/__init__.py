"""See inside PyTorch models: record one real run, and get every view from it."""

from torchloupe.errors import LoupeError
from torchloupe.recording import Recording
from torchloupe.render.log import Log
from torchloupe.render.summary import Summary
from torchloupe.running import record, summary, watch
from torchloupe.trace import Op, Source, TensorInfo

__all__ = [
    "Log",
    "LoupeError",
    "Op",
    "Recording",
    "Source",
    "Summary",
    "TensorInfo",
    "record",
    "summary",
    "watch",
]
