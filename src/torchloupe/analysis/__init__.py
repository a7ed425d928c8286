"""Trace in, facts out. Nothing here imports torch."""
