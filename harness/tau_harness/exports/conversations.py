"""Conversations as JSONL, in OpenAI's chat format."""

import json
from collections.abc import Iterator
from typing import Any

from tau_harness.exports.source import system_message
from tau_harness.results.chat import chat_messages
from tau_harness.results.runfile import RunReader
from tau_server.console import notice


def jsonl(run: RunReader) -> Iterator[str]:
    system, tools = system_message(run), _tools(run)
    for episode in run.episodes():
        about = {"task": episode.task, "trial": episode.trial, "outcome": episode.outcome}
        line = {"messages": [system, *chat_messages(episode.log)], "tools": tools, **about}
        yield json.dumps({**line, "instruction": run.tasks[episode.task].instruction}) + "\n"


def for_fine_tuning(run: RunReader) -> Iterator[str]:
    """Only what both verdicts pass. Services refuse unknown keys, and a last word that is not the agent's."""
    system, tools, kept = system_message(run), _tools(run), 0
    for episode in run.episodes():
        if {episode.outcome, (episode.strict or episode.verdict).outcome} != {"passed"}:
            continue
        messages = [{k: v for k, v in message.items() if k != "name"} for message in chat_messages(episode.log)]
        while messages and messages[-1]["role"] != "assistant":
            messages.pop()
        if any(message["role"] == "user" for message in messages):
            kept += 1
            yield json.dumps({"messages": [system, *messages], "tools": tools}) + "\n"
    notice(f"{kept:,} passed episode{'s' * (kept != 1)} kept for fine-tuning.")


def _tools(run: RunReader) -> list[dict[str, Any]]:
    keys = ("name", "description", "parameters")
    return [{"type": "function", "function": {key: tool[key] for key in keys}} for tool in run.tools]
