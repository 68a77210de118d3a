"""τ-bench for any MCP client: run an evaluation, and read and compare its results.

>>> from tau_harness import evaluate
>>> evaluate(server="retail", k=8).pass_hat[8]  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tau_domains.errors import InputError
    from tau_harness.analysis.comparison import Comparison
    from tau_harness.analysis.summary import Summary
    from tau_harness.api import Run, compare, evaluate, evaluate_async, open_run
    from tau_harness.environment import Environment, Rollout, Step
    from tau_harness.results.types import Episode, Verdict
    from tau_server.log import Event
    from tau_server.sqlite import StorageError

__all__ = [
    "Comparison",
    "Environment",
    "Episode",
    "Event",
    "InputError",
    "Rollout",
    "Run",
    "Step",
    "StorageError",
    "Summary",
    "Verdict",
    "compare",
    "evaluate",
    "evaluate_async",
    "open_run",
]

# Imported on first use, because the MCP SDK takes most of a second and `--help` needs none of it.
_MODULES = {
    "tau_domains.errors": ("InputError",),
    "tau_harness.analysis.comparison": ("Comparison",),
    "tau_harness.analysis.summary": ("Summary",),
    "tau_harness.api": ("Run", "compare", "evaluate", "evaluate_async", "open_run"),
    "tau_harness.environment": ("Environment", "Rollout", "Step"),
    "tau_harness.results.types": ("Episode", "Verdict"),
    "tau_server.log": ("Event",),
    "tau_server.sqlite": ("StorageError",),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
