import ast
import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.commands import ROOT, episodes, harness, only_in_ci
from support.scripted_model import Status, by_model
from support.staged_runs import AGREED, HOSTILE, RED, TRANSFER, agent, call, played, run_of, saved, task
from tau_domains.catalog import find_source
from tau_server.log import Event

MIXED = ["PF", "U"]  # the second task's second trial has not been played


def export(run, form, *flags):
    return harness("export", run, "--format", form, *flags)


def verdicts(run):
    return [(e.task, e.trial, e.outcome, e.strict and e.strict.outcome, e.ending) for e in episodes(run)]


def test_tau1_holds_every_required_key_and_no_reward_for_what_is_unscored():
    done = export(run_of("run.db", MIXED), "tau1")
    assert done.status == 3
    assert [(e["task_id"], e["trial"], e["reward"]) for e in done.json] == [
        (0, 0, 1),
        (0, 1, 0),
        (1, 0, None),
        (1, 1, None),
    ]
    first = done.json[0]
    assert first["info"].keys() == {"task", "source", "user_cost", "reward_info"}
    assert first["info"]["task"].keys() == {"user_id", "actions", "instruction", "outputs"}
    assert first["info"]["reward_info"].keys() == {"reward", "actions", "info"}
    assert first["traj"][0] == {"role": "system", "content": "Paint what is asked."}
    assert all("error" in entry["info"] for entry in done.json[2:])


def test_tau3_holds_every_required_key_and_no_reward_for_what_is_unscored():
    results = export(run_of("run.db", MIXED), "tau3").json
    info, simulations = results["info"], results["simulations"]
    assert all(info[key] is not None for key in ("git_commit", "num_trials", "max_steps", "max_errors"))
    assert all(info[f"{side}_info"]["implementation"] for side in ("agent", "user"))
    assert (info["environment_info"]["domain_name"], info["environment_info"]["policy"]) == (
        "shop",
        "Paint what is asked.",
    )
    assert [entry["id"] for entry in results["tasks"]] == ["0", "1"]
    required = ("id", "task_id", "start_time", "end_time", "duration", "termination_reason")
    assert all(simulation[key] is not None for simulation in simulations for key in required)
    assert [s["reward_info"] and s["reward_info"]["reward"] for s in simulations] == [1, 0, None, None]
    assert [s["termination_reason"] for s in simulations] == ["user_stop"] * 2 + ["infrastructure_error"] * 2
    asking, answer = simulations[0]["messages"][1:3]
    assert (asking["tool_calls"][0]["id"], asking["tool_calls"][0]["name"]) == (answer["id"], "find")


def test_tau3_warns_how_upstream_counts_what_is_unscored():
    assert "unscored episodes as failures" in export(run_of("cut.db", MIXED), "tau3").err
    assert "as failures" not in export(run_of("whole.db", ["PF"]), "tau3").err


def test_an_unplayed_trial_keeps_its_number_between_played_ones():
    goal = task(RED)
    run = saved("run.db", [goal], [played(goal, *AGREED, RED, trial=1)], k=3)
    assert [(e["trial"], e["reward"]) for e in export(run, "tau1").json] == [(0, None), (1, 1), (2, None)]


def test_fine_tuning_leaves_out_an_episode_with_a_nameless_call():
    goal = task(RED)
    trials = [played(goal, *AGREED, *more, RED, trial=n) for n, more in enumerate([(), (call(""),)])]
    done = export(saved("run.db", [goal], trials, k=2), "jsonl", "--fine-tuning")
    assert (len(done.out.splitlines()), "1 left out for a call with no name" in done.err) == (1, True)


def test_trials_that_stop_on_fail_skipped_are_not_exported_as_unscored():
    done = export(run_of("run.db", ["PP", "F"], stop_on_fail=True), "tau1")
    assert (done.status, [entry["reward"] for entry in done.json]) == (0, [1, 1, 0])
    assert "pass^k cannot be worked out" in done.err


@pytest.mark.parametrize("form", ["csv", "jsonl", "junit"])
def test_every_format_warns_that_stop_on_fail_biases_an_average(form):
    assert "biased" in export(run_of("stopped.db", ["PP", "F"], stop_on_fail=True), form).err
    assert "biased" not in export(run_of("whole.db", ["PP", "FF"]), form).err


@pytest.mark.parametrize(("more", "warned"), [("", False), (", handoff: true", True)])
def test_an_upstream_format_warns_that_it_cannot_hold_a_hand_off_that_is_due(more, warned):
    harness("new", "desk")
    Path("desk/tasks.yaml").write_text(f"- {{id: 1, script: {{requests: [{{say: [Hello]}}]}}{more}}}")
    run = harness("--server", "desk", "--agent", "null", "--json").json["run"]
    assert ("cannot hold" in export(run, "tau3").err) == warned


def test_jsonl_has_each_conversation_with_its_outcome():
    lines = [json.loads(line) for line in export(run_of("run.db", MIXED), "jsonl").out.splitlines()]
    assert [line["outcome"] for line in lines] == ["passed", "failed", "unscored"]
    assert lines[0].keys() == {"messages", "tools", "task", "trial", "outcome", "instruction"}
    assert [message["role"] for message in lines[0]["messages"][:4]] == ["system", "user", "assistant", "tool"]
    assert lines[0]["tools"][0]["function"].keys() == {"name", "description", "parameters"}
    assert "Paint what" not in export(run_of("blind.db", "P", no_policy=True), "jsonl").out


def test_fine_tuning_gets_only_passed_episodes_that_end_on_the_agent():
    goal = task(RED)
    trials = [(RED, TRANSFER), (agent("No."),), (RED, agent("Done."), AGREED[-1])]
    run = saved("run.db", [goal], [played(goal, *AGREED, *steps, trial=n) for n, steps in enumerate(trials)], k=3)
    lines = [json.loads(line) for line in export(run, "jsonl", "--fine-tuning").out.splitlines()]
    assert [(list(line), line["messages"][-1]["role"]) for line in lines] == [(["messages", "tools"], "assistant")] * 2
    assert {key for message in lines[0]["messages"] for key in message} == {
        "role",
        "content",
        "tool_calls",
        "tool_call_id",
    }
    assert export(run, "csv", "--fine-tuning").refused("--format jsonl")


@pytest.mark.parametrize("words", [HOSTILE, "+1+1", "-2+3", "\t @A1", "\r=1", "fine; =1+1", "＝1"])
def test_an_agents_words_are_no_formula_in_the_csv(words):
    out = export(run_of("run.db", MIXED, says=words), "csv").out
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["outcome"] for row in rows] == ["passed", "failed", "unscored", "unscored"]
    assert words.strip()[:4] in rows[0]["last_message"]
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(out), delimiter=delimiter) for cell in row]
        assert not any(re.search(r"^\s*[=+\-@＝]|[\x00-\x1f\x7f-\x9f]", cell) for cell in cells)


def test_junit_is_valid_xml_whatever_the_agent_wrote():
    goal = task(RED, id=HOSTILE)
    hostile = saved("a.db", [goal], [played(goal, call("paint", order="A", colour=HOSTILE), agent(HOSTILE))])
    assert "<script>]]></failure>" in ElementTree.fromstring(export(hostile, "junit").out).find(".//failure").text
    [suite] = ElementTree.fromstring(export(run_of("b.db", MIXED), "junit").out)
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["skipped"], ["skipped"]]
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["4", "1", "2"]


def test_an_export_overwrites_nothing():
    run = run_of("run.db", "P")
    assert export(run, "csv", "--out", "run.csv").status == 0
    assert Path("run.csv").read_text(encoding="utf-8") == export(run, "csv").out
    assert export(run, "csv", "--out", run).refused("exists")
    assert export(run, "csv", "--out", "absent/run.csv").refused("Cannot write")


@only_in_ci
@pytest.mark.parametrize("form", ["tau1", "tau3"])
def test_a_builtin_run_replays_from_either_format(form):
    harness("--limit", 12, "--out", "run.db")
    export("run.db", form, "--out", "run.json")
    assert harness("replay", "run.json", "--data", "nowhere").refused("export of a builtin run")
    harness("replay", "run.json", "--suite", "builtin", "--fresh-tasks", "--out", "again.db")
    assert verdicts("again.db") == verdicts("run.db")
    assert {"passed", "failed"} == {episode.outcome for episode in episodes("run.db")}


def test_the_customers_calls_survive_a_round_trip_through_tau3():
    desk = ROOT / "tests/formats/domain_v2"
    source = find_source(str(desk))
    (goal,) = source.tasks(domain := source.domain())
    kinds = zip(("call", "customer_call"), goal.actions, strict=True)
    log = [Event(kind=kind, name=action.name, arguments=action.arguments, text="Done") for kind, action in kinds]
    saved("run.db", [goal], [played(goal, AGREED[0], *log, domain=domain)], domain=domain)
    messages = export("run.db", "tau3").json["simulations"][0]["messages"]
    calls = [(m["role"], c["requestor"], c["name"], c["id"]) for m in messages for c in m.get("tool_calls") or ()]
    assert [entry[:3] for entry in calls] == [
        ("assistant", "assistant", "set_speed"),
        ("user", "user", "switch_router"),
    ]
    assert len({entry[3] for entry in calls}) == 2
    assert "cannot hold" in export("run.db", "tau3", "--out", "run.json").err
    again = harness("replay", "run.json", "--server", desk, "--suite", "builtin", "--fresh-tasks", "--json").json
    assert (again["passed"], again["observations_agree"], again["disagreements"]) == (1, 2, [])


def test_a_recording_survives_a_round_trip(reference):
    data = "--data", reference / "tau3"
    harness("replay", reference / "trajectories/tau3-airline.json", *data, "--out", "run.db")
    export("run.db", "tau3", "--out", "run.json")
    again = harness("replay", "run.json", *data, "--out", "again.db", "--json").json
    assert (verdicts("again.db"), again["disagreements"]) == (verdicts("run.db"), [])


CALL = {"id": "1", "type": "function", "function": {"name": "list_all_product_types", "arguments": "{oops"}}
MESSAGE = {"role": "assistant", "content": "One moment.", "tool_calls": [CALL]}
UNREADABLE_CALL = {"id": "1", "choices": [{"index": 0, "message": MESSAGE, "finish_reason": "tool_calls"}]}


def troubled_models():
    """Episodes go, in turn: well, well, with an unreadable call, into an outage, into silence, and round in circles."""
    answer, conversations, judged = "They are polyester and cotton.", [], []

    def user(request):
        conversations.extend([request] * (request.turn == 0 and not request.is_check))
        return "Hello." if request.turn == 0 else "###STOP###"

    def agent(request):
        botched = answer if request.turn else UNREADABLE_CALL
        replies = [answer, answer, botched, Status(503), "", [("calculate", {"expression": "1"})]]
        return "OK" if request.is_check else replies[len(conversations) - 1]

    def judge(request):
        """After the check, it passes one episode, is out of reach for the next, and fails the rest."""
        judged.append(request)
        assertions = [] if request.is_check else ast.literal_eval(request.messages[-1]["content"].splitlines()[-1])
        return (
            Status(503) if len(judged) == 3 else json.dumps([{"metExpectation": len(judged) == 2} for _ in assertions])
        )

    return by_model(agent=agent, user=user, judge=judge)


@pytest.mark.parametrize("suite", ["tau1", "tau3"])
def test_a_run_replays_from_its_own_format_however_its_episodes_ended(suite, reference, provider):
    """Retail's task 24 needs no change, only an answer, which in tau3 a judge grades."""
    server = provider(troubled_models())
    models = [
        part
        for role in (("agent", "user", "judge") if suite == "tau3" else ("agent", "user"))
        for part in (f"--{role}", f"openai/{role}", f"--{role}-base-url", server.url)
    ]
    data = "--data", reference / suite
    limits = "--no-policy", "--max-steps", 8, "--attempts", 1, "--concurrency", 1
    harness("--suite", suite, *data, "--tasks", 24, "-k", 6, *models, *limits, "--out", "run.db")
    ran = verdicts("run.db")
    assert {row[2] for row in ran} == {"passed", "failed", "unscored"}
    assert {row[4] for row in ran} == {"customer_left", "aborted", "agent_error", "step_limit"}
    assert any(event.kind == "call" and event.arguments is None for event in episodes("run.db")[2].log)
    assert export("run.db", suite, "--out", "run.json").status == 3
    again = harness("replay", "run.json", *data, "--out", "again.db", "--json").json
    assert (verdicts("again.db"), again["rewards_agree"]) == (ran, 6)
    assert [event.status for event in episodes("again.db")[2].log if event.kind == "call"] == ["invalid"]
