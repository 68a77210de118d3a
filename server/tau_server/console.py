"""What both commands do with bad usage, bad input and Ctrl-C."""

import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters spelled out, so that text from an agent cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_text(text: str) -> None:
    """To standard output, with a ? for each character that its encoding lacks."""
    print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))


def run_app(app: App, arguments: Sequence[str] | None) -> NoReturn:
    """Run a command that returns its exit status."""
    app.suppress_keyboard_interrupt = False
    try:
        status = app(
            arguments,
            exit_on_error=False,
            print_error=False,
            result_action="return_value",
        )
    except CycloptsError as error:
        notice(f"{' '.join(str(error).split())} See `{app.name[0]} --help`.")
        status = 2
    except BaseException as raised:
        from tau_domains.errors import InputError

        cause = first_cause(raised)
        if not isinstance(cause, InputError | KeyboardInterrupt | BrokenPipeError):
            raise
        if isinstance(cause, InputError):
            notice(str(cause))
        status = 2 if isinstance(cause, InputError) else 130 if isinstance(cause, KeyboardInterrupt) else 141
    sys.exit(status or 0)


def first_cause(error: BaseException) -> BaseException:
    """Task groups wrap whatever passes through them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
