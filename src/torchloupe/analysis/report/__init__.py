"""The facts behind the interactive report: boxes, their rows and order, and paths."""
