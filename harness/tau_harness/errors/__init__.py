"""How an episode can be cut short. Whose doing it was decides between failed and unscored."""

from tau_harness.config.secrets import redacted
from tau_server.control_client import ServerError


class EpisodeError(Exception):
    """Ends an episode early. `evidence` is what decided whose fault that was, such as `status 429`."""

    def __init__(self, message: str, evidence: str = "") -> None:
        super().__init__(message)
        self.evidence = evidence


class AgentError(EpisodeError):
    """The agent's own doing, such as an empty reply or its context overflowing. The episode has failed."""


class BadReply(AgentError):
    """A reply that no customer could use. To give one is to act, so it fails a client even as its first."""


class Unscored(EpisodeError):
    """Not the agent's doing, such as a provider's outage. The episode is played again on resume."""


class Ended(Exception):
    """The session ended in the middle of the agent's turn."""


def describe(error: BaseException) -> str:
    known = isinstance(error, AgentError | Unscored | ServerError)
    return redacted(str(error) if known else f"{type(error).__name__}: {error}")[:600]
