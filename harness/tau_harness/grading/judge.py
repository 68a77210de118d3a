"""Ask a model for its verdicts on a task's assertions."""

from collections.abc import Iterator, Sequence
from itertools import chain

from tau_domains.task import Task
from tau_harness.errors import Unscored
from tau_harness.grading.logged_changes import stored_texts
from tau_harness.models.client import Model, ModelFault
from tau_harness.models.text import json_in
from tau_harness.results.types import Episode, Judgement, Usage
from tau_harness.suites.base import Suite
from tau_harness.suites.prompts import fill
from tau_server.limits import encodable
from tau_server.log import CALLS, Event

TRIES = 3
_ROLES = {"greeting": "assistant", "agent": "assistant", "turn": "assistant", "customer": "user", "call": "tool"}


def is_judged(task: Task) -> bool:
    return bool(task.assertions) and "assertions" in task.graded


def awaits_judge(episode: Episode) -> bool:
    verdicts = filter(None, (episode.verdict, episode.strict))
    return episode.ending != "aborted" and any(verdict.outcome == "unscored" for verdict in verdicts)


async def judge(
    model: Model, suite: Suite, task: Task, log: Sequence[Event], usage: dict[str, Usage]
) -> list[Judgement]:
    """Ask the model about each of the task's assertions."""
    assertions, prompts = task.assertions, suite.prompts
    # As upstream, the judge reads the tools' results but not the calls.
    lines = _upstream_lines(log) if suite.verbatim else _indented_lines(log)
    lines = chain(lines, stored_texts(task, log))
    case = fill(prompts.judge_case, conversation="\n".join(lines), assertions=repr(list(assertions)))
    for _ in range(TRIES):
        try:
            reply = await model.complete(
                [{"role": "system", "content": prompts.judge}, {"role": "user", "content": case}], usage
            )
        except ModelFault as fault:
            raise Unscored(f"The judge broke down. {fault}") from None
        if judgements := _read(reply.get("content") or "", assertions):
            return judgements
    raise Unscored(f"In {TRIES} tries, the judge did not give one verdict for each assertion.")


def _indented_lines(log: Sequence[Event]) -> Iterator[str]:
    """Yield a line for each message. Indenting its further lines keeps a speaker from forging one."""
    return (f"{_ROLES[e.kind]}: {e.text}".replace("\n", "\n  ") for e in log if e.kind in _ROLES and e.text)


def _upstream_lines(log: Sequence[Event]) -> Iterator[str]:
    """Yield the lines that upstream writes, in which a turn of calls with no text reads `None`."""
    calls_to_come = 0
    for event in log:
        speaker = "user" if event.side == "customer" else "assistant"
        if event.kind in ("turn", "customer_turn"):
            calls_to_come = event.calls
            yield f"{speaker}: {event.text or None}"
        elif event.kind in CALLS:
            if not calls_to_come:  # each call of an MCP client is a turn by itself
                yield f"{speaker}: None"
            calls_to_come = max(calls_to_come - 1, 0)
            yield f"tool: {event.text}"
        elif event.kind in _ROLES:
            yield f"{_ROLES[event.kind]}: {event.text}"


def _read(text: str, assertions: Sequence[str]) -> list[Judgement] | None:
    """Read the judge's reply. Upstream passes an empty or short list of verdicts, but here that is no answer."""
    answer = json_in(text)
    results = answer.get("results") if isinstance(answer, dict) else answer
    if not isinstance(results, list) or len(results) != len(assertions):
        return None
    if not all(isinstance(result, dict) and isinstance(result.get("metExpectation"), bool) for result in results):
        return None
    named = [str(result.get("expectedOutcome")) for result in results]
    if sorted(named) == sorted(assertions):
        results = [
            results[named.index(a)] if assertions.count(a) == 1 else results[i] for i, a in enumerate(assertions)
        ]
    elif any(name in assertions and named.count(name) > assertions.count(name) for name in named):
        return None  # it answered one twice, and so left one out
    return [
        Judgement(assertion=assertion, met=result["metExpectation"], reasoning=encodable(str(result.get("reasoning"))))
        for assertion, result in zip(assertions, results, strict=True)
    ]
