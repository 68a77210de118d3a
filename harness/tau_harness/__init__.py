"""Who plays and who judges: τ-bench for any MCP client.

>>> from tau_harness import evaluate
>>> evaluate(server="retail", k=8).pass_hat[8]  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tau_domains.errors import InputError
    from tau_harness.analysis.summary import Summary
    from tau_harness.api import evaluate
    from tau_harness.environment import Environment
    from tau_harness.results.types import Episode

__all__ = ["Environment", "Episode", "InputError", "Summary", "evaluate"]

# Imported on first use, because the MCP SDK takes most of a second and `--help` needs none of it.
_HOMES = {
    "Environment": "tau_harness.environment",
    "Episode": "tau_harness.results.types",
    "InputError": "tau_domains.errors",
    "Summary": "tau_harness.analysis.summary",
    "evaluate": "tau_harness.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
