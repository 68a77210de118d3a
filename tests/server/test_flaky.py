"""A backend that fails by a seeded chance."""

from collections import Counter
from pathlib import Path

import pytest

from support.commands import EVERYTHING, builtin, episodes, harness, only_in_ci
from tau_harness import Environment, evaluate
from tau_server.flaky import NOTE, TIMED_OUT
from tau_server.log import Event
from tau_server.session import Session, SessionOptions

SEEDS = range(20 if EVERYTHING else 1)


@only_in_ci
@pytest.mark.parametrize("server", ["retail", "airline"])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_oracle_passes_the_hard_suite_all_the_same(server, seed):
    summary = evaluate(server=server, suite="hard", seed=seed, limit=5, agent="oracle", flaky=0.2)
    assert (summary.pass_hat, summary.identity["flaky"], summary.warnings) == ({1: 1.0}, 0.2, [])
    assert len(summary.kinds) > 1
    assert {score.pass_1 for score in summary.kinds.values()} == {1.0}


@only_in_ci
def test_the_same_calls_fail_in_every_run_and_in_a_replay_and_are_shown():
    first, second = (evaluate(limit=15, flaky=0.3, concurrency=n) for n in (1, 8))
    marks = [[[event.injected for event in e.log] for e in episodes(summary.run)] for summary in (first, second)]
    assert (first.complete, marks[0]) == (True, marks[1])
    assert Counter(mark for log in marks[0] for mark in log).keys() == {None, "before", "after"}
    replayed = harness("replay", first.run, "--json").json
    assert (replayed["rewards_agree"], replayed["observations_agree"]) == (15, replayed["observations"])
    assert replayed["identity"]["flaky"] == 0.3
    task = next(e.task for e in episodes(first.run) if any(event.injected for event in e.log))
    assert "Injected" in harness("show", first.run, task).out
    assert "flaky" in harness("compare", first.run, evaluate(limit=15).run).out


@pytest.mark.anyio
@pytest.mark.parametrize(("manner", "passes"), [("reads", {1}), ("retries", {0, 1}), ("gives up", {0, 1})])
async def test_only_an_agent_that_reads_the_records_always_passes(manner, passes):
    harness("new", "desk")
    environment, rewards = Environment(server=Path("desk"), flaky=0.5), set()

    async def call(name, **arguments):
        step = await rollout.step({"tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}]})
        return step.messages[-1]["content"]

    async def read():
        while (text := await call("get_member", member_id=member)) == TIMED_OUT.text:
            pass
        return text

    member = environment._plan.benchmark.domain.tables["loans"]["L1"]["member_id"]
    for trial in range(12):
        rollout = await environment.reset("renew", trial)
        assert NOTE in rollout.messages[0]["content"]
        before = await read()
        while await call("renew_loan", loan_id="L1", weeks=2) == TIMED_OUT.text:
            if manner == "gives up" or (manner == "reads" and await read() != before):
                break
        while not rollout.done:
            await rollout.step("It has been renewed. Anything else?")
        rewards.add(rollout.reward)
    assert rewards == passes


@pytest.mark.anyio
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("all_steps_count", [False, True])
async def test_an_injected_failure_counts_towards_no_limit(batched, all_steps_count):
    async def answered(flaky):
        options = SessionOptions(max_steps=10, max_errors=2, all_steps_count=all_steps_count, flaky=flaky)
        session, results = Session("a", builtin()[0], options), []
        while not session.ending:
            if batched:
                await session.append(Event(kind="turn", calls=1))
            results.append((await session.call("calculate", {"expression": "1 + 1"})).text)
        return session.ending, results.count("2.0"), len(results) > results.count("2.0")

    assert await answered(0.8) == (*(await answered(0))[:2], True)
