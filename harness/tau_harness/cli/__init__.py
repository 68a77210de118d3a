"""The `tau-harness` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import signal
from collections.abc import Callable, Sequence

from cyclopts import App, Parameter

from tau_harness.cli.authoring import check, export_tasks, generate, new
from tau_harness.cli.reporting import report
from tau_harness.cli.results import compare, diagnose, export, show
from tau_harness.cli.run import replay, run
from tau_server.console import run_app

COMMANDS: tuple[Callable[..., object], ...] = (
    *(run, replay),
    *(show, report, compare, export, diagnose),
    *(new, check, generate, export_tasks),
)


def main(arguments: Sequence[str] | None = None) -> None:
    # A job runner's SIGTERM gets the same orderly stop as Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    atexit.register(gc.freeze)  # spares the exit a last scan of every object
    app = App(
        name="tau-harness",
        help="τ-bench for any MCP client. With no command, it runs an evaluation: tau-harness --server retail -k 8",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    app.default(run)
    for position, command in enumerate(COMMANDS):
        app.command(command, sort_key=position)
    run_app(app, arguments)
