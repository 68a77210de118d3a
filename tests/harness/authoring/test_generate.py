"""Generating tasks from a seed, and tasks and records with a scripted model that gets some of them wrong."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.commands import builtin, harness, posix_only
from support.scripted_model import Status
from tau_domains.catalog import find_source
from tau_domains.folder.task_file import read_tasks
from tau_harness.authoring.check.links import Links


@pytest.fixture
def write(provider):
    """Run `generate` on the template with a model that gives these replies, and then the last again."""
    harness("new", "desk")

    def run(replies, *flags):
        waiting = list(replies)

        def respond(request):
            reply = "OK" if request.is_check else waiting.pop(0) if len(waiting) > 1 else waiting[0]
            reply = reply() if callable(reply) else reply
            return f"```json\n{json.dumps(reply)}\n```" if isinstance(reply, dict) else reply

        run.model = provider(respond)
        return harness("generate", "desk", "--writer", "openai/w", "--writer-base-url", run.model.url, *flags)

    return run


def renewal(title, loan, weeks, **more):
    script = {"requests": [{"say": [f"Renew {title} by {weeks} weeks."]}]}
    actions = [{"name": "renew_loan", "arguments": {"loan_id": loan, "weeks": weeks}}]
    return {"id": "x", "script": script, "actions": actions, **more}


def member(key, loans=None, **changes):
    record = {
        "member_id": key,
        "name": "N",
        "email": f"{key}@example.com",
        "zip": "01234",
        "loan_ids": [*(loans or ())],
    }
    return {"members": {key: record | changes}, "loans": loans or {}}


def loan(key, member_id):
    record = {"loan_id": key, "member_id": member_id, "title": "Emma", "due": "2025-04-01", "renewals": 0}
    return {key: record | {"status": "out", "replacement_fee": 5}}


def test_training_tasks_share_no_customer_with_test_tasks_and_run_by_the_command_that_is_shown():
    done = harness("generate", "retail", "--split", "train", "--count", 30, "--seed", 3)
    assert harness(*done.out.partition("Next: tau-harness")[2].split(), "--json").json["passed"] == 30
    source = find_source("retail", seed=3)
    domain = source.domain()
    train = {task.customer for task in read_tasks(Path("retail-tasks-001.yaml"), domain)}
    assert not train & {task.customer for task in source.tasks(domain)}
    assert harness("--task-file", "retail-tasks-001.yaml", "--agent", "oracle").refused("--seed 3")


def test_options_that_cannot_work_are_refused_before_any_request(write):
    Path("mine.yaml").write_text("mine")
    assert write([], "--out", "mine.yaml").refused("exists", "--overwrite")
    assert write([], "--records", "member").refused("Did you mean 'members'")
    assert write([], "--records", "members", "--out", "desk/data.json", "--overwrite").refused("holds data")
    assert write([], "--out", "mine.yaml/below.yaml").refused("Cannot write")
    assert not write.model.requests
    assert write([], "--max-cost", 1).refused("no known price")
    assert harness("generate", "desk").refused("--writer")
    assert harness("generate", "retail", "--count", 0).refused("--count is 0")
    assert Path("mine.yaml").read_text() == "mine"


def test_only_tasks_that_pass_the_rules_are_kept(write):
    good = renewal("Dracula", "L2", 1, graded=[], source={"by": "a person"})
    bad = {
        "failed_action: renew_loan fails: Loan not found": renewal("Emma", "L9", 1),
        "breaks_policy": renewal("Kidnapped", "L5", 1),
        "nothing_passes": {"instruction": "Ask for a free book."},
        "open_choice": renewal("my book", "L3", 1),
        "same_goal: It has the goal of task renew": renewal("Middlemarch", "L1", 2),
        "duplicate": good,
        "weeks is": renewal("Walden", "L4", "two"),
        "not an object": "a task",
    }
    replies = [{"tasks": [good, *bad.values()]}, "Sorry.", {"tasks": [renewal("Walden", "L4", w) for w in (1, 2)]}]
    done = write(replies, "--count", 2, "--json", "--about", "Renewals only.")
    assert (done.status, done.json["kept"], done.json["dollars"]) == (0, 2, None)
    for words, reason in zip([*bad, "not one whole JSON object"], done.json["rejected"], strict=True):
        assert words in reason and reason in done.err
    assert "1/2 tasks kept, 8 rejected · writer 30 tokens, unpriced" in done.err
    assert all(words in write.model.requests[-1].messages[-1]["content"] for words in ("Renewals only.", "duplicate"))

    tasks = read_tasks(Path(done.json["out"]), find_source("desk").domain())
    assert [task.source for task in tasks] == [{"model_written": True, "model": "openai/w"}] * 2
    for agent, passed in (("oracle", 2), ("null", 0)):
        run = harness("--server", "desk", "--task-file", done.json["out"], "--agent", agent, "--json")
        assert run.json["passed"] == passed


def test_only_records_that_fit_their_types_and_refer_to_what_exists_are_kept(write):
    bad = {
        "zip is 1234": member("M5", zip=1234),
        "'L77', which is not an id in loans": member("M5", loan_ids=["L77"]),
        "'M77', which is not an id in members": {**member("M5"), "loans": loan("L7", "M77")},
        "does not name M5 in turn": member("M5", loan_ids=["L1"]),
        "must be its record's id": member("M5", member_id="M6"),
        "id that is taken": member("M4"),
        "as in a record that exists": member("M5", email="M4@example.com"),
        "is not a table": {"people": {}},
    }
    entries = [member("M4", loan("L6", "M4")), *bad.values(), member("M5")]
    done = write([{"records": entries}], "--records", "members", "--count", 2, "--json")
    for words, reason in zip(bad, done.json["rejected"], strict=True):
        assert words in reason
    assert json.loads(Path(done.json["out"]).read_text())["$source"]["model_written"]
    tables = find_source("desk").domain().tables
    assert (list(tables["members"])[3:], list(tables["loans"])[5:]) == (["M4", "M5"], ["L6"])
    assert harness("check", "desk").status == 0


@pytest.mark.parametrize(("name", "table"), [("retail", "orders"), ("airline", "reservations")])
def test_the_references_of_retail_and_airline_are_read_off_their_data(name, table):
    tables = builtin(name)[0].tables
    key, user = next((key, user) for key, user in tables["users"].items() if user[table])
    added = {"users": {key: user}, table: {own: tables[table][own] for own in user[table]}}
    links = Links({t: {k: r for k, r in tables[t].items() if k not in added.get(t, ())} for t in tables})
    assert links.fault(added) is None
    broken = (
        json.dumps(added).replace('"item_id": "', '"item_id": "9').replace('"flight_number": "', '"flight_number": "9')
    )
    assert "which is not an id in" in links.fault(json.loads(broken))


@pytest.mark.parametrize(("trouble", "words"), [(Status(401), "provider"), ("No.", "8 replies in a row")])
def test_what_was_kept_survives_a_model_that_stops_delivering(write, trouble, words):
    done = write([{"tasks": [renewal("Dracula", "L2", 1)]}, trouble], "--count", 3, "--out", "t.json")
    assert done.status == 3 and words in done.err
    assert len(read_tasks(Path("t.json"), find_source("desk").domain())) == 1


def test_spending_stops_at_max_cost(write):
    prices = json.dumps({"input_cost_per_token": 0.1, "output_cost_per_token": 0})
    done = write(["No."], "--count", 1, "--writer-params", prices, "--max-cost", 2.5, "--json")
    assert (done.status, done.json["dollars"], done.json["out"]) == (3, 3, None)


@posix_only("sends a POSIX signal")
def test_what_was_kept_survives_ctrl_c(write):
    def interrupt():
        os.kill(os.getpid(), signal.SIGINT)
        write.model.stopped.wait()
        return "Too late."

    done = write([{"tasks": [renewal("Dracula", "L2", 1)]}, interrupt], "--count", 3, "--out", "t.yaml")
    assert done.status == 130 and "Kept 1 model-written task in t.yaml" in done.err
    assert len(read_tasks(Path("t.yaml"), find_source("desk").domain())) == 1


def test_ids_that_are_numbers_are_references_too():
    links = Links({"clients": {"1": {"id": 1}, "2": {"id": 2}}, "bookings": {"B1": {"client_id": 1, "guests": 2}}})
    assert links.fault({"bookings": {"B2": {"client_id": 2, "guests": 9}}}) is None
    assert "not an id in clients" in links.fault({"bookings": {"B2": {"client_id": 9, "guests": 1}}})
    assert "must be its record's id" in links.fault({"clients": {"3": {"id": 1}}})
