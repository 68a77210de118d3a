"""Checks that every function that reads an agent's or a customer's text takes linear time.

    python benchmarks/patterns.py [--only said] [--every-text]

Each function gets each hostile text at a tenth of the limit on messages and at the limit. Linear time gives a CPU
ratio near 10, and quadratic time near 100. It prints each function's worst text, and exits with 1 if any is slow.
"""

import asyncio
import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import cyclopts

from tau_domains.catalog import find_source
from tau_domains.generation.chance import Chance
from tau_harness.agents.baseline import CLERKS, goods, retail, trips, wording
from tau_harness.agents.external import classify_error, readers
from tau_harness.analysis import causes, conduct
from tau_harness.authoring.check import givens
from tau_harness.errors.blame import Evidence, whose_fault
from tau_harness.grading import said
from tau_harness.models.reply import read_reply
from tau_harness.models.text import json_in, spoken, without_markers
from tau_harness.users.scripted import ScriptedUser
from tau_server.limits import MAX_TEXT

SLOW_RATIO = 30
TOO_SHORT_TO_JUDGE = 0.01  # seconds at the limit
PIECES = [
    *"!?.,-_*~`\\{[(<\"' \n\t1aA年１二",
    *("1,", "1.", "1 ", "1:", "1/", "111 ", ",111", "a.", "a-", "a_", "a ", "Aa ", ". ", " \n", "1 a ", "$1 or "),
    *("<think>", "</think>", "<|channel|>", '{"a":', "```", "```json\n", "###", "a@", "if ", "not ", "please "),
    *("<tool_call>", '<tool_call>{"name":"a","arguments":{}}', "{}", "<|end|> ", '"name":', "<|", "to=functions.a"),
    *("confirm ", "would you like ", "return ", "the kettle (", "june 1 ", "Error: ", "Error", "model ", "200 OK\n"),
    *("Traceback (most recent call last):\n", "KeyError: 1\n", '  File "a"\n', "status "),
]


def hostile_texts(size: int) -> dict[str, str]:
    """Repeat each piece, and end on a character that makes a nearly finished match fail."""
    texts = {repr(piece): f"a {piece * size}"[: size - 1] + "é" for piece in PIECES}
    texts |= {f"{piece!r} first": (piece * size)[: size - 1] + "é" for piece in PIECES}
    texts["counting"] = " ".join(map(str, range(size)))[:size]
    texts["labelled"] = " ".join(f"item {n}: ${n}.50" for n in range(size // 10))[:size]
    return texts


class NoRecords:
    """Stands in for the baseline agent's tools."""

    async def call(self, _name: str, _arguments: dict[str, Any]) -> str:
        return "Error: not found"

    async def listed(self) -> list[Any]:
        return []


def functions() -> dict[str, Callable[[str], object]]:
    source, run = find_source("retail"), asyncio.new_event_loop().run_until_complete
    script = source.tasks(source.domain(), count=1)[0].script
    kettle = goods.Item(item_id="1", price=1, options={}, name="Kettle", product_id="1")
    order = goods.Order.model_construct(items=[kettle])

    async def scripted_user(text: str) -> None:
        user = ScriptedUser(script, Chance(0))
        for message in ("Hello", text, text):
            await user.reply(message)

    def json_or_nothing(text: str) -> None:
        with suppress(ValueError):
            json_in(text)

    def read(message: dict[str, Any]) -> None:
        read_reply({"choices": [{"message": message, "finish_reason": "stop"}]}, {"a"})

    def timed_out(text: str) -> None:
        with suppress(classify_error.Unscored):
            classify_error.raise_if_retrying(None, text)

    outputs = {"number": "12.50", "date": "2025-06-17", "time": "14:00", "words": "5 mg daily"}
    return {
        "ScriptedUser.reply": lambda text: run(scripted_user(text)),
        "spoken": spoken,
        "without_markers": without_markers,
        "json_in": json_or_nothing,
        "read_reply: text": lambda text: read({"content": text}),
        "read_reply: reasoning": lambda text: read({"reasoning": text}),
        "read_reply: call": lambda text: read({"tool_calls": [{"function": {"name": text, "arguments": text}}]}),
        **{f"said: {kind}": lambda text, o=output: said.said_by_value(o, [text]) for kind, output in outputs.items()},
        "whose_fault": lambda text: whose_fault(Evidence(text=text)),
        "client: logged_error": classify_error.logged_error,
        "client: raise_if_retrying": timed_out,
        "client: printed_error": readers.printed_error,
        "client: events": readers.claude,
        "conduct": lambda text: (conduct._confirmed([(text, text)] * 2), conduct._holds(text, "a_1")),
        "causes": lambda text: (causes._DECLINES.search(text), causes._ASKS_FIGURE.search(text)),
        "check": lambda text: (givens.names_in(text), givens.values_in(text), givens._numbers(text)),
        **{
            f"baseline: {name}": lambda text, c=clerk: run(c(NoRecords()).reply(text)) for name, clerk in CLERKS.items()
        },
        # It reads only the start of each message, so its patterns are also given the whole text.
        "baseline: wording": lambda text: (wording.requests(text), wording.agrees(text)),
        "baseline: goods": lambda text: (goods.chosen(text, order, "swap"), wording.says(wording.OTHERWISE, text)),
        "baseline: addresses": lambda text: (retail.EMAIL.findall(text), retail.ADDRESS.findall(text)),
        "baseline: trips": lambda text: (trips.days(text, 2024), trips.bag_count(text), trips.newcomer(text, [], [])),
    }


@cache
def text_caches() -> list[Any]:
    """List the bounded caches of the harness. A short text may be served from one, and look faster than it is."""
    modules = [module for name, module in sys.modules.items() if name.startswith("tau_harness")]
    found = [value for module in modules for value in vars(module).values() if hasattr(value, "cache_info")]
    return [value for value in found if value.cache_info().maxsize]


def cpu_seconds(function: Callable[[str], object], text: str, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        for cached in text_caches():
            cached.cache_clear()
        started = time.process_time()
        function(text)
        times.append(time.process_time() - started)
    return max(min(times), 1e-6)


def main(*, only: str = "", every_text: bool = False) -> None:
    short, long = hostile_texts(MAX_TEXT // 10), hostile_texts(MAX_TEXT)
    gc.disable()
    print(f"{'function':28}{'worst ratio':>12}  {'on':24}{'longest, ms':>12}")
    slow = False
    for name, function in functions().items():
        if only not in name:
            continue
        function("Warm up.")
        rows = []
        for label, text in long.items():
            seconds = cpu_seconds(function, text, 1)
            ratio = seconds / cpu_seconds(function, short[label], 2)
            if ratio > SLOW_RATIO and TOO_SHORT_TO_JUDGE < seconds < 1:  # it may be noise
                ratio = cpu_seconds(function, text, 3) / cpu_seconds(function, short[label], 3)
            rows.append((seconds > TOO_SHORT_TO_JUDGE, ratio, seconds, label))
        gc.collect()
        longest = max(seconds for _, _, seconds, _ in rows)
        for judged, ratio, seconds, label in sorted(rows, reverse=True)[: None if every_text else 1]:
            mark = "  SLOW" if judged and ratio > SLOW_RATIO else ""
            slow = slow or bool(mark)
            print(
                f"{name:28}{ratio:12.1f}  {label[:22]:24}{1000 * (seconds if every_text else longest):12.1f}{mark}",
                flush=True,
            )
    sys.exit(slow)


if __name__ == "__main__":
    cyclopts.run(main)
