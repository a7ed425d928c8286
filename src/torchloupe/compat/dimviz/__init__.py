"""A drop-in for dimviz 0.1.0. Its rows are the ops as the user wrote them."""

from torchloupe.compat.dimviz import exporter
from torchloupe.compat.dimviz.exporter import export_log
from torchloupe.compat.dimviz.tracker import DimViz, DimVizTracker, visualize

__all__ = ["DimViz", "DimVizTracker", "export_log", "exporter", "visualize"]
