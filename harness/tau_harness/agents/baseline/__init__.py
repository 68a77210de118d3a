"""A rule-based agent that needs no model."""

from tau_harness.agents import AgentKind
from tau_harness.agents.calibration import NULL


def baseline(domain: str) -> AgentKind:
    return NULL
