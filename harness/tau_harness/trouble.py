"""How an episode can be cut short. Whose doing it was decides between failed and unscored."""

import os
import re

from tau_server.control import ServerError

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_named_secrets: set[str] = set()


class AgentError(Exception):
    """The agent's own doing, such as an empty reply or its context overflowing. The episode has failed."""


class Unscored(Exception):
    """Not the agent's doing, such as a provider's outage. The episode is played again on resume."""


class Ended(Exception):
    """The session ended in the middle of the agent's turn."""


def describe(error: BaseException) -> str:
    known = isinstance(error, AgentError | Unscored | ServerError)
    return redacted(str(error) if known else f"{type(error).__name__}: {error}")[:600]


def secret(variable: str) -> str | None:
    """The value of a variable that the operator says holds a key, whatever its name."""
    _named_secrets.add(variable)
    return os.environ.get(variable)


def redacted(text: str) -> str:
    """Providers and clients echo keys in their errors, and what they say goes into a file that people publish."""
    for name, value in os.environ.items():
        if len(value) >= 8 and value in text and (name in _named_secrets or _SECRET_NAME.search(name)):
            text = text.replace(value, f"${name}")
    return text
