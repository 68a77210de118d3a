"""Banking's reference data as a checkout, and calls to make on it."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import pytest

from tau_domains.catalog import find_source
from tau_domains.database import identical
from tau_domains.task import Action


@cache
def vectors(reference, name):
    if name == "tools":
        return json.loads((reference / "vectors/tau3-banking-tools.json").read_text(encoding="utf-8"))
    with gzip.open(reference / f"vectors/tau3-banking-{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def make_checkout(reference, folder):
    """Return TAU3_CHECKOUT if it is set, or else the reference data with Python files that hold the recorded texts."""
    if real := os.environ.get("TAU3_CHECKOUT"):
        return Path(real)
    recorded, sources = vectors(reference, "tools"), {}
    for group in ("agent", "user", "retrieval", "agent_discoverable", "user_discoverable"):
        for tool in recorded[group]:
            texts = [text["text"] for text in recorded["texts"].values() if text.get("function") == tool["name"]]
            method = f"    def {tool['name']}(self):\n        {tool['docstring']!r}\n        return {texts!r}\n"
            sources.setdefault(tool["file"], ["class Tools:\n"]).append(method)
    for text in recorded["texts"].values():
        if "variable" in text:
            sources[text["file"]] = [f"{text['variable']} = {text['text']!r}\n"]
    for name, parts in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(parts), encoding="utf-8")
    (folder / "data").symlink_to(reference / "tau3/data")
    (folder / "LICENSE").symlink_to(reference / "tau3/LICENSE")
    return folder


@cache
def load(checkout, retrieval="bm25_grep"):
    """Return the domain, and its tasks by id."""
    source = find_source("banking", data=checkout, options={"retrieval": retrieval})
    domain = source.domain()
    return domain, {task.id: task for task in source.tasks(domain)}


def recorded_calls(sequence):
    sides = {"agent": "agent", "user": "customer"}
    return [Action(name=c["name"], arguments=c["arguments"], side=sides[c["side"]]) for c in sequence["calls"]]


def discovered(name, **arguments):
    """Return the calls that unlock one of the agent's discoverable tools and run it."""
    return [
        Action(name="unlock_discoverable_agent_tool", arguments={"agent_tool_name": name}),
        Action(
            name="call_discoverable_agent_tool", arguments={"agent_tool_name": name, "arguments": json.dumps(arguments)}
        ),
    ]


def upstreams_reward(domain, task, calls):
    def matches(check, call):
        keys = call.arguments if check.compare is None else check.compare
        return call.name == check.name and all(call.arguments.get(key) == check.arguments.get(key) for key in keys)

    if "state" not in task.graded:
        return all(any(matches(check, call) for call in calls) for check in task.required_calls)
    goal, state = (domain.after(actions, task.setup) for actions in (task.actions, calls))
    return all(
        identical(goal[table].get(key), state[table].get(key)) for table, key in goal.touched() | state.touched()
    )


@pytest.fixture(scope="session")
def checkout(reference, tmp_path_factory):
    """The root of a checkout. Each folder's conftest.py imports this fixture, and all get the same one."""
    folder = tmp_path_factory.getbasetemp() / "banking-checkout"
    return folder if folder.exists() else make_checkout(reference, folder)
