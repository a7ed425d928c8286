"""See inside PyTorch models: record one real run, and get every view from it."""

from torchloupe.analysis.costs import register_formula
from torchloupe.errors import LoupeError
from torchloupe.graphing import autograd_graph, key_graph
from torchloupe.recording import Recording
from torchloupe.render.costs import Costs
from torchloupe.render.graphs import Graph
from torchloupe.render.log import Log
from torchloupe.render.summary import Summary
from torchloupe.running import record, summary, watch
from torchloupe.thnets import Export, export
from torchloupe.trace import Op, Source, TensorInfo

__all__ = [
    "Costs",
    "Export",
    "Graph",
    "Log",
    "LoupeError",
    "Op",
    "Recording",
    "Source",
    "Summary",
    "TensorInfo",
    "autograd_graph",
    "export",
    "key_graph",
    "record",
    "register_formula",
    "summary",
    "watch",
]
