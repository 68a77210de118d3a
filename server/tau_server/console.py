"""Printing for both commands, and what they do with bad usage, bad input and Ctrl-C."""

import errno
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from typing import NoReturn, TextIO

from cyclopts import App, CycloptsError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_verbose = ContextVar("verbose", default=False)
_results: ContextVar[TextIO | None] = ContextVar("results")


class OutputError(Exception):
    """Standard output cannot be written."""


def printable(text: str) -> str:
    """Spell out control characters, so that text from an agent cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    """Choose whether notices and progress are shown. The commands show them, and the library only if asked."""
    token = _verbose.set(verbose)
    try:
        yield
    finally:
        _verbose.reset(token)


def is_verbose() -> bool:
    return _verbose.get()


def notice(text: str, *, always: bool = False) -> None:
    """Print to standard error. `always` is for what a person must read for the run to go on."""
    if (always or is_verbose()) and sys.stderr:
        with suppress(OSError):  # a run must not die of its log
            print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def only_results_on_stdout() -> Iterator[None]:
    """Send what agents, tools and libraries print to standard error, where it cannot spoil a result."""
    token = _results.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.reset(token)


def print_text(text: str) -> None:
    """Print a result, with a ? for each character that the encoding of standard output lacks."""
    with _standard_output() as out:
        print(text.encode(out.encoding, "replace").decode(out.encoding), file=out, flush=True)


def print_bytes(parts: Iterable[bytes]) -> None:
    with _standard_output() as out:
        out.buffer.writelines(parts)
        out.buffer.flush()


def run_app(app: App, arguments: Sequence[str] | None) -> NoReturn:
    """Run a command that returns its exit status."""
    app.suppress_keyboard_interrupt = False
    _write_utf8_on_windows()
    with verbosity(True):
        try:
            status = app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        except CycloptsError as error:
            notice(f"{' '.join(str(error).split())} See `{app.name[0]} --help`.")
            status = 2
        except BaseException as raised:
            from tau_domains.errors import InputError

            cause = first_cause(raised)
            if isinstance(cause, InputError | OutputError):
                notice(str(cause))
                status = 2
            elif isinstance(cause, KeyboardInterrupt):
                status = 130
            elif _is_closed_pipe(cause) or isinstance(cause.__context__, BrokenPipeError):
                _discard(sys.stdout)  # rich, which prints the help, exits with 1 for it
                status = 141
            else:
                raise
    sys.exit(status or 0)


def first_cause(error: BaseException) -> BaseException:
    """Return the first error within an exception group. Task groups wrap whatever passes through them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    if (out := _results.get(sys.stdout)) is None:
        raise OutputError("Standard output is closed. Send it to a file or a terminal.")
    try:
        yield out
    except OSError as error:
        _discard(out)
        if _is_closed_pipe(error):
            raise BrokenPipeError from None
        raise OutputError(f"Cannot write to standard output: {error.strerror}. Send it elsewhere.") from None


def _is_closed_pipe(error: BaseException) -> bool:
    """Tell whether a write failed because its reader has gone. Windows calls that an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return not (error.filename or error.winerror)
    return isinstance(error, BrokenPipeError)


def _write_utf8_on_windows() -> None:
    """Write UTF-8 into pipes and files too, where Python would use a code page that lacks most scripts."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _discard(stream: TextIO) -> None:
    """Point a broken stream at nothing, or Python would complain when it flushes it at exit."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def counted(number: int, noun: str) -> str:
    """Return a count with its noun, such as "1 task" or "1,200 tasks"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
