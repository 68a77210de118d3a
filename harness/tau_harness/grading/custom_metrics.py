"""The user's own metrics, from `--metric`."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

from tau_domains.errors import InputError
from tau_harness.config.imports import load
from tau_harness.results.types import Episode
from tau_server.console import notice


class Metrics:
    """Each is a function from an episode to a number, or to None where it does not apply."""

    def __init__(self, specs: Sequence[str], given: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = {
            spec.rpartition(":")[2].rpartition(".")[2]: given.get(spec) or load(spec, "--metric") for spec in specs
        }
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
