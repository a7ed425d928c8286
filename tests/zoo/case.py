"""What a family of the zoo says about one model."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn


@dataclass
class Case:
    model: nn.Module
    # Returns new random inputs at each call: a tuple of arguments, or a dict of keywords.
    inputs: Callable[[], tuple | dict]
    training_inputs: Callable[[], tuple | dict] | None = None
    method: str | None = None  # run this method, such as `generate`, for inference
    trains: bool = True
