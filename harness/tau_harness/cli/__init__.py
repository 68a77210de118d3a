"""The `tau-harness` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import signal
from collections.abc import Callable, Sequence

from cyclopts import App, Parameter

from tau_harness.cli import authoring, explaining, reporting, running
from tau_server.command import run_app

app = App(
    name="tau-harness",
    help="τ-bench for any MCP client. With no command, it runs an evaluation: tau-harness --server retail -k 8",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
app.default(running.run)
_COMMANDS: tuple[Callable[..., object], ...] = (running.run, running.replay, *reporting.COMMANDS, *explaining.COMMANDS, *authoring.COMMANDS)
for _position, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_position)


def main(arguments: Sequence[str] | None = None) -> None:
    # A job runner's SIGTERM gets the same orderly stop as Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    run_app(app, arguments)
