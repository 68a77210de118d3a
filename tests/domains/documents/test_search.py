"""BM25 and grep, against `rank_bm25` and Python's `re`."""

import random
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.commands import EVERYTHING, only_in_ci, require
from support.documents import CONTENTS, ask, library
from tau_domains.documents import grep
from tau_domains.documents.bm25 import BM25Index
from tau_domains.documents.table import ids_in


def test_bm25_gives_the_scores_of_rank_bm25():
    try:
        from rank_bm25 import BM25Okapi
    except ImportError:
        require(False, "needs rank-bm25")
    chance, words = random.Random(0), [f"w{n}" for n in range(60)]
    texts = [" ".join(chance.choices(words, range(60, 0, -1), k=chance.randint(1, 40))) for _ in range(50)]
    index, peer = BM25Index(texts), BM25Okapi([text.split() for text in texts])
    for _ in range(50):
        query = chance.choices([*words, "unknown"], k=5)
        assert index.scores(" ".join(query).upper()) == pytest.approx(peer.get_scores(query), abs=1e-12)


def test_k_only_shortens_the_list_and_ties_keep_the_documents_order():
    domain = library("alltools", {f"d{n:02}": f"text {n}" for n in range(12)})
    found = {k: ids_in(ask(domain, "KB_search_bm25", query="7", k=k).text) for k in (0, 2.0, -8, 50)}
    assert found == {0: [], 2: ["d07", "d00"], -8: ["d07", "d00"], 50: ["d07", *(f"d0{n}" for n in "012345689")]}
    assert ask(domain, "KB_search_bm25", query=" ").text.startswith("No relevant documents found.\n\n[Timing: ")


def test_grep_counts_as_pythons_re_does():
    contents = {**CONTENTS, "odd": "fee{e<=1} [:alpha:] :] a{2} \\p{L} 7] {d} aa é"}
    domain, chance = library("grep_only", contents), random.Random(0)
    parts = ["fee", "a", ".", "*", "?", "|", "(", ")", "[", "]", "^", "\\b", "\\d", "\\w", "{2}", "{,2}", "{", "}",
             "{e<=1}", "{d}", "[:alpha:]", "[[:digit:]]", "\\p{L}", "\\", "\\N{DIGIT SEVEN}", "(?=a)", "É"]  # fmt: skip
    for pattern in [
        *parts,
        *("".join(chance.choices(parts, k=chance.randint(2, 4))) for _ in range(600 if EVERYTHING else 150)),
    ]:
        try:
            with warnings.catch_warnings(action="ignore"):
                compiled = re.compile(pattern, re.IGNORECASE)
        except re.error:
            compiled = re.compile(re.escape(pattern), re.IGNORECASE)
        expected = {key: count for key, text in contents.items() if (count := len(compiled.findall(text)))}
        found = re.findall(r"ID: (\S+)\n   Score: (\d+)", ask(domain, "grep", pattern=pattern).text)
        assert {key: int(count) for key, count in found} == expected, pattern


@pytest.mark.parametrize("pattern", ["(?a)(?u)x", "a{99999999999999}", "(" * 5000, "\ud800", "\0"], ids=range(5))
def test_a_pattern_that_breaks_the_compiler_is_taken_literally(pattern):
    assert ask(library("grep_only"), "grep", pattern=pattern) == (f"No matches found for pattern: {pattern}", "ok")


@only_in_ci
def test_a_pattern_that_backtracks_is_stopped_while_other_sessions_go_on(monkeypatch):
    monkeypatch.setattr(grep, "SECONDS", 1.5)
    domain = library("bm25_grep", {**CONTENTS, "long": "a" * 80 + "!"})
    assert ids_in(ask(domain, "grep", pattern="dogs").text) == ["pets"]
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, domain, "grep", pattern=r"(a|aa)+\1$")
        assert ids_in(ask(domain, "grep", pattern="dogs").text) == ["pets"]
        assert ids_in(ask(domain, "KB_search", query="dogs").text)[0] == "pets"
        assert not slow.done()
    assert slow.result() == ("Error: The pattern needs too much time. Use a simpler one.", "refused")
