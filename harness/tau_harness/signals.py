"""Turn Ctrl-C and SIGTERM into one orderly stop."""

import atexit
import os
import signal
import time
from collections.abc import Callable

SECONDS_BEFORE_FORCE = 2  # an earlier second Ctrl-C is a repeat, as a terminal and a wrapper each send one

on_interrupt: list[Callable[[], object]] = []
"""What to cancel, while an event loop runs."""


def handle_signals() -> None:
    """Make Ctrl-C and SIGTERM one orderly stop, however often they come. Only a command may call this."""
    first: list[float] = []

    def stop(*_signal: object) -> None:
        if first:
            if time.monotonic() - first[0] > SECONDS_BEFORE_FORCE:
                os._exit(130)
            return
        first.append(time.monotonic())
        if not on_interrupt:
            raise KeyboardInterrupt
        # Raised inside the event loop, it could land between any two lines of a library, and hang that.
        for cancel in on_interrupt:
            cancel()

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, stop)
    # Python drops our handlers as it shuts down, and a late repeat would then replace the exit status.
    for number in (signal.SIGTERM, signal.SIGINT):
        atexit.register(signal.signal, number, signal.SIG_IGN)
