"""Pictures of the forward graph, the autograd graph and key flow."""

from torchloupe.render.graphs.graph import Graph
from torchloupe.render.graphs.views import (
    AutogradOptions,
    GraphOptions,
    forward_graph,
    recorded_autograd_graph,
)

__all__ = ["AutogradOptions", "Graph", "GraphOptions", "forward_graph", "recorded_autograd_graph"]
