"""Pictures of the forward graph, the autograd graph and key flow."""

from torchloupe.render.graphs.from_trace import (
    AutogradOptions,
    GraphOptions,
    forward_graph,
    recorded_autograd_graph,
)
from torchloupe.render.graphs.graph import Graph

__all__ = ["AutogradOptions", "Graph", "GraphOptions", "forward_graph", "recorded_autograd_graph"]
