"""Fill a page's template, with its styles, scripts and data inlined."""

import base64
import hashlib
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tau_harness.display import summary_text
from tau_harness.report import figures, saving
from tau_harness.report.payload import Chunks, Json, as_text
from tau_harness.suites.labels import comparability, suite_label

_SHARED = (
    *("base.css", "overview.css", "grid.css", "episode.css"),
    *("data.js", "elements.js", "conversation.js", "evidence.js", "viewer.js"),
)
_PARTS = {
    "report.html": (*_SHARED, "search.js", "filters.js", "grid.js", "episode.js"),
    "several.html": (*_SHARED, "several.css", "pair.js"),
}


def render(template: str, index: list[Json], chunks: Chunks, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {
        "percent": summary_text.percent,
        "dollars": summary_text.dollar_text,
        "agent_label": summary_text.agent_label,
        "how_to_complete": summary_text.how_to_complete,
        "words": figures.words,
        "shown_id": figures.shown_id,
        "suite_label": suite_label,
        "comparability": comparability,
    }
    templates.globals["link"] = _link
    style, script = (_joined(template, ending) for ending in (".css", ".js"))
    return templates.get_template(template).render(
        mark=saving.MARK,
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        index=as_text(index),
        chunks=chunks.packed(),
        **values,
    )


def _link(**parts: object) -> str:
    return "#" + urlencode(as_text(parts))


def _joined(template: str, ending: str) -> str:
    folder = files(__package__).joinpath("page")
    names = (name for name in _PARTS[template] if name.endswith(ending))
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    """Name an inline style or script as a Content-Security-Policy does."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
