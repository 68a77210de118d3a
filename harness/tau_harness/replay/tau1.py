"""Read tau1's results, whose calls are tool calls or, with the ReAct and Act methods, text."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from tau_domains.shared_tools import HANDOFF
from tau_domains.suites.sierra_tasks import from_tau1
from tau_harness.models.text import json_in
from tau_harness.replay.messages import Message, text_of, to_log
from tau_harness.replay.recording import ENDING_KEY, Entry, Recorded, Recording, is_pass, new_episode, with_ending
from tau_harness.users import STOP
from tau_server.log import Ending

_RESULT = "API output:"
_TOOLS_HEADING = "#Available tools"  # in the system prompt of ReAct and Act


def read(entries: Iterable[Entry]) -> Recording:
    recording = Recording("tau1")
    recording.add_all(entries, lambda entry: _episode(entry, recording))
    return recording


def _episode(entry: dict[str, Any], recording: Recording) -> Recorded:
    info, messages = entry.get("info") or {}, entry["traj"]
    in_text = ENDING_KEY not in entry and _has_actions_in_text(messages)
    log, unanswered = to_log(list(_as_tool_calls(messages)) if in_text else messages)
    task = from_tau1(entry["task_id"], info["task"]) if info.get("task") else None
    if task:
        recording.add_task(task)
    if messages and messages[0]["role"] == "system" and not recording.policy:
        recording.policy = text_of(messages[0]["content"]).partition(_TOOLS_HEADING)[0]
    ending: Ending = "step_limit"  # the format stores no reason, and upstream gives 0 to whatever is cut off
    if "error" in info or not log:
        ending = "aborted"
    elif log[-1].kind == "customer" and STOP in log[-1].text:
        ending = "customer_left"
    elif log[-1].name == HANDOFF:
        ending = "handoff"
    # Its user_cost is only that of the last call, so the cost of both sides is unknown.
    detail = f"The recorded episode crashed: {info.get('error', 'it has no messages')}" if ending == "aborted" else ""
    episode = new_episode(entry, with_ending(log, entry, ending, detail))
    return Recorded(episode, is_pass(entry.get("reward")), unanswered, task.actions if task else [])


def _has_actions_in_text(messages: list[Message]) -> bool:
    """Tell whether the agent used ReAct or Act. It matters even with no call, since a thought is not said aloud."""
    if any(message.get("tool_calls") for message in messages):
        return False
    texts = [(message["role"], text_of(message.get("content"))) for message in messages]
    replies = [text for role, text in texts if role == "assistant"]
    return (
        any(role == "system" and _TOOLS_HEADING in text for role, text in texts)
        or any(role == "user" and text.startswith(_RESULT) for role, text in texts)
        or all("Action:" in reply for reply in replies)
    )


def _as_tool_calls(messages: list[Message]) -> Iterator[Message]:
    """Rewrite a ReAct or Act conversation as the tool-calling method would have recorded it."""
    called = False
    for message, following in zip(messages, [*messages[1:], {}], strict=False):
        text = text_of(message.get("content"))
        if message["role"] == "assistant":
            rewritten = _action(text, has_result=text_of(following.get("content")).startswith(_RESULT))
        elif called and text.startswith(_RESULT):
            rewritten = {"role": "tool", "content": text.removeprefix(_RESULT).removeprefix(" ")}
        else:
            rewritten = message
        called = "tool_calls" in rewritten
        yield rewritten


def _action(reply: str, has_result: bool) -> Message:
    thought, _, written = reply.rpartition("Action:")
    action = json_in(written) if has_result else None  # it ran, so a fork may have read it more leniently
    with suppress(ValueError, RecursionError):
        action = json.loads(written)
    match action:
        case {"name": "respond", "arguments": {"content": content}}:
            return {"role": "assistant", "content": content}
        case {"name": str(name), "arguments": arguments}:
            call = {"name": name, "arguments": arguments}
            return {"role": "assistant", "content": thought.strip(), "tool_calls": [call]}
    if has_result:
        raise ValueError("it has an API output after a reply with no action")
    return {"role": "assistant", "content": written.strip()}  # upstream says what is not JSON to the customer
