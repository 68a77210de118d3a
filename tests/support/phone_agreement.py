"""Compare the scripted customer's reading of recorded agents' messages with what the recorded user then did.

`python tests/support/phone_agreement.py` prints the figures for both halves of the recording in TAU_REFERENCE.
"""

import json
import os
from collections import Counter
from pathlib import Path

from tau_harness.users.phone_actions import _TOPICS, problem_in
from tau_harness.users.phone_requests import read

HALVES = {"development": 0, "held out": 1}
WRITES = {topic.change for topic in _TOPICS.values() if topic.change} | {"connect_vpn", "disconnect_vpn"}
SAME_SCREEN = {"check_network_status": "check_status_bar", "check_app_status": "check_app_permissions"}


def exchanges(reference, half):
    """Each agent's message in every other conversation, the caller's problem, and the user's next calls."""
    recording = json.loads((reference / "trajectories-telecom/tau3-telecom.json").read_text())
    for episode in recording["simulations"][HALVES[half] :: 2]:
        problem = problem_in(episode["task_id"].partition("]")[0].replace("_", " "))
        turns = []
        for message in episode["messages"][1:]:
            if message["role"] == "assistant" and not message.get("tool_calls"):
                turns.append((message["content"], problem, []))
            elif message["role"] == "user" and turns:
                turns[-1][2].extend(call["name"] for call in message.get("tool_calls") or ())
        yield from turns


def tools_for(message, problem):
    for step in read(message).steps:
        topic = _TOPICS[problem if step.topic == "problem" else step.topic]
        if step.verb != "do":  # they look at a switch before they toggle it
            yield topic.look
        if step.verb != "look":
            yield topic.change or ("disconnect_vpn" if step.verb == "off" else "connect_vpn")


def outcome(message, problem, calls):
    ours, theirs = ({SAME_SCREEN.get(name, name) for name in names} for names in (tools_for(message, problem), calls))
    if not theirs:
        return "user only talked, we change something" if ours & WRITES else "user only talked, we change nothing"
    agree = theirs & WRITES <= ours if theirs & WRITES else theirs & ours
    return "user acted, we agree" if agree else "user acted, we differ"


def figures(reference, half):
    return Counter(outcome(*exchange) for exchange in exchanges(reference, half))


if __name__ == "__main__":
    for name in HALVES:
        print(name, dict(sorted(figures(Path(os.environ["TAU_REFERENCE"]), name).items())))
