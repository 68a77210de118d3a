"""Made-up runs for the report's tests, and ways to read its page."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from support.commands import builtin
from tau_domains.task import Task
from tau_harness.config.settings import Settings
from tau_harness.results.types import Episode, Verdict
from tau_harness.results.writer import save_whole_run
from tau_server.log import Event

OUTCOMES = {"P": "passed", "F": "failed", "U": "unscored"}
MARKUP = '</script><!--<img src="x.png" onerror="document.title=1"><u>$\\frac{$ &amp; {{ 7*7 }}\x1b[2J\u202e'
SPELLED = MARKUP.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


@cache
def _no_records():
    """Retail without its database, which would take most of the time to store."""
    domain = builtin()[0]
    return replace(domain, tables={name: {} for name in domain.tables})


def make_run(trials, *, name="run.db", k=None, each=lambda episode: {}, task=None, identity=None, **settings):
    """A run with these outcomes, such as {"a": "PF"}. `each` gives further fields of an episode."""
    k = k or max(map(len, trials.values()))
    tasks = [Task(**{"id": key, "instruction": "Be brief.", **(task or {})}) for key in trials]
    about = {"domain": "retail", "suite": "builtin", "agent": "mine", "user": "scripted", "seed": 0, **(identity or {})}
    log = [Event(kind="customer", text="Hello."), Event(kind="end", ending="customer_left")]
    played = []
    for key, letters in trials.items():
        for trial, letter in enumerate(letters):
            verdict = Verdict(outcome=OUTCOMES[letter], reasons=[] if letter == "P" else ["It went wrong."])
            episode = Episode(task=key, trial=trial, log=log, verdict=verdict, steps=1)
            played.append(episode.model_copy(update=each(episode)))
    chosen = Settings(out=Path(name), k=k, **settings)
    return save_whole_run(chosen, "", _no_records(), tasks, dict.fromkeys(trials, k), {}, played, identity=about)


def wait_for_episode(page, task, trial):
    page.locator("dialog[open] h2", has_text=f"Task {task}, trial {trial}").wait_for()


def focused(page):
    return page.locator(":focus").get_attribute("aria-label")


def listed(page):
    return page.locator("#grid .task b").all_inner_texts()


def says(page, selector, text):
    """Wait until the element has this text, as searching and opening are not done at once."""
    page.locator(selector, has_text=text).first.wait_for()


def fits(page):
    """Whether nothing has to be scrolled sideways."""
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('dialog[open], dialog[open] .pane')]"
        ".every((part) => part.scrollWidth <= part.clientWidth)"
    )
