"""The commands that explain a run."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., object], ...] = ()
