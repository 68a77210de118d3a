"""Measure the figures in docs/banking.md: `python benchmarks/search.py TAU3_CHECKOUT`. It needs Linux.

CPU time drifts on a shared machine, so whatever is compared is measured in alternation within this one run.
"""

import asyncio
import gc
import os
import re
import sys
import time
from pathlib import Path
from statistics import median

from rank_bm25 import BM25Okapi

from tau_domains.catalog import find_source
from tau_domains.documents.dense import Embedder
from tau_server.control_client import LocalControl
from tau_server.log import Event
from tau_server.rules import SessionOptions
from tau_server.session_store import SessionStore

ROUNDS, SESSIONS = 5, 200


def cpu_seconds(search, queries):
    started = time.process_time()
    for query in queries:
        search(query)
    return (time.process_time() - started) / len(queries)


def compare_bm25(search, label, queries):
    peer = BM25Okapi([document.content.lower().split() for document in search.documents])

    def theirs(query):
        return peer.get_scores(query.lower().split()).argsort()[-10:]

    search.by_bm25("build the index")
    rounds = [(cpu_seconds(search.by_bm25, queries), cpu_seconds(theirs, queries)) for _ in range(ROUNDS)]
    ours, peers = (median(times) * 1000 for times in zip(*rounds, strict=True))
    print(f"BM25, {label}: {ours:.2f} ms, rank_bm25 {peers:.2f} ms, ratio {median(a / b for a, b in rounds):.2f}")


def megabytes():
    """Return the memory of this process and its workers, with shared pages counted once."""
    gc.collect()
    children = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in [os.getpid(), *children]]
    return sum(int(re.search(r"^Pss:\s+(\d+)", text, re.MULTILINE)[1]) for text in texts) / 1024


async def embed(texts):
    """Stand in for a model with vectors as long as text-embedding-3-large's. Only their size matters here."""
    return [[(len(text) * n) % 101 + 1 for n in range(3072)] for text in texts]


async def live_sessions(domain, tasks):
    await domain.search.connect(Embedder("benchmarks/search.py", embed))
    sessions, titles = SessionStore(domain), {document.id: document.title for document in domain.search.documents}
    control = LocalControl(sessions)

    async def play(task):
        options = SessionOptions(setup=task.setup, customer_tools=task.customer_tools)
        session = sessions.get((await control.open(options)).url.split("/")[-2])
        for key in (task.documents * 4)[:4]:
            await session.call("KB_search_bm25", {"query": titles[key]})
            await session.call("KB_search_dense", {"query": titles[key]})
        await session.call("shell", {"command": "grep -ri 'annual fee' ."})
        await session.call("shell", {"command": "cat doc_credit_cards_ecocard_*.md"})
        for action in task.actions:
            kind = "call" if action.side == "agent" else "customer_call"
            await session.run(Event(kind=kind, name=action.name, arguments=action.arguments))
        assert all(event.status == "ok" for event in session.log) and not session.ending
        return sum(len(event.text) for event in session.log)

    before = peak = megabytes()
    playing = asyncio.gather(*(play(tasks[n % len(tasks)]) for n in range(SESSIONS)))
    while not playing.done():
        await asyncio.wait([playing], timeout=0.5)
        try:
            peak = max(peak, megabytes())
        except (OSError, TypeError):  # a thread or a worker ended while it was being read
            continue
    logged = sum(playing.result()) / SESSIONS
    print(
        f"{SESSIONS} live sessions, each with {logged:,.0f} characters of results: {megabytes() - before:.0f} MB more "
        f"than {before:.0f} MB, and {peak - before:.0f} MB at the peak"
    )


def main():
    source = find_source("banking", data=Path(sys.argv[1]))
    domain = source.domain()
    tasks = source.tasks(domain)
    compare_bm25(domain.search, "titles", [document.title for document in domain.search.documents][::3])
    compare_bm25(domain.search, "whole scenarios", [task.instruction for task in tasks][::10])
    asyncio.run(live_sessions(domain, tasks))


if __name__ == "__main__":
    main()
