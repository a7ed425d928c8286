"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchloupe.errors import LoupeError

PathLike = str | os.PathLike[str]


def extension_of(path: PathLike, supported: Collection[str], what: str) -> str:
    """Return which of the `supported` extensions `path` has, in any letter case."""
    name = Path(path).name
    for extension in sorted(supported, key=len, reverse=True):
        if name.lower().endswith(extension):
            return extension
    raise LoupeError(
        f"Cannot tell from the name {name!r} how to save {what}. "
        f"End it with one of: {', '.join(supported)}."
    )


def target_of(path: PathLike) -> Path:
    """Return the file that saving to `path` would write, or refuse if that cannot work."""
    # Resolved, so that a symbolic link is written through and not replaced.
    target = Path(os.path.realpath(Path(path).expanduser()))
    if not target.parent.is_dir():
        raise LoupeError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if target.is_dir():
        raise LoupeError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which gets the name `path` if the block succeeds."""
    target = target_of(path)
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise LoupeError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_file(path: PathLike, content: str | bytes) -> None:
    """Replace `path` with `content`; text is written as UTF-8."""
    if isinstance(content, str):
        content = content.encode("utf-8", "backslashreplace")
    with replacing(path) as temporary:
        temporary.write_bytes(content)
