"""The commands for writing domains and tasks."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., object], ...] = ()
