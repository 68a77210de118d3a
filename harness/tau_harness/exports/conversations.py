"""Write conversations as JSONL, in OpenAI's chat format."""

import json
from collections.abc import Iterator
from typing import Any

from tau_harness.exports.source import system_messages
from tau_harness.results.chat import chat_messages
from tau_harness.results.runfile import RunReader
from tau_server.console import notice


def jsonl(run: RunReader) -> Iterator[str]:
    system, tools = system_messages(run), _tools(run)
    for episode in run.episodes():
        about = {"task": episode.task, "trial": episode.trial, "outcome": episode.outcome}
        line = {"messages": [system(run.tasks[episode.task]), *chat_messages(episode.log)], "tools": tools, **about}
        yield json.dumps({**line, "instruction": run.tasks[episode.task].instruction}) + "\n"


def for_fine_tuning(run: RunReader) -> Iterator[str]:
    """Write what both verdicts pass. Services refuse unknown keys, nameless calls and a last word by the customer."""
    system, tools, kept, nameless = system_messages(run), _tools(run), 0, 0
    for episode in run.episodes():
        if {episode.outcome, (episode.strict or episode.verdict).outcome} != {"passed"}:
            continue
        if any(event.kind == "call" and not event.name.strip() for event in episode.log):
            nameless += 1
            continue
        messages = [{k: v for k, v in message.items() if k != "name"} for message in chat_messages(episode.log)]
        while messages and messages[-1]["role"] != "assistant":
            messages.pop()
        if any(message["role"] in ("user", "tool") for message in messages):
            kept += 1
            yield json.dumps({"messages": [system(run.tasks[episode.task]), *messages], "tools": tools}) + "\n"
    left_out = f" {nameless:,} left out for a call with no name." if nameless else ""
    notice(f"{kept:,} passed {'episode' if kept == 1 else 'episodes'} kept for fine-tuning.{left_out}")


def _tools(run: RunReader) -> list[dict[str, Any]]:
    keys = ("name", "description", "parameters")
    return [{"type": "function", "function": {key: tool[key] for key in keys}} for tool in run.tools]
