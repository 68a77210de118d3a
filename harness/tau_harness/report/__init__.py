"""The report: one HTML file that works offline, made from a run file alone."""

import base64
import hashlib
import json
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tau_domains.suites.download import REPOSITORIES
from tau_harness.display import summary_text
from tau_harness.report import figures, saving
from tau_harness.report.figures import Figures
from tau_harness.report.payload import as_text, payload
from tau_harness.results.runfile import RunReader, read_run
from tau_harness.results.types import CAUSES, FINDINGS, Episode
from tau_harness.suites.labels import comparability, suite_label

STYLES = ("base.css", "overview.css", "grid.css", "episode.css")
SCRIPTS = ("data.js", "elements.js", "grid.js", "conversation.js", "episode.js")


def write_report(source: Path, out: Path | None, plots: Path | None, plot_format: str) -> list[Path]:
    """Returns the files written. If one of their names is taken by a file that is not ours, none is."""
    with read_run(source) as run:
        out = out or source.with_suffix(".html")
        saving.check_free(out)
        shown = Figures(run)
        contents = {out: _page(run, shown).encode(errors="replace")}
    if plots:
        from tau_harness.report.plots import run_plots  # matplotlib takes most of a second to import

        contents |= {plots / name: image for name, image in run_plots(shown, plot_format).items()}
    saving.save(contents)
    return list(contents)


def _page(run: RunReader, shown: Figures) -> str:
    templates = Environment(
        loader=PackageLoader(__name__, "page"),
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"percent": summary_text.percent, "dollars": summary_text.dollar_text, "words": figures.words}
    style, script = _joined(STYLES), _joined(SCRIPTS)
    index, chunks = payload(run, shown)
    return templates.get_template("report.html").render(
        run=run,
        link=_link,
        suite=suite_label(run.identity),
        caution=comparability(run.identity),
        setup={name: json.dumps(value, ensure_ascii=False) for name, value in run.identity.items()},
        figures=shown,
        summary=shown.summary,
        descriptions=CAUSES | FINDINGS,
        source=REPOSITORIES.get(shown.summary.suite),
        resume=summary_text.resume_command(shown.summary.model_copy(update={"run": run.path.name})),
        mark=saving.MARK,
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        index=index,
        chunks=chunks,
    )


def _link(episode: Episode) -> str:
    return "#" + urlencode({"task": as_text(episode.task), "trial": episode.trial})


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join(files(__name__).joinpath("page", name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    """As a Content-Security-Policy names an inline style or script."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
