"""Import the user's own function, named as MODULE:NAME or FILE.py:NAME."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from tau_domains.domain import digest
from tau_domains.errors import InputError


def load(spec: str, option: str) -> Callable[..., Any]:
    place, _, name = spec.rpartition(":")
    if not (place and name):
        raise InputError(f"{option} {spec} names no function. Write MODULE:NAME or FILE.py:NAME.")
    if place == "__main__" or "<" in name:  # a function that was passed to `evaluate`, and that no import can find
        raise InputError(
            f"The run began with the Python function {name}. Resume it with evaluate, and pass that again."
        )
    # As with `python FILE` and `python -m`, the code may import what lies beside it.
    import_from(str(Path(place).parent.absolute() if place.endswith(".py") else Path.cwd()))
    try:
        found = vars(_import_file(Path(place)) if place.endswith(".py") else import_module(place))
    except Exception as error:
        raise InputError(f"{option}: cannot load {place}: {type(error).__name__}: {error}. Fix that first.") from None
    if not callable(function := found.get(name)):
        raise InputError(f"{option}: {place} has no function {name!r}. Check the name.")
    return function  # type: ignore[no-any-return]


def import_from(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _import_file(path: Path) -> ModuleType:
    """It stays in `sys.modules`, where pydantic and pickle look for it later, under a name that hides no other."""
    module = ModuleType(f"{path.stem}_{digest(str(path))[:8]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
