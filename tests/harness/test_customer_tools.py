"""A user's own domain in which the customer has tools, with each kind of customer."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.commands import ROOT, episodes, harness
from support.scripted_model import Status, by_model, in_turn
from tau_domains import Action, Note, Task
from tau_domains.catalog import find_source
from tau_domains.task import CallCheck
from tau_harness.grading.checks import missing_calls
from tau_harness.grading.grader import Grader
from tau_server.log import Event

SWITCH_ON = [("switch_router", {"line": "007", "on": True})]
AGENT = in_turn([("set_speed", {"line": "007", "speed": 100})], "Please switch your router on.", "Goodbye.")
CUSTOMER = in_turn("My line is slow.", SWITCH_ON, "It is on.", "###STOP###")


@pytest.fixture
def folder():
    return Path(shutil.copytree(ROOT / "tests/formats/domain_v2", "broadband"))


def run(folder, *flags, status=0):
    done = harness("--server", folder, "--out", "run.db", "--json", *flags)
    assert done.status == status, done.err
    return episodes("run.db")[0]


def models(server, *roles):
    return [
        word for role in roles for word in (f"--{role}", f"openai/{role}", f"--{role}-base-url", f"{server.url}/v1")
    ]


def with_hooks(folder, hooks):
    code = folder / "tools.py"
    code.write_text(code.read_text().replace("measured_speed])", f"measured_speed], {hooks})"))


def test_oracle_makes_the_customers_calls_as_the_customer(folder):
    episode = run(folder, "--agent", "oracle")
    assert episode.outcome == "passed"
    assert [(e.kind, e.name) for e in episode.log if e.name] == [
        ("call", "set_speed"),
        ("customer_call", "switch_router"),
    ]
    assert harness("check", folder, "--json").json["findings"] == []


def test_a_model_as_the_customer_has_its_tools_and_neither_side_sees_the_others(folder, provider):
    server = provider(by_model(agent=AGENT, user=CUSTOMER))
    assert run(folder, *models(server, "agent", "user")).outcome == "passed"
    agent, user = ([r for r in server.requests if r.model == role][-1] for role in ("agent", "user"))
    assert (agent.tools, user.tools) == ([(None, "set_speed")], [(None, "switch_router")])
    assert [m["role"] for m in user.messages] == [
        "system",
        "user",
        "assistant",
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert "tools of your own" in user.messages[0]["content"]
    assert "switch_router" not in json.dumps(agent.body)
    assert "set_speed" not in json.dumps(user.body)
    shown = harness("show", "run.db", "slow-line").out
    assert '|      customer does: switch_router {"line": "007", "on": true}' in shown
    assert "The customer: switch_router" in shown


def test_an_attempt_is_continued_past_the_customers_calls(folder, provider):
    outage = [True]

    def agent(request):
        return Status(503) if outage and not request.is_check and request.turn == 2 else AGENT(request)

    server = provider(by_model(agent=agent, user=CUSTOMER))
    assert run(folder, *models(server, "agent", "user"), "--attempts", 1, status=3).outcome == "unscored"
    outage.clear(), server.requests.clear()
    assert harness("--resume", "run.db").status == 0
    (episode,) = episodes("run.db")
    assert (episode.outcome, episode.restarts, bool(episode.continued)) == ("passed", 0, True)
    assert [request.model for request in server.requests if not request.is_check] == ["agent", "user"]


def test_a_customer_who_only_ever_calls_leaves_the_episode_unscored(folder, provider, monkeypatch):
    monkeypatch.setattr("tau_harness.users.model.MAX_TURNS_OF_CALLS", 3)
    episode = run(folder, "--agent", "null", *models(provider(in_turn(SWITCH_ON)), "user"), status=3)
    assert "3 turns in a row" in episode.verdict.reasons[0]


def test_a_person_types_the_customers_calls(folder, provider, monkeypatch):
    slips = ["/tools", "/switch_ruter", "/switch_router 007", "/switch_router 'a", "/set_speed 007 100"]
    lines = ["It is slow.", *slips, '/switch_router {"line": "007", "on": false}', "/switch_router on=true 007"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, "It is on.", "/stop", ""])))
    done = harness("--server", folder, "--out", "run.db", "--user", "human", *models(provider(AGENT), "agent"))
    (episode,) = episodes("run.db")
    assert episode.outcome == "passed"
    assert [e.arguments for e in episode.log if e.side == "customer"] == [
        {"line": "007", "on": on} for on in (False, True)
    ]
    assert "/switch_router LINE ON  Switch your router" in done.err
    assert "Did you mean /switch_router?" in done.err


def test_the_scripted_customer_refuses_only_a_task_that_needs_their_tools(folder, provider):
    tasks = folder / "tasks.yaml"
    tasks.write_text(tasks.read_text() + "    script: {requests: [{say: [My line 007 is slow.]}]}\n")
    flags = models(provider(AGENT), "agent")
    assert harness("--server", folder, *flags).refused("must use switch_router", "--user PROVIDER/MODEL")
    (switch,) = (line for line in tasks.read_text().splitlines(keepends=True) if "side: customer" in line)
    tasks.write_text(tasks.read_text().replace(switch, "").replace("setup_actions:\n", f"setup_actions:\n{switch}"))
    assert run(folder, *flags).outcome == "passed"


def test_a_failures_cause_names_the_check_and_gives_the_domains_account(folder, provider):
    with_hooks(folder, "explain=lambda domain, task, calls: [f'{len(calls)} call was made.']")
    server = provider(by_model(agent=AGENT, user=in_turn("It is slow.", "###STOP###")))
    episode = run(folder, *models(server, "agent", "user"))
    assert (episode.cause.kind, episode.verdict.differences) == ("partly_resolved", [])
    assert episode.cause.detail == "1 call was made. This does not hold at the end: measured_speed(line='007')."


@pytest.mark.parametrize(
    ("hooks", "outcome", "reason"),
    [
        ("objections=lambda domain, task, calls: []", "passed", ""),
        ("objections=lambda domain, task, calls: [call.side for call in calls[1:]]", "failed", "customer"),
        ("objections=lambda domain, task, calls: [calls[9]] if calls else []", "unscored", "IndexError"),
    ],
)
def test_a_domain_may_object(folder, hooks, outcome, reason):
    with_hooks(folder, hooks)
    episode = run(folder, "--agent", "oracle", status=3 if outcome == "unscored" else 0)
    assert (episode.outcome, reason in " ".join(episode.verdict.reasons)) == (outcome, True)
    assert harness("check", folder).status == (outcome != "passed")


def test_a_note_about_a_call_points_at_its_step(folder):
    source = find_source(str(folder))
    domain = replace(source.domain(), objections=lambda _domain, _task, calls: [Note(calls[1].name, 1)])
    log = [
        Event(kind="call", name="refused", arguments={}, status="refused"),
        Event(kind="call", name="never ran", arguments={}, status="invalid"),
        Event(kind="customer_call", name="switch_router", arguments={}),
    ]
    assert Grader(domain).objections(source.tasks(domain)[0], log) == [Note("switch_router", 2)]


@pytest.mark.parametrize(
    ("call", "compare", "upstream", "strict"),
    [
        ({"arguments": {"a": 1, "b": 2}}, None, True, True),
        ({"arguments": {"a": 1}}, None, True, False),  # upstream compares only the keys of the call
        ({"arguments": {"a": 1, "b": 2, "c": 3}}, None, False, True),
        ({"arguments": {"a": 1, "b": 3}}, ["a"], True, True),
        ({"arguments": {"b": 2}}, ["a"], False, False),
        ({"arguments": {"a": 9}}, [], True, True),
        ({"arguments": {}, "status": "invalid", "kind": "customer_call"}, [], True, False),
    ],
)
def test_required_calls_are_matched_by_upstreams_rule_and_by_ours(call, compare, upstream, strict):
    task = Task(
        id="0", instruction="", required_calls=[CallCheck(name="f", arguments={"a": 1, "b": 2}, compare=compare)]
    )
    log = [Event(**{"kind": "call", "name": "f", **call})]
    assert [not missing_calls(task, log, upstream=rule) for rule in (True, False)] == [upstream, strict]


@pytest.mark.parametrize(("order", "outcome"), [((0, 1), "passed"), ((1, 0), "failed"), ((1,), "failed")])
def test_a_transfer_counts_only_after_the_tasks_diagnosis(folder, order, outcome):
    look = Action(name="switch_router", side="customer", arguments={"line": "007", "on": True})
    task = Task(id="0", instruction="", handoff=True, diagnosis=[look], graded=[])
    calls = [
        Event(kind="customer_call", name=look.name, arguments=look.arguments),
        Event(kind="call", name="transfer_to_human_agents", arguments={}),
    ]
    log = [*(calls[position] for position in order), Event(kind="end", ending="handoff")]
    assert Grader(find_source(str(folder)).domain()).grade(task, log).outcome == outcome


def test_a_tool_that_the_customer_lacks_stays_unused_in_a_replay(folder, provider):
    code = folder / "tools.py"
    spare = (
        '@tool(writes=True, side="customer")\ndef unplug(db: Database) -> str:\n    db["lines"]["007"]["on"] = False\n'
    )
    code.write_text(code.read_text().replace("domain = ", f"{spare}\ndomain = ").replace("tools=[", "tools=[unplug, "))
    customer = in_turn("My line is slow.", [*SWITCH_ON, ("unplug", {})], "###STOP###")
    assert run(folder, *models(provider(by_model(agent=AGENT, user=customer)), "agent", "user")).outcome == "passed"
    assert harness("replay", "run.db", "--json").json["disagreements"] == []


def test_a_broken_explanation_is_reported_and_changes_no_score(folder):
    with_hooks(folder, "explain=lambda calls: []")
    checked = harness("check", folder)
    assert (checked.status, "TypeError" in checked.out) == (1, True)
    episode = run(folder, "--agent", "null")
    assert (episode.outcome, "TypeError" in episode.cause.detail) == ("failed", True)
