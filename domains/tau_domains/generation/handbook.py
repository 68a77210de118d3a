"""Write a handbook of articles and dated notices from a seed, and look up the figures that it sets.

The text goes in the table `articles`, which agents search. The same figures go in `figures`, which no tool shows.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from tau_domains.database import Database, Record, Tables
from tau_domains.generation import difficulty
from tau_domains.generation.bulletins import Series, amend, draw
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import TODAY, ago

_FIXED = "fixed"


@dataclass(frozen=True)
class Topic:
    """A figure that has one article for each of its scopes, such as a return window for each department."""

    name: str
    scopes: Sequence[str]
    text: str
    """A sentence with `{scope}` and `{value}`."""
    unit: str
    """How a value is written, such as "{} days"."""
    values: Sequence[Any]
    applies_to: str
    """What a notice's start date is compared with, such as "orders placed"."""
    starts: range
    """How many days ago a notice may start."""


def page(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def write_handbook(
    chance: Chance, procedures: str, fixed: Record, topics: Sequence[Topic], series: Sequence[Series]
) -> Tables:
    """Return both tables. Each `## key | Title` section of `procedures` may quote `{figure}` and `{ids[key]}`."""
    writer = _Writer(chance)
    sections = re.findall(r"^## (\w+) \| (.+)\n((?:(?!## ).*\n)*)", procedures, re.MULTILINE)
    ids = {key: writer.numbers.pop() for key, _, _ in sections}
    for key, title, text in sections:
        writer.add(
            title, re.sub(r"(?<!\n)\n(?!\d\. |\n) *", " ", text.format(ids=ids, **fixed).strip()), number=ids[key]
        )
    figures = {f"{topic.name}/{scope}": writer.figure(topic, scope) for topic in topics for scope in topic.scopes}
    figures |= {f"bulletins/{one.name}": writer.bulletins(one) for one in series}
    return {"articles": dict(sorted(writer.articles.items())), "figures": {_FIXED: fixed, **figures}}


def fixed_figures(db: Database) -> Record:
    """Return the figures that are written into the procedures, and that no notice amends."""
    return db["figures"][_FIXED]


def figure(db: Database, topic: str, *scopes: str, on: str = TODAY) -> Any:
    """Return a topic's value on a date, for the first of the scopes that has an article. None if none has."""
    figures = db["figures"]
    for scope in scopes:
        if found := figures.peek(f"{topic}/{scope}"):
            started = [start for start in found["amended"] if start <= on]
            return found["amended"][max(started)] if started else found["first"]
    return None


class _Writer:
    def __init__(self, chance: Chance) -> None:
        self.chance = chance
        self.numbers = [f"KB{number}" for number in chance.sample(range(1000, 10000), 3000)]
        self.articles: dict[str, Record] = {}

    def add(self, title: str, text: str, status: str = "in force", number: str = "") -> str:
        number = number or self.numbers.pop()
        self.articles[number] = {"article_id": number, "title": title, "text": text, "status": status}
        return number

    def figure(self, topic: Topic, scope: str) -> Record:
        """Write one article with its notices and look-alike, and return what they come to."""
        chance, title = self.chance, f"{topic.name}: {scope}"
        first, other = chance.sample(topic.values, 2)
        article = self.add(title, topic.text.format(scope=scope, value=topic.unit.format(first)))
        if chance.happens(difficulty.LOOK_ALIKE_RATE):
            text = topic.text.format(scope=scope, value=topic.unit.format(other))
            if chance.happens(0.5):
                self.add(title, text, "superseded")
            else:
                self.add(title, f"{text} This article is for corporate accounts only.")
        amended = {}
        starts = [ago(days) for days in chance.sample(topic.starts, 2 * difficulty.NOTICES)]
        for _ in range(chance.between(0, difficulty.NOTICES)):
            amended.update(self._notice(topic, article, starts.pop(), starts.pop()))
        return {"first": first, "amended": amended}

    def bulletins(self, series: Series) -> Record:
        """Write a series of bulletins, and return those that stand, by number."""
        standing = {}
        for _ in range(difficulty.BULLETINS):
            bulletin, text = draw(self.chance, series)
            number = self.add(f"Bulletin: {series.name}", text)
            amended: Record | None = bulletin
            if self.chance.happens(difficulty.BULLETIN_NOTICE_RATE):
                amended, text = amend(self.chance, series, number, bulletin)
                notice = self.add("Notice", text)
                if self.chance.happens(difficulty.FOLLOW_UP_RATE):
                    self.add("Notice", f"{notice} is withdrawn. Treat it as never issued.")
                    amended = bulletin
            if amended:
                standing[number] = amended
        return standing

    def _notice(self, topic: Topic, article: str, start: str, other_start: str) -> Record:
        """Write a notice and perhaps a follow-up, and return the value that stands by its start date, if one does."""
        value, corrected = self.chance.sample(topic.values, 2)
        text = f"For {topic.applies_to} on or after {start}, the figure in {article} is: {topic.unit.format(value)}."
        if self.chance.happens(0.12):
            self.add("Notice", text, "draft")
            return {}
        notice = self.add("Notice", text)
        if not self.chance.happens(difficulty.FOLLOW_UP_RATE):
            return {start: value}
        follow_ups: Mapping[str, Record] = {
            f"{notice} is withdrawn. Treat it as never issued.": {},
            f"{notice} gave the wrong start date. Its start date is {other_start}.": {other_start: value},
            f"{notice} has a misprint. Its figure should read: {topic.unit.format(corrected)}.": {start: corrected},
        }
        number = self.add("Notice", follow_up := self.chance.pick(list(follow_ups)))
        if self.chance.happens(difficulty.FOLLOW_UP_RATE):
            self.add("Notice", f"{number} is withdrawn. Treat it as never issued.")
            return {start: value}
        return follow_ups[follow_up]
