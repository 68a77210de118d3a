"""The tools with which an agent searches and reads the handbook."""

import math
import re
from functools import lru_cache

from tau_domains.database import Database, Record
from tau_domains.errors import Refusal
from tau_domains.tools import tool

PAGE = 25


@tool
def search_handbook(db: Database, query: str, page: int = 1) -> Record:
    """Search the titles and texts of the handbook. It returns the numbers and titles of the matches, best first, 25
    to a page. An article matches if it holds any word of the query.

    Args:
        query: Keywords or article numbers, for example 'lost parcel' or 'KB0123'.
        page: Which page of the matches to return, from 1.
    """
    if page < 1:
        raise Refusal("Pages start at 1")
    articles = db["articles"]
    texts = {key: (_words(a["title"]), _words(f"{a['title']} {a['text']}")) for key, a in articles.items()}
    scores: dict[str, float] = {}
    for word in sorted(_words(query)):
        holders = [key for key, (_, words) in texts.items() if word in words or word == key.lower()]
        for key in holders:  # a rare word counts for more, and so does one in the title
            scores[key] = scores.get(key, 0) + math.log(1 + len(texts) / len(holders)) * (1 + (word in texts[key][0]))
    ranked = sorted(scores, key=lambda key: (-round(scores[key], 6), len(texts[key][0]), key))
    shown = ranked[(int(page) - 1) * PAGE :][:PAGE]
    return {"matches": len(ranked), "results": {key: articles[key]["title"] for key in shown}}


@tool
def read_articles(db: Database, article_ids: list[str]) -> list[Record]:
    """Read articles and notices of the handbook in full.

    Args:
        article_ids: Their numbers, for example ['KB0123'].
    """
    if missing := [key for key in article_ids if key.upper() not in db["articles"]]:
        raise Refusal("Article {id} not found", id=missing[0])
    return [db["articles"][key.upper()] for key in article_ids]


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """Return the words of a text without their endings, so that "cancelling" finds "cancellation"."""
    words = re.findall(r"[a-z0-9]+", text.lower())
    return frozenset(word.removesuffix("s")[:6] if word.isalpha() else word for word in words)
