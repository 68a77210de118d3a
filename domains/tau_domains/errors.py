"""The errors and warnings that are not bugs, and help with wording them."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_on_warning: ContextVar[Callable[[str], None] | None] = ContextVar("on_warning", default=None)


class InputError(Exception):
    """Bad usage, input or set-up. The message is one line that names the cause and the next step."""


class InputWarning(UserWarning):
    """Part of the input was left out, or gives reason to doubt a score. The message names the cause and next step."""


class Refusal(Exception):
    """Raise this in a tool to turn a call down. The agent reads `Error: <message>`, and nothing is changed."""

    def __init__(self, message: str, /, **values: object) -> None:
        # Values stay apart from the message so that a suite can word it its own way.
        super().__init__(message.format(**values) if values else message)
        self.template = message
        self.values = values


def warn(text: str) -> None:
    """Issue an `InputWarning`. A run stores these with its results, and the commands print them."""
    if handler := _on_warning.get():
        handler(text)
    else:
        warnings.warn(text, InputWarning, stacklevel=2)


@contextmanager
def collecting_warnings(show: Callable[[str], None]) -> Iterator[list[str]]:
    """Collect and show what `warn` is given. Unlike Python's own filters, this leaves other threads alone."""
    found: list[str] = []

    def take(text: str) -> None:
        if text not in found:
            found.append(text)
            show(text)

    token = _on_warning.set(take)
    try:
        yield found
    finally:
        _on_warning.reset(token)


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not one of `known`."""
    names = list(known)
    advice = filter(None, [did_you_mean(name, names), _choose_from(names)])
    return InputError(f"Unknown {what} {name!r}. {' '.join(advice)}")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest of the known names, or all of them if none is close."""
    names = list(known)
    return did_you_mean(name, names) or _choose_from(names)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest of the known names, or "" if none is close."""
    close = closest(name, known)
    return f"Did you mean {close!r}?" if close else ""


def closest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is most likely a misspelling of."""
    return next(iter(get_close_matches(name.strip().lower()[:100], list(known), n=1)), None)


def _choose_from(names: list[str]) -> str:
    return f"Choose from: {', '.join(names) or 'nothing'}."
