"""The `tau-harness` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
from collections.abc import Callable, Sequence
from functools import wraps

from cyclopts import App, Parameter

from tau_harness.cli.authoring import check, export_tasks, generate, new
from tau_harness.cli.desktop import install
from tau_harness.cli.results import compare, diagnose, export, report, show
from tau_harness.cli.run import replay, run
from tau_harness.signals import handle_signals
from tau_server.console import notice, only_results_on_stdout, run_app

COMMANDS: tuple[Callable[..., object], ...] = (
    *(run, replay, install),
    *(show, report, compare, export, diagnose),
    *(new, check, generate, export_tasks),
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Whatever affects the whole process is done here, and never by the library."""
    handle_signals()
    # The libraries and the database are millions of objects that last the whole run, and scanning them takes seconds.
    gc.set_threshold(20_000, 20, 100)
    atexit.register(gc.freeze)  # spares the exit a last scan of every object
    app = App(
        name="tau-harness",
        help="τ-bench for any MCP client. With no command, it runs an evaluation: tau-harness --server retail -k 8",
        usage="Usage: tau-harness COMMAND [OPTIONS]",  # to work it out, cyclopts would read every flag once more
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    app.default(_guarded(run))
    for position, command in enumerate(COMMANDS):
        app.command(_guarded(command), sort_key=position)
    run_app(app, arguments)


def _guarded(command: Callable[..., object]) -> Callable[..., object]:
    """Keep standard output for the command's result, and print its warnings as they come."""

    @wraps(command)
    def guarded(*arguments: object, **keywords: object) -> object:
        from tau_domains.errors import collecting_warnings

        with only_results_on_stdout(), collecting_warnings(notice):
            return command(*arguments, **keywords)

    return guarded
