"""The users without a script or a model: a person at the terminal, a stand-in for calibration, and a ticket."""

import os
import sys
from textwrap import indent

import anyio

from tau_domains.threads import in_thread
from tau_harness.errors import Unscored
from tau_harness.users import STOP, UserContext, typed_calls
from tau_server.console import notice


class HumanUser:
    def __init__(self, context: UserContext) -> None:
        self._scenario: str | None = context.task.instruction
        self._replies, self._tools = context.replies, context.tools

    async def reply(self, message: str) -> str:
        if self._scenario:
            notice(
                f"\nYou play the customer. Type /stop when you are done.\n\n{indent(self._scenario, '    ')}",
                always=True,
            )
            if self._tools:
                notice(f"\n{typed_calls.HINT}", always=True)
            self._scenario = None
        notice(f"\nAgent: {indent(message, '       ').lstrip()}", always=True)
        while True:
            line = str(await self._replies.next(self._ask))
            if not (self._tools and line.startswith("/")):
                return line
            notice(indent(await typed_calls.run(line, self._tools), "     | "), always=True)

    async def _ask(self) -> str:
        line = ""
        while not line.strip():
            print("You:   ", end="", file=sys.stderr, flush=True)
            if not (line := await _read_line()):
                raise Unscored("The person who played the customer closed the input.")
        return STOP if line.strip().lower() == "/stop" else line.strip()


async def _read_line() -> str:
    """Read a line, in a thread only where we cannot wait on the input. A thread would eat a line after Ctrl-C."""
    line = b""
    try:
        if sys.platform == "win32":  # which can wait only on sockets
            # Unbuffered, since Python aborts at exit if a thread still holds the buffer's lock.
            with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as raw:
                return (await in_thread(raw.readline)).decode("utf-8-sig", errors="replace")
        while not line.endswith(b"\n"):
            await anyio.wait_readable(sys.stdin.fileno())
            if not (byte := os.read(sys.stdin.fileno(), 1)):
                break
            line += byte
    except (OSError, ValueError):  # a file
        return await in_thread(sys.stdin.readline)
    return line.decode(errors="replace")


class StandInUser:
    """Gives `oracle` and `null`, which do not listen, the two turns that they need."""

    def __init__(self) -> None:
        self._lines = iter(["Hello, I need some help.", "Please go on."])

    async def reply(self, message: str) -> str:
        return next(self._lines, STOP)


class Ticket:
    """Opens an episode that has no customer with the task's ticket. It is never asked again."""

    def __init__(self, context: UserContext) -> None:
        self._text = context.task.ticket or ""

    async def reply(self, message: str) -> str:
        return self._text
