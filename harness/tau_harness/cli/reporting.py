"""The command that writes the report."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., object], ...] = ()
