"""Finding and building the model that `package.module:name` or `file.py:name` names."""

import difflib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from torchloupe.capture import frames
from torchloupe.cli.typed_values import ConstructorArguments
from torchloupe.errors import LoupeError

_FORMS = "package.module:name, path/to/file.py:name, timm:NAME or hf:REPO_OR_FOLDER"
_WEIGHT_FILES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors")


def build_named(spec: str, arguments: ConstructorArguments) -> Any:
    place, _, name = spec.rpartition(":")
    if not place or not name or not all(part.isidentifier() for part in name.split(".")):
        raise LoupeError(_explain_form(spec))
    is_file = place.lower().endswith(".py") or "/" in place or os.sep in place
    found: Any = _import_file(place) if is_file else _import_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            raise LoupeError(f"{place} has no {name!r}.{_suggest(found, part)}")
        found = getattr(found, part)
    if isinstance(found, nn.Module):
        if arguments:
            raise LoupeError(f"{spec} is already built, so it takes no --arg. Name its class.")
        return found
    if not callable(found):
        hint = _suggest(found, part) if inspect.ismodule(found) else ""
        raise LoupeError(
            f"{spec} is a {type(found).__name__}, not a model. Name a torch.nn.Module, its class, "
            f"or a function that builds one.{hint}"
        )
    _check_signature(found, name, arguments)
    with users_code(f"Building {spec}"):
        return found(*arguments.args, **arguments.kwargs)


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """Turn an exception from code that is not ours into one line that says where it arose."""
    argv = sys.argv
    sys.argv = argv[:1]  # a script that parses its options on import must not see ours
    try:
        with redirect_stdout(sys.stderr):
            yield
    except LoupeError:
        raise
    except (Exception, SystemExit) as error:
        steps = traceback.walk_tb(error.__traceback__)
        places = [(f.f_code.co_filename, n) for f, n in steps if frames.is_user_code(f.f_code)]
        where = f" at {Path(places[-1][0]).name}:{places[-1][1]}" if places else ""
        lines = [*str(error).strip().splitlines()[:4], *getattr(error, "__notes__", ())]
        message = f"{doing} failed{where}. {type(error).__name__}: " + "\n".join(lines)
        raise LoupeError(message) from error
    finally:
        sys.argv = argv


def _explain_form(spec: str) -> str:
    if spec.lower().endswith(_WEIGHT_FILES):
        return f"{spec} holds weights, not code. Name the model, and add --weights {spec}."
    if spec.lower().endswith(".py"):
        return f"Say which model in {spec} to use, as {spec}:NAME."
    place, _, name = spec.rpartition(".")
    guess = (
        f" Did you mean {place}:{name}?"
        if place and name.isidentifier() and ":" not in spec
        else ""
    )
    return f"Cannot tell what model {spec!r} is.{guess} MODEL is {_FORMS}."


def _import_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    with users_code(f"Importing {name}"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name is None or not f"{name}.".startswith(f"{error.name}."):
                raise
            raise LoupeError(
                f"There is no Python module named {error.name!r}. Install it, run from the folder "
                "that holds it, or give its file as path/to/file.py:name."
            ) from None


def _import_file(typed: str) -> ModuleType:
    path = Path(typed).expanduser().resolve()
    if not path.is_file():
        raise LoupeError(f"There is no file {typed}. Give its path from {Path.cwd()}.")
    # A file inside a package is imported as part of it, so that its relative imports work.
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = dict.fromkeys(map(str, (root, path.parent, Path.cwd())))
    name = ".".join(parts).removesuffix(".__init__")
    with users_code(f"Importing {typed}"):
        if len(parts) > 1 and parts[0] not in sys.modules and "." not in "".join(parts):
            return importlib.import_module(name)
        if name in sys.modules or name in sys.stdlib_module_names or "." in name:
            name = f"_torchloupe_{name.replace('.', '_')}"
        spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(path)))
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def _suggest(holder: object, name: str) -> str:
    names = [found for found in dir(holder) if not found.startswith("_")]
    lowered = {found.lower(): found for found in names}
    close = [lowered[match] for match in difflib.get_close_matches(name.lower(), lowered)]
    if close:
        return f" Did you mean {' or '.join(close)}?"
    models = (
        [found for found, value in vars(holder).items() if _is_model(value)]
        if inspect.ismodule(holder)
        else []
    )
    return f" Its models: {', '.join(models[:8])}." if models else ""


def _is_model(value: object) -> bool:
    return isinstance(value, nn.Module) or (
        isinstance(value, type) and issubclass(value, nn.Module)
    )


def _check_signature(builder: Any, name: str, arguments: ConstructorArguments) -> None:
    try:
        signature = inspect.signature(builder)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*arguments.args, **arguments.kwargs)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "none"
        raise LoupeError(
            f"Cannot build {name}: {error}. Pass its arguments as --arg NAME=VALUE. "
            f"It takes: {takes}."
        ) from None
