"""The operator's own Python code, named as MODULE:NAME or FILE.py:NAME."""

import math
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_harness.results.types import Episode
from tau_server.console import notice


def load(spec: str, option: str) -> Callable[..., Any]:
    place, _, name = spec.rpartition(":")
    if not (place and name):
        raise InputError(f"{option} {spec} names no function. Write MODULE:NAME or FILE.py:NAME.")
    # As with `python FILE` and `python -m`, the code may import what lies beside it.
    import_from(str(Path(place).parent.absolute() if place.endswith(".py") else Path.cwd()))
    try:
        found = vars(_import_file(Path(place)) if place.endswith(".py") else import_module(place))
    except Exception as error:
        raise InputError(f"{option}: cannot load {place}: {type(error).__name__}: {error}. Mend that first.") from None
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


class Metrics:
    """Each is a function from an episode to a number, or to None where it does not apply."""

    def __init__(self, specs: Sequence[str]) -> None:
        self._functions = {spec.rpartition(":")[2]: load(spec, "--metric") for spec in specs}
        if len(self._functions) < len(specs):
            raise InputError("Two --metric functions have the same name. Rename one.")
        self._broken: set[str] = set()

    def measure(self, episode: Episode) -> None:
        for name, function in self._functions.items():
            try:  # on a copy, so that a metric cannot change a verdict
                value = None if episode.outcome == "unscored" else function(episode.model_copy(deep=True))
                if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                    raise TypeError(f"it returned {value!r:.50}, which is not a finite number")
            except Exception as error:  # the episode was paid for, so it is kept
                value = None
                if name not in self._broken:
                    self._broken.add(name)
                    notice(f"The metric {name} is left out where it fails, as on task {episode.task}: {error!r}")
            if value is not None:
                episode.metrics[name] = float(value)
