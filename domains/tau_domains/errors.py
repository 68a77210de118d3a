"""The two kinds of trouble that are not bugs."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage, input or set-up. The message is one line that names the cause and the next step."""


class Refusal(Exception):
    """Raise this in a tool to turn a call down. The agent reads `Error: <message>`, and nothing is changed."""

    def __init__(self, message: str, /, **values: object) -> None:
        # Values stay apart from the message so that a suite can word it its own way.
        super().__init__(message.format(**values) if values else message)
        self.template = message
        self.values = values


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`."""
    names = list(known)
    close = get_close_matches(name.lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{guess} Choose from: {', '.join(names)}.")
