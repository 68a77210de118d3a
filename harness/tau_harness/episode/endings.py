"""Decide whether an episode that ended early is failed or unscored. `errors.blame` has read any error first."""

from tau_harness.agents import Agent, OutOfTime, has_acted, has_connected
from tau_harness.errors import AgentError, BadReply, EpisodeError, describe
from tau_server.log import Ending, Event

NEVER_CONNECTED = "The client never connected to the server."


def ending_for(error: BaseException | None, agent: Agent, log: list[Event], seconds: float) -> Event:
    """Return the last event of an episode that this error ended. With no error, its log has ended by itself."""
    ending: Ending = "aborted"
    took_part = has_acted(log) or isinstance(error, BadReply)
    evidence = error.evidence if isinstance(error, EpisodeError) else ""
    if error is None:
        end = log[-1]
        left_at_once = end.ending == "customer_left" and not any(event.kind == "agent" for event in log)
        if end.ending == "aborted" or left_at_once or not agent.must_connect or has_connected(log):
            return end
        text = end.text
    elif isinstance(error, AgentError):
        ending, text = "agent_error" if took_part or not agent.external else "aborted", str(error)
    elif isinstance(error, OutOfTime):
        evidence = f"silent after {seconds:g} s"
        if agent.fails_by_time and took_part:
            ending, text = "time_limit", f"It took more than {seconds:g} s."
        else:
            text = f"The agent gave no answer within {seconds:g} s. Raise --episode-timeout if it is only slow."
    else:
        text = describe(error)
    # Doing nothing passes many tasks, so a client that never reached its tools must not be graded.
    if agent.must_connect and isinstance(error, AgentError | OutOfTime | None) and not has_connected(log):
        ending, text, evidence = "aborted", f"{NEVER_CONNECTED} {text}".strip(), "no request reached the server"
    return Event(kind="end", ending=ending, text=text, evidence=evidence or (type(error).__name__ if error else ""))
