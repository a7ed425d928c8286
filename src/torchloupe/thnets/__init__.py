"""The `.net` format of the thnets C runtime. Torch is imported only when `export` is called."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torchloupe.files import PathLike, extension_of
from torchloupe.thnets.result import Export

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["Export", "export"]


def export(model: Callable[..., Any], x: "Tensor", path: PathLike) -> Export:
    """Write the model, in eval mode, as a `.net` file for the thnets runtime.

    The file is read back and compared with the model, on `x` and on a second input, before it
    gets its name. The result holds the measured error. The model and `x` stay as they were.

    Args:
        model: A module or a function, from one float32 tensor to one.
        x: An example input, (N, C, H, W) or (N, F). One sample is enough.
        path: The file to write. It stays whole if the export is refused.

    Raises:
        LoupeError: The format cannot express the model, or the file computes something else.
    """
    extension_of(path, (".net",), "a thnets network")
    from torchloupe.thnets.exporting import export_checked, warn_if_approximate

    result = export_checked(model, x, path)
    warn_if_approximate(result)
    return result
