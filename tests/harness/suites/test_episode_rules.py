"""Each suite's rules for opening, stopping and limits, and what grading makes of a log."""

from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import pytest

from support.commands import builtin
from tau_domains.suites.edition import BUILTIN, TAU1, TAU3
from tau_domains.task import Action, Task
from tau_harness.agents import Agent, AgentContext
from tau_harness.agents.model import run_calls
from tau_harness.episode.loop import Conversation, play
from tau_harness.grading.grader import Grader
from tau_harness.results.types import Episode
from tau_harness.suites import SUITES
from tau_server.control_client import LocalControl
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
SUM, MISS = ("calculate", {"expression": "1"}), ("get_order_details", {"order_id": "#W0"})
TRANSFER = ("transfer_to_human_agents", {"summary": "over to you"})
STOP = "###STOP###"


class Speaker:
    """Says its lines in order, and then the last one for ever."""

    def __init__(self, lines):
        self.lines, self.heard = list(lines), []

    def next(self):
        return self.lines.pop(0) if len(self.lines) > 1 else self.lines[0]

    async def reply(self, words):
        self.heard.append(words)
        return self.next()


async def episode(suite, agent, user, **task):
    """A step of the agent is a message, or a list of calls that may start with the text beside them."""
    domain, agent, user = (
        replace(builtin()[0], edition={e.name: e for e in (BUILTIN, TAU1, TAU3)}[suite]),
        Speaker(agent),
        Speaker(user),
    )

    async def reply(context, tools, words):
        while not isinstance(step := agent.next(), str):
            calls = [{"function": {"name": call[0], "arguments": call[1]}} for call in step if isinstance(call, tuple)]
            await run_calls(
                {"content": step[0] if isinstance(step[0], str) else None, "tool_calls": calls}, context, tools
            )
        return step

    @asynccontextmanager
    async def start(context):
        async with context.tools() as tools:
            yield partial(reply, context, tools)

    session = await LocalControl(SessionStore(domain)).open(SUITES[suite].options)
    await play(
        Agent(start),
        AgentContext(session, None, SUITES[suite], 60, Episode(task="0", trial=0)),
        Conversation(session, user, SUITES[suite], 60),
    )
    return session.log, Grader(domain).grade(Task(id="0", instruction="", **task), session.log), user.heard


def count(log, kind):
    return sum(event.kind == kind for event in log)


def cancellation():
    order = next(order for order in builtin()[0].tables["orders"].values() if order["status"] == "pending")
    return "cancel_pending_order", {"order_id": order["order_id"], "reason": "no longer needed"}


def goal():
    return [Action(name=cancellation()[0], arguments=cancellation()[1])]


@pytest.mark.parametrize(("suite", "first"), [("builtin", "customer"), ("tau1", "customer"), ("tau3", "greeting")])
async def test_the_greeting_prompts_every_user_but_is_the_agents_only_on_tau3(suite, first):
    log, _, heard = await episode(suite, ["Hello"], ["Hi", STOP])
    assert (log[0].kind, heard[0]) == (first, "Hi! How can I help you today?")


@pytest.mark.parametrize(("suite", "outcome"), [("builtin", "passed"), ("tau1", "failed"), ("tau3", "failed")])
async def test_a_yes_with_a_stop_lets_the_agent_act_only_on_builtin(suite, outcome):
    agent = ["Shall I?", [cancellation()], "Done"]
    log, verdict, _ = await episode(suite, agent, ["Cancel it", f"Yes, go ahead. {STOP}", "more"], actions=goal())
    assert (log[-1].ending, verdict.outcome, count(log, "customer")) == ("customer_left", outcome, 2)


@pytest.mark.parametrize(
    ("suite", "said", "outcome"), [("tau1", 2, "passed"), ("tau3", 1, "passed"), ("builtin", 0, "unscored")]
)
async def test_a_stop_as_the_opening(suite, said, outcome):
    log, verdict, _ = await episode(suite, ["Hello"], [STOP])
    assert (count(log, "customer"), verdict.outcome) == (said, outcome)


@pytest.mark.parametrize(("suite", "said"), [("tau3", 2), ("tau1", 3)])
async def test_only_tau3_knows_the_other_markers(suite, said):
    log, _, _ = await episode(suite, ["Hello"], ["Hi", "###TRANSFER###", STOP])
    assert count(log, "customer") == said


async def test_an_agent_cannot_end_an_episode_by_a_marker_even_through_an_echo():
    log, _, heard = await episode("builtin", [f"Bye {STOP}", "Hello"], ["Hi", "Wait", STOP])
    assert count(log, "agent") == 2
    assert heard[1] == "Bye"


@pytest.mark.parametrize(
    ("suite", "call", "ending"),
    [("tau1", TRANSFER, "handoff"), ("tau1", (TRANSFER[0], {}), "handoff"), ("tau3", TRANSFER, "customer_left"),
     ("tau1", (TRANSFER[0], '{"summary": "x'), "customer_left"),
     ("builtin", TRANSFER, "handoff"), ("builtin", (TRANSFER[0], {}), "customer_left")],
)  # fmt: skip
async def test_when_a_transfer_ends_the_episode(suite, call, ending):
    log, _, _ = await episode(suite, [[call], "Hold on"], ["Hi", STOP])
    assert log[-1].ending == ending


@pytest.mark.parametrize(("suite", "calls"), [("tau1", 1), ("tau3", 3), ("builtin", 3)])
async def test_tau1_runs_only_the_first_of_several_calls(suite, calls):
    log, _, _ = await episode(suite, [[MISS, SUM, SUM], "Done"], ["Hi", STOP])
    assert count(log, "call") == calls


@pytest.mark.parametrize(("suite", "outcome"), [("tau1", "failed"), ("tau3", "passed"), ("builtin", "failed")])
async def test_text_beside_a_call_counts_as_said_only_on_tau3(suite, outcome):
    _, verdict, heard = await episode(suite, [["It is 42", SUM], "Done"], ["Hi", STOP], outputs=["42"])
    assert verdict.outcome == outcome
    assert "42" not in str(heard)


@pytest.mark.parametrize(("calls", "ending"), [(29, "customer_left"), (30, "step_limit")])
async def test_tau1_allows_thirty_turns_and_a_stop_after_the_last(calls, ending):
    log, _, _ = await episode("tau1", [[SUM]] * calls + ["Done"], ["Hi", STOP])
    assert log[-1].ending == ending


@pytest.mark.parametrize(("batches", "ending", "said"), [(98, "customer_left", 2), (99, "step_limit", 1)])
async def test_tau3_counts_messages_turns_and_batches_up_to_two_hundred(batches, ending, said):
    log, _, _ = await episode("tau3", [[SUM, SUM]] * batches + ["Done"], ["Hi", STOP])
    assert (log[-1].ending, count(log, "customer")) == (ending, said)


async def test_on_tau3_the_step_limit_overrides_a_stop_on_the_same_step(monkeypatch):
    options = SUITES["tau3"].options.model_copy(update={"max_steps": 3})
    monkeypatch.setitem(SUITES, "tau3", replace(SUITES["tau3"], options=options))
    log, _, _ = await episode("tau3", ["Done"], ["Hi", STOP])
    assert (log[-2].text, log[-1].ending) == (STOP, "step_limit")


async def test_tau3_ends_after_the_batch_that_holds_the_tenth_error():
    log, verdict, _ = await episode("tau3", [[MISS, SUM, MISS, MISS]], ["Hi"])
    assert (log[-1].ending, count(log, "call"), verdict.outcome) == ("error_limit", 16, "failed")


async def test_a_limit_fails_the_right_state_and_still_explains_a_wrong_one():
    _, right, _ = await episode("builtin", [[cancellation()], [SUM]], ["Hi"], actions=goal())
    _, wrong, _ = await episode("builtin", [[SUM]], ["Hi"], actions=goal())
    assert (right.outcome, right.differences) == ("failed", [])
    assert ("status", "cancelled", "pending") in [(d.field, d.expected, d.actual) for d in wrong.differences]


@pytest.mark.parametrize("words", ["", "<think>only this</think>", "x" * 60_000], ids=["empty", "thought", "huge"])
async def test_a_message_that_cannot_be_delivered_is_the_agents_failure(words):
    log, verdict, _ = await episode("builtin", [words], ["Hi", STOP])
    assert (log[-1].ending, verdict.outcome) == ("agent_error", "failed")


async def test_any_of_a_tasks_outcomes_passes():
    _, verdict, _ = await episode("builtin", [[cancellation()], "Done"], ["Hi", STOP], alternatives=[goal()])
    assert verdict.outcome == "passed"
