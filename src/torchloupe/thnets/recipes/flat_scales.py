"""Writing `a·x + c` on flat values, for which the runtime has only a square Linear."""

import numpy as np

from torchloupe.thnets.format import Function
from torchloupe.thnets.recipes.arithmetic import FLAT_SCALE
from torchloupe.thnets.recipes.values import check_size
from torchloupe.thnets.walking import functions_of, use_counts


def merge_flat_scales(root: Function) -> None:
    """Merge each scale into a Linear next to it, where nothing else uses what lies between."""
    functions = functions_of(root)
    uses = use_counts(functions)
    for outer in functions:
        inner = outer.operands[0]
        if inner is None or uses[inner] > 1:
            continue
        if outer.name == FLAT_SCALE and inner.name in ("Linear", FLAT_SCALE):
            (factor, shift), (weight, bias) = outer.tensors, inner.tensors
            outer.tensors = [(weight.T * factor.astype(np.float32)).T, bias * factor + shift]
            outer.name, outer.operands = inner.name, inner.operands
        elif outer.name == "Linear" and inner.name == FLAT_SCALE:
            (weight, bias), (factor, shift) = outer.tensors, inner.tensors
            # Folding in a large shift would subtract nearly equal numbers, and lose digits.
            if np.abs(shift).max() <= 16:
                outer.tensors = [weight * factor.astype(np.float32), bias + weight @ shift]
                outer.operands = inner.operands


def expand_flat_scale(function: Function) -> None:
    factor, shift = function.tensors
    check_size(len(factor), len(factor))
    weight = np.diag(factor.astype(np.float32))
    if len(factor) == 1:  # the runtime's Linear needs two features
        function.operands = [Function("Concat", function.operands * 2, {"dim": 1})]
        weight = np.pad(weight, ((0, 0), (0, 1)))
    function.name, function.tensors = "Linear", [weight, shift]
