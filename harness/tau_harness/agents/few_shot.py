"""Choose example conversations for the few-shot method. None may come from a task under test."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tau_domains.errors import InputError, suggestion
from tau_domains.generation.chance import Chance
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Task
from tau_domains.text_files import read_text
from tau_harness.config.settings import Settings
from tau_harness.results.chat import chat_messages
from tau_harness.results.runfile import is_run_file, read_run
from tau_harness.suites.benchmark import Benchmark

COUNT = 3

_SPEAKERS = {"user": "Customer", "assistant": "Agent", "tool": "Result", "function": "Result"}
_PROMPT_ROLES = ("system", "developer")  # the agent has a prompt of its own


class _Example(NamedTuple):
    text: str
    instruction: str | None
    calls: list[Action]
    customer: str | None = None


def read_examples(settings: Settings, suite: Benchmark) -> str:
    """Return the examples for the system prompt. They are the same in every episode, so providers can cache them."""
    if settings.agent_strategy != "few-shot":
        return ""
    if not (path := settings.examples):
        raise InputError("few-shot needs --examples: an earlier run on other tasks, or a JSONL file of conversations.")
    examples = Chance("examples", settings.seed).shuffled(
        list(_from_run(path) if is_run_file(path) else _from_lines(path))
    )
    tested = [(task, _writes(task, suite)) for task in suite.tasks.values()]
    customers = _customers([action for task in suite.tasks.values() for action in task.actions], suite)
    customers |= {task.customer for task in suite.tasks.values()}
    ids = {customer for customer in customers if customer and not customer.isdigit()}
    customers |= {word for task in suite.tasks.values() for word in re.findall(r"\w+", task.instruction)}

    def is_clear(example: _Example) -> bool:
        return (
            not ids & set(re.findall(r"\w+", example.text))
            and not customers & (_customers(example.calls, suite) | {example.customer}) - {None}
            and not any(_gives_away(example, task, writes) for task, writes in tested)
        )

    chosen = list(islice(filter(is_clear, examples), COUNT))
    # If the file draws on the tasks under test, the rest of it gets no benefit of the doubt.
    if not all(map(_can_be_placed, chosen)) and not all(map(is_clear, examples)):
        chosen = list(islice(filter(is_clear, filter(_can_be_placed, examples)), COUNT))
    if not chosen:
        raise InputError(
            f"{path} has no passed conversation from a task that is not under test. "
            "Take the examples from a run with --split train."
        )
    heading = "\n\n# Examples\n\nThese conversations with other customers were handled well."
    return heading + "".join(f"\n\n## Example {number}\n\n{one.text}" for number, one in enumerate(chosen, 1))


def _can_be_placed(example: _Example) -> bool:
    """Tell whether an example shows its task. Without a scenario or a call, it could be from any."""
    return example.instruction is not None or any(call.name != HANDOFF for call in example.calls)


def _gives_away(example: _Example, task: Task, writes: list[Action]) -> bool:
    """Tell whether an example is of this task. Suites reword their tasks, so the writes are compared too."""
    return example.instruction == task.instruction or any(
        call.name == write.name and _loosely(call) == _loosely(write) for call in example.calls for write in writes
    )


def _customers(calls: list[Action], suite: Benchmark) -> set[str | None]:
    """Return whose records these calls touch. A task that needs no write is known by its customer."""
    owner, db = suite.domain.owner, suite.domain.open()
    return {owner(db, call) for call in calls} if owner else set()


def _loosely(action: Action) -> dict[str, Any]:
    return {key: sorted(map(str, v)) if isinstance(v, list) else v for key, v in action.arguments.items()}


def _writes(task: Task, suite: Benchmark) -> list[Action]:
    return [a for actions in (task.actions, *task.alternatives) for a in actions if suite.domain.writes(a.name)]


def _from_run(path: Path) -> Iterator[_Example]:
    with read_run(path) as run:
        seen = set()
        for episode in run.episodes():
            if episode.outcome == "passed" and episode.task not in seen:
                seen.add(episode.task)
                task = run.tasks[episode.task]
                yield _example(chat_messages(episode.log), task.instruction)._replace(customer=task.customer)


def _from_lines(path: Path) -> Iterator[_Example]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip() and (record := json.loads(line)).get("outcome", "passed") == "passed":
                _check_roles(record["messages"], f"{path}, line {number}")
                yield _example(record["messages"], record.get("instruction"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f'{path}, line {number} is not a conversation. Write each as {{"messages": [...]}} on one line, in '
                "OpenAI's chat format."
            ) from None


def _check_roles(messages: list[dict[str, Any]], where: str) -> None:
    known = [*_SPEAKERS, *_PROMPT_ROLES]
    for message in messages:
        if (role := str(message["role"])) not in known:
            raise InputError(f"{where} has a message with the unknown role {role[:40]!r}. {suggestion(role, known)}")


def _example(messages: list[dict[str, Any]], instruction: str | None) -> _Example:
    lines, calls = [], []
    for message in messages:
        if message["role"] in _SPEAKERS and message.get("content"):
            lines.append(f"{_SPEAKERS[message['role']]}: {message['content']}")
        functions = [call["function"] for call in message.get("tool_calls") or []]
        for function in filter(None, [*functions, message.get("function_call")]):
            name, given = function["name"], function["arguments"]
            calls.append(Action(name=name, arguments=json.loads(given) if isinstance(given, str) else given))
            lines.append(f"Agent calls {name} with {json.dumps(calls[-1].arguments)}")
    if not lines:
        raise ValueError
    return _Example("\n".join(lines), instruction, calls)
