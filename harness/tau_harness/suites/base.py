"""Each suite's rules for an episode: how it opens, how it stops, its limits, and how it is graded."""

from dataclasses import dataclass

from tau_domains.shared_tools import HANDOFF
from tau_harness.users import STOP
from tau_server.session import SessionOptions

GREETING = "Hi! How can I help you today?"
MARKERS = (STOP, "###TRANSFER###", "###OUT-OF-SCOPE###")


@dataclass(frozen=True)
class Rules:
    """The defaults are those of `builtin`."""

    options: SessionOptions
    greeting_seen: bool = False
    """The greeting that prompts the user is also the first message of the agent's history."""
    stop_markers: tuple[str, ...] = (STOP,)
    opening_can_stop: bool = True
    last_words_heard: bool = True
    """Words beside a stop marker reach the agent, which may finish its turn: "Yes, go ahead. ###STOP###"."""
    first_call_only: bool = False
    """Of several calls in one turn of a model, the rest are dropped."""
    asides_count: bool = False
    """Text beside tool calls counts as said, though the customer never gets it."""
    upstream: bool = False
    """The verdict is upstream's, and ours goes beside it."""
    user_temperature: float = 1
    agent_prompt: str = "{policy}"


RULES = {
    "builtin": Rules(SessionOptions(max_steps=100, ending_tools=(HANDOFF,))),
    "tau1": Rules(
        SessionOptions(max_steps=30, ending_tools=(HANDOFF,), failed_calls_end=True),
        opening_can_stop=False,
        last_words_heard=False,
        first_call_only=True,
        upstream=True,
    ),
    "tau3": Rules(
        SessionOptions(max_steps=200, all_steps_count=True, max_errors=10),
        greeting_seen=True,
        stop_markers=MARKERS,
        last_words_heard=False,
        asides_count=True,
        upstream=True,
        user_temperature=0,
        agent_prompt=(
            "<instructions>\nYou work in customer service. Help the customer, and keep to the policy below. In one "
            "turn, either write to the customer or call a tool, never both. Any JSON that you write must be valid.\n"
            "</instructions>\n<policy>\n{policy}\n</policy>"
        ),
    ),
}
