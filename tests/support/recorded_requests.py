"""Play the episodes in which upstream's requests were recorded, and collect the requests that we send in them."""

import ast
import gzip
import json
import os
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

from support.commands import episodes, harness


def checkouts():
    """The folder with real checkouts, as tau1/ and tau3/. CI has none, so these tests alone may skip there."""
    if not os.environ.get("TAU_CHECKOUTS"):
        pytest.skip("needs checkouts of Sierra's repositories: set TAU_CHECKOUTS")
    return Path(os.environ["TAU_CHECKOUTS"])


@cache
def recorded_cases(reference):
    with gzip.open(reference / "vectors/requests.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def recorded_specs(case, role):
    keys = ("name", "description", "parameters")
    return [dict(zip(keys, tool, strict=True)) for tool in case["requests"][role]["last"]["tools"]]


def recorded_requests(case, role):
    """Each of a role's requests. All are prefixes of its last."""
    last = case["requests"][role]["last"]
    return [{**last, "messages": last["messages"][:length]} for length in case["requests"][role]["lengths"]]


def seen(body):
    """The parts of a request that can change a model's reply, as they were recorded."""
    messages = []
    for message in body["messages"]:
        kept = {"role": message["role"], "content": message.get("content") or None}
        if message.get("tool_call_id"):
            kept["tool_call_id"] = message["tool_call_id"]
        if calls := message.get("tool_calls"):
            functions = [(call["id"], call["function"]) for call in calls]
            kept["tool_calls"] = [[key, f["name"], json.loads(f["arguments"])] for key, f in functions]
        messages.append(kept)
    tools = [[t["function"].get(key) for key in ("name", "description", "parameters")] for t in body.get("tools") or []]
    choice = body.get("tool_choice", "auto") if tools else None
    temperature = float(body.get("temperature", 1))
    return {"messages": messages, "tools": tools, "tool_choice": choice, "temperature": temperature}


def play(provider, cases, *flags):
    """Play cases of one suite, domain and strategy. Return the requests by task and role, and the episodes by task."""
    by_prompt = {case["requests"]["user"]["last"]["messages"][0]["content"]: case for case in cases}
    sent, playing = defaultdict(lambda: defaultdict(list)), []

    def respond(request):
        messages = request.messages
        if "Say OK." in json.dumps(messages[-1]):
            return "OK"
        if request.model == "user":  # who speaks first, and episodes are played one at a time
            playing[:] = [by_prompt[messages[0]["content"]]]
        case = playing[0]
        sent[str(case["task"])][request.model].append(seen(request.body))
        if request.model == "judge":
            outcomes = ast.literal_eval(messages[-1]["content"].rpartition("expectedOutcomes:")[2].strip())
            return json.dumps({"results": [{"expectedOutcome": one, "metExpectation": True} for one in outcomes]})
        replies = case["replies"][request.model]
        if request.turn >= len(replies):
            return "###STOP###" if request.model == "user" else "Anything else?"
        message = replies[request.turn]
        ending = "tool_calls" if message.get("tool_calls") else "stop"
        return {"choices": [{"index": 0, "message": message, "finish_reason": ending}]}

    url, first = f"{provider(respond).url}/v1", cases[0]
    judged = any("judge" in case["requests"] for case in cases)
    for role in ("agent", "user", "judge") if judged else ("agent", "user"):
        flags += (f"--{role}", f"openai/{role}", f"--{role}-base-url", url)
    done = harness(
        *("--server", first["domain"], "--suite", first["suite"], "--agent-strategy", first["strategy"]),
        *("--tasks", ",".join(str(case["task"]) for case in cases), "--concurrency", 1, "--attempts", 1),
        *("--json", *flags),
    )
    assert done.status == 0, done.err
    return sent, {episode.task: episode for episode in episodes(done.json["run"])}
