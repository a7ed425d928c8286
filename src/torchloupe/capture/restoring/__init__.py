"""Putting back what a run changed."""
