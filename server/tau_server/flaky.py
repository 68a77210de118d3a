"""Make calls fail by a seeded chance, as a real backend's do: some before they take effect, and some after."""

from collections.abc import Sequence

from tau_domains.domain import Result
from tau_domains.generation.chance import Chance
from tau_domains.shared_tools import HANDOFF
from tau_server.log import Event, Injected
from tau_server.rules import SessionOptions

NOTE = (
    "The backend is unreliable. A call may time out before it takes effect, or after it has, and the error is the "
    "same. When a call that changes something times out, read the records to see whether it took effect before you "
    "try again."
)
# Not marked as an MCP error, since some clients give up after two of those.
TIMED_OUT = Result(
    "Error: The backend timed out. The call may or may not have taken effect. Read the records to find out.", "refused"
)


def injected(options: SessionOptions, log: Sequence[Event], call: Event) -> Injected | None:
    """Decide whether the agent's next call fails. That depends only on the seed and on how many calls came before."""
    if not options.flaky or call.kind != "call" or call.name == HANDOFF:  # no record shows whether a transfer was made
        return None
    chance = Chance("flaky", options.flaky_seed, sum(event.kind == "call" for event in log))
    if not chance.happens(options.flaky):
        return None
    return "before" if chance.happens(0.5) else "after"


def with_note(policy: str, flaky: float) -> str:
    """Return the policy as the agent is given it."""
    return f"{policy}\n\n{NOTE}" if flaky else policy
