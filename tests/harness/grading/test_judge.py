import json
from pathlib import Path

import pytest

from support.commands import builtin, episodes, harness, solving
from support.scripted_model import Status, by_model, in_turn

ASSERTIONS = ["The agent was polite.", "The agent named the order."]


def verdicts(*met):
    results = [
        {"expectedOutcome": a, "reasoning": "so", "metExpectation": m} for a, m in zip(ASSERTIONS, met, strict=False)
    ]
    return json.dumps({"results": results})


@pytest.fixture
def judged():
    """The flags for one task with assertions."""
    task = builtin()[1][0].model_copy(update={"assertions": ASSERTIONS})
    Path("tasks.json").write_text(json.dumps({"version": 2, "tasks": [task.model_dump(exclude_defaults=True)]}))
    return "--task-file", "tasks.json", "--json"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (verdicts(True, True), "passed"),
        (f"Here you go:\n```json\n{verdicts(True, True)}\n```", "passed"),
        (f"<think>{verdicts(True, True)}</think>{verdicts(True, False)}", "failed"),
        (verdicts(True), "unscored"),
        (verdicts(), "unscored"),
        (verdicts("false", "false"), "unscored"),
        (verdicts(True, True).replace(ASSERTIONS[1], ASSERTIONS[0]), "unscored"),
        ("Looks fine to me!", "unscored"),
    ],
    ids=["plain", "fenced", "unmet", "short", "empty", "strings", "twice", "prose"],
)
def test_only_a_full_list_of_verdicts_counts(provider, judged, reply, outcome):
    done = harness(*judged, "--agent", "oracle", *provider(lambda _: reply).plays("judge"))
    assert episodes(done.json["run"])[0].outcome == outcome


def test_a_failed_judgement_is_retried_without_playing_the_episode_again(provider, judged):
    answers = [Status(400, "not today")]
    agent = in_turn(*solving(builtin()[1][0]))
    server = provider(by_model(agent=agent, judge=lambda request: "OK" if request.is_check else answers[0]))
    done = harness(*judged, *server.plays("agent", "judge"))
    assert (done.status, "not today" in done.err) == (3, True)
    answers[0], played = verdicts(True, True), sum(request.model == "agent" for request in server.requests)
    assert harness("--resume", done.json["run"], "--json").json["passed"] == 1
    assert sum(request.model == "agent" for request in server.requests) == played


def test_without_a_judge_the_task_is_unscored_until_one_is_given(provider, judged):
    done = harness(*judged, "--agent", "oracle")
    assert (done.status, done.json["scored"], "--judge" in done.err) == (3, 0, True)
    resumed = harness("--resume", done.json["run"], "--json", *provider(lambda _: verdicts(True, True)).plays("judge"))
    assert (resumed.json["passed"], resumed.json["identity"]["judge"]) == (1, "openai/judge")
    assert harness("--resume", done.json["run"], "--judge", "openai/kinder").refused("--judge", "openai/judge")


def test_the_floor_is_a_range_where_only_the_judge_can_fail_doing_nothing(provider):
    task = {"id": "a", "instruction": "Ask for a refund.", "assertions": ASSERTIONS}
    Path("tasks.json").write_text(json.dumps([task]))
    judge = provider(lambda _: verdicts(True, True)).plays("judge")
    done = harness("--task-file", "tasks.json", "--agent", "null", *judge, "--json")
    assert (done.json["pass_hat"]["1"], done.json["floor"], done.json["floor_at_most"]) == (1, 0, 1)
    assert "0.0% on these tasks, or up to 100.0%" in harness("show", done.json["run"]).out


def test_the_judge_defaults_to_the_users_model_at_temperature_zero(provider, judged):
    user = in_turn("Hello", "###STOP###")
    server = provider(lambda r: verdicts(True, True) if "expectedOutcomes" in str(r.messages) else user(r))
    assert harness(*judged, "--agent", "oracle", *server.plays("user")).json["passed"] == 1
    assert server.requests[-1].body["temperature"] == 0


def test_an_episode_that_has_failed_already_costs_no_judgement(provider, judged):
    server = provider(lambda _: verdicts(True, True))
    assert harness(*judged, "--agent", "null", *server.plays("judge")).json["scored"] == 1
    assert not server.asked("judge")


@pytest.mark.parametrize("suite", ["tau1", "tau3"])
def test_a_scripted_model_passes_sierras_first_retail_task(provider, reference, suite):
    exchange = json.loads((reference / "tau1/tau_bench/envs/retail/tasks_test.json").read_text())[0]["actions"][-1]
    agent = in_turn("Who are you?", [(exchange["name"], exchange["kwargs"])], "Done.")
    server = provider(by_model(agent=agent, user=in_turn("Hello", "It is me.", "###STOP###")))
    flags = ("--suite", suite, "--data", reference / suite, "--tasks", 0, "--json", *server.plays("agent", "user"))
    assert harness(*flags).json["passed"] == 1
    system, second, *_ = server.asked("agent")[0].messages
    assert ("<policy>" in system["content"], second["role"] == "assistant") == (suite == "tau3",) * 2
    assert server.asked("user")[0].messages[0]["content"].endswith("</scenario>") == (suite == "tau3")
