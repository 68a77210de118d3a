"""The command that writes the report."""

from pathlib import Path
from typing import Literal

from tau_server.console import notice


def report(
    run: Path,
    /,
    *,
    out: Path | None = None,
    plots: Path | None = None,
    plot_format: Literal["svg", "png"] | None = None,
) -> int:
    """Write a run's scores, causes and conversations as one HTML file that works offline.

    Args:
        run: The run file.
        out: The file to write. The default is the run's name with .html.
        plots: A folder in which to save the plots as well.
        plot_format: The format of those plots. The default is svg.
    """
    from tau_domains.errors import InputError
    from tau_harness.report import write_report

    if plot_format and not plots:
        raise InputError("--plot-format is for --plots DIR. Give that, or leave it out.")
    for path in write_report(run, out, plots, plot_format or "svg"):
        notice(f"Wrote {path}")
    return 0
