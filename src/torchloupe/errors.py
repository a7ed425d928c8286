"""The one exception that torchloupe raises when it refuses something."""


class LoupeError(Exception):
    """A refusal. The message names the cause and the way out."""
