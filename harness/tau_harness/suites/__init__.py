"""The suites: each one's rules for an episode, and its prompts. Their data comes from `tau_domains.suites`."""

from tau_domains.shared_tools import HANDOFF
from tau_harness.models.text import MARKERS
from tau_harness.suites.base import Suite
from tau_harness.suites.prompts import Prompts
from tau_server.session import SessionOptions

SUITES = {
    "builtin": Suite(SessionOptions(max_steps=100, ending_tools=(HANDOFF,))),
    "hard": Suite(SessionOptions(max_steps=2000, ending_tools=(HANDOFF,))),
    "tau1": Suite(
        SessionOptions(max_steps=30, ending_tools=(HANDOFF,), failed_calls_end=True),
        opening_can_stop=False,
        last_words_heard=False,
        first_call_only=True,
        upstream=True,
    ),
    "tau3": Suite(
        SessionOptions(max_steps=200, all_steps_count=True, max_errors=10),
        Prompts(
            agent="<instructions>\nYou work in customer service. Help the customer, and keep to the policy below. In "
            "one turn, either write to the customer or call a tool, never both. Any JSON that you write must be "
            "valid.\n</instructions>\n<policy>\n{policy}\n</policy>"
        ),
        greeting_seen=True,
        stop_markers=MARKERS,
        last_words_heard=False,
        asides_count=True,
        upstream=True,
        user_temperature=0,
    ),
}
