"""Torch in, trace out: the only code that runs inside a user's model."""
