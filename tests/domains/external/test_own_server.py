"""A user's own MCP server as a domain, from `new` to a verdict."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import anyio
import pytest

from support.commands import HARNESS, TOKEN, episodes, harness, http_server, only_in_ci, posix_only
from support.shop import (
    CANCEL,
    SERVER,
    call,
    configure,
    make_database,
    model_that_calls,
    new_shop,
    played,
    task,
    write_tasks,
)
from tau_domains.catalog import find_source
from tau_harness import Environment
from tau_harness.grading.grader import Grader
from tau_harness.grading.wrong_writes import has_wrong_write
from tau_server.log import Event
from tau_server.session import Session, SessionOptions

pytestmark = posix_only("your own MCP server can be tested only on Linux and macOS")

TICKET = task(
    "ticket",
    call("open_ticket", order_id="A1", note="The lamp arrived broken, and she wants a refund."),
    call("tag_ticket", ticket_id="{{new.tickets}}", tag="damage"),
)
RULES = {
    "generated": {"tickets": ["tickets.id", "tags.ticket_id"], "tags": ["tags.id"]},
    "ignore": ["tickets.opened"],
    "loose": {"tickets.note": ["lamp", "refund"]},
}
TROUBLE = call("get_order", order_id="trouble")


@pytest.fixture
def calls_made(monkeypatch):
    """The process id, data path and tool of each call that reached a server."""
    log = Path("calls.jsonl").absolute()
    log.touch()
    monkeypatch.setenv("SHOP_LOG", str(log))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def is_gone(pid, copy):
    return not Path(f"/proc/{pid}").exists() and not Path(copy).parent.exists()


def test_each_episode_has_its_own_copy_and_nothing_runs_twice(calls_made):
    new_shop(CANCEL)
    before = Path("shop.db").read_bytes()
    found = played("--agent", "oracle", "-k", 3)
    assert [episode.outcome for episode in found] == ["passed"] * 3
    [changes] = [event.changes for event in found[0].log if event.kind == "call"]
    assert changes == {"orders": {"A1": {"id": "A1", "status": "cancelled"}}}
    assert len({copy for _, copy, _ in calls_made()}) == len(calls_made()) == 4  # the goal, and three episodes
    assert all(is_gone(pid, copy) for pid, copy, _ in calls_made())
    assert Path("shop.db").read_bytes() == Path("shop/data/shop.db").read_bytes() == before

    run = "runs/shop-001.db"
    assert harness("--resume", run, "-k", 4).status == 0
    assert len(calls_made()) == 5
    configure("shop", command="false {db}")
    for command in (["show", run], ["report", run], ["compare", run, run], ["export", run, "--format", "csv"]):
        assert harness(*command).status == 0, command
    assert harness("replay", run, "--json").json["rewards_agree"] == 4
    make_database("shop/data/shop.db", "DELETE FROM orders WHERE id = 'A2'")
    assert harness("replay", run, "--fresh-tasks").refused("played on other data")
    harness("--resume", run, "-k", 5)
    assert "has changed since this run began" in episodes(run)[-1].verdict.reasons[0]


def test_a_wrong_write_fails_with_its_field_and_the_agent_sees_the_servers_own_words(provider):
    new_shop(CANCEL)
    [episode] = played(
        *model_that_calls(provider, call("get_order", order_id="A9"), call("cancel_order", order_id="A2"))
    )
    assert [(d.place, d.actual) for d in episode.verdict.differences] == [
        ("orders[A1].status", "open"),
        ("orders[A2].status", "cancelled"),
    ]
    assert (episode.cause.kind, episode.log[episode.cause.step].name) == ("wrong_argument", "cancel_order")
    assert next((e.text, e.status) for e in episode.log if e.kind == "call") == ("No such order", "refused")
    assert all("get_order" not in finding.detail for finding in episode.findings)
    shown, listed = Environment(server="shop").tools[0]["function"], json.loads(Path("shop/tools.json").read_text())
    assert (shown["description"], shown["parameters"]) == (
        "The shop's\n  get_order.",
        listed["tools"][0]["inputSchema"],
    )


def test_a_write_counts_even_if_its_tool_claims_to_read_and_reports_an_error(provider):
    new_shop(task("look", call("get_order", order_id="A1")), quirk="half")
    configure("shop", read_only=["cancel_order"])
    [episode] = played(*model_that_calls(provider, call("cancel_order", order_id="A2")))
    assert [difference.place for difference in episode.verdict.differences] == ["orders[A2].status"]


@pytest.mark.parametrize("quirk", ["", "modern"])
def test_the_example_task_is_well_formed_in_either_protocol_era(quirk):
    new_shop(quirk=quirk)
    assert json.loads(Path("shop/tools.json").read_text())["handshake"] == (not quirk)
    Path("shop/tasks.yaml").write_text(Path("shop/tasks.yaml").read_text().replace('"text"', '"A1"'))
    assert [episode.outcome for episode in played("--agent", "oracle")] == ["passed"]
    assert [episode.outcome for episode in played("--agent", "null")] == ["failed"]


def test_check_prints_the_lines_that_untidy_records_need():
    new_shop(TICKET)
    done = harness("check", "shop")
    assert done.status == 1
    assert "`generated: {tags: [tags.id], tickets: [tags.ticket_id, tickets.id]}`" in done.out
    assert "`ignore: [tickets.opened]`" in done.out
    assert "`loose: {tickets.note: [WORD]}`" in done.out
    [warning] = harness("--server", "shop", "--agent", "oracle", "--json").json["warnings"]
    assert "The reference answer failed in 1 episode" in warning
    configure("shop", **RULES)
    assert harness("check", "shop", "--json").json["findings"] == []


def test_check_finds_a_note_however_short():
    new_shop(task("ticket", call("open_ticket", order_id="A1", note="Broken")))
    assert "`loose: {tickets.note: [WORD]}`" in harness("check", "shop").out


@pytest.mark.parametrize(
    ("order", "note", "ticket", "wrong"),
    [
        ("A1", "Refund wanted: broken LAMP", "LAST", []),
        ("A2", "Refund wanted: broken LAMP", "LAST", ["order_id"]),
        ("A1", "The lamp is fine", "LAST", ["note"]),
        ("A1", "Refund wanted: broken LAMP", "other", ["ticket_id"]),
    ],
)
def test_generated_ids_timestamps_and_free_text(provider, order, note, ticket, wrong):
    new_shop(TICKET | RULES)
    calls = call("open_ticket", order_id=order, note=note), call("tag_ticket", ticket_id=ticket, tag="damage")
    [episode] = played(*model_that_calls(provider, *calls))
    assert [difference.field for difference in episode.verdict.differences] == wrong
    assert episode.outcome == ("failed" if wrong else "passed")


def test_the_oracle_follows_new_ids_and_set_up_calls_on_a_flaky_backend():
    new_shop(TICKET | RULES | {"setup_actions": [call("cancel_order", order_id="A2")]})
    found = played("--agent", "oracle", "-k", 3, "--flaky", 0.5)
    assert [episode.outcome for episode in found] == ["passed"] * 3
    assert any(event.injected for episode in found for event in episode.log)


def test_the_judge_reads_the_stored_text(provider):
    new_shop(TICKET | RULES | {"loose": {}, "judged": {"tickets.note": "It says what is broken."}})
    cases = []

    def judge(request):
        cases.append(request.messages[-1]["content"])
        return json.dumps({"results": [{"metExpectation": False}]})

    calls = call("open_ticket", order_id="A1", note="Call her back"), call("tag_ticket", ticket_id="LAST", tag="damage")
    flags = ["--judge", "openai/judge", "--judge-base-url", provider(judge).url]
    [episode] = played(*model_that_calls(provider, *calls), *flags)
    assert (episode.outcome, episode.verdict.differences) == ("failed", [])
    assert '"Call her back"' in cases[-1]
    assert "It says what is broken." in cases[-1]


@only_in_ci
@pytest.mark.parametrize(
    ("quirk", "words"),
    [
        ("dies", "exited with status 7 in get_order"),
        ("hangs", "no answer within 2 s in get_order"),
        ("prints", "'debug: here' to standard output"),
        ("changes", "changed its tools: tag_ticket"),
    ],
)
def test_a_server_that_breaks_leaves_the_episode_unscored(provider, calls_made, quirk, words):
    new_shop(CANCEL, quirk=quirk)
    [episode] = played(*model_that_calls(provider, TROUBLE), "--tool-timeout", 2 if quirk == "hangs" else 60)
    assert episode.outcome == "unscored"
    assert words in episode.verdict.reasons[0]
    assert episode.verdict.reasons[0].endswith("calling get_order")
    assert all(is_gone(pid, copy) for pid, copy, _ in calls_made())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-program {db}", "Cannot start no-such-program"),
        ("sh -c 'echo no licence >&2; exit 4' {db}", "standard error ends: no licence"),
        ("MY_TOKEN=hunter2hunter2 sh -c 'echo bad $MY_TOKEN >&2' {db}", "ends: bad $MY_TOKEN"),
        ("sh -c 'echo Welcome; cat' {db}", "'Welcome' to standard output"),
        ("python server.py shop.db", "has no {db}"),
        ("python 'server.py {db}", "Check its quotes"),
    ],
)
def test_new_refuses_a_server_that_does_not_start_and_leaves_no_folder(command, words):
    assert harness("new", "shop", "--from-mcp", command, "--data", make_database()).refused(words)
    assert not Path("shop").exists()


def test_a_server_that_hangs_as_it_starts_is_given_up():
    new_shop(CANCEL)
    configure("shop", command="sh -c 'exec sleep 600' {db}", start_timeout=0.2)
    assert harness("--server", "shop", "--agent", "null").refused(
        "no answer within 0.2 s as it started", "start_timeout"
    )


def test_a_reference_write_is_refused_even_if_its_error_is_not_marked():
    new_shop(task("cancel", call("cancel_order", order_id="A9")), quirk="unmarked")
    assert harness("--server", "shop", "--agent", "null").refused("cancel_order, which fails: Database error")


@only_in_ci
def test_a_served_domain_and_a_training_loop_close_their_copies(calls_made):
    new_shop(CANCEL)

    async def rollout():
        live = await Environment(server="shop").reset("cancel")
        function = {"name": "cancel_order", "arguments": '{"order_id": "A1"}'}
        await live.step({"tool_calls": [{"id": "1", "type": "function", "function": function}]})
        while not live.done:
            await live.step("That is done. Anything else?")
        return live.reward

    assert anyio.run(rollout) == 1
    with http_server("shop") as (_, url), mock.patch.dict(os.environ, TAU_SERVER_TOKEN=TOKEN):
        assert played("--agent", "oracle", "--domain", "shop", domain=url)[0].outcome == "passed"
        assert all(is_gone(pid, copy) for pid, copy, _ in calls_made())


def test_data_past_the_limit_is_refused_unread():
    with Path("big.db").open("wb") as file:
        file.truncate(201 * 2**20)
    assert harness("new", "shop", "--from-mcp", "cat {db}", "--data", "big.db").refused("more than 200 MB")


def test_what_cannot_work_says_so_in_one_line():
    new_shop(CANCEL)
    oracle = ["--server", "shop", "--agent", "oracle"]
    assert harness(*oracle, "--ray", "local").refused("--ray")
    assert harness("generate", "shop", "--writer", "openai/x", "--records", "orders").refused("--records")
    for fields, words in [
        ({"setup": {"orders": {"A1": {"status": "sent"}}}}, "setup_actions"),
        ({"state_checks": [call("get_order", order_id="A1") | {"side": "agent"}]}, "state_checks"),
        ({"actions": [call("cancel_order", order_id="A9")]}, "No such order"),
        ({"loose": {"tickets.note": ["refund"]}}, "'refund'"),
    ]:
        write_tasks("shop", CANCEL | fields)
        assert harness(*oracle).refused(words), fields


def test_an_attempt_that_was_cut_short_starts_again_unless_it_strayed(provider, calls_made):
    new_shop(CANCEL, quirk="dies")
    [right] = played(*model_that_calls(provider, call("cancel_order", order_id="A1"), TROUBLE))
    assert (right.outcome, right.replies) == ("unscored", None)
    [wrong] = played(*model_that_calls(provider, call("cancel_order", order_id="A2"), TROUBLE))
    assert (wrong.outcome, wrong.ending) == ("failed", "wrong_write")
    assert len(calls_made()) == 6  # in each run the goal, and the agent's two

    source = find_source("shop")
    write_tasks("shop", TICKET | RULES)
    domain = source.domain()
    half_done = Event(kind="call", name="open_ticket", changes={"tickets": {"x": {"id": "x", "note": "Other words"}}})
    assert not has_wrong_write(Grader(domain), source.tasks(domain)[0], [half_done])


@pytest.mark.anyio
async def test_a_session_from_a_journal_shows_its_changes_but_runs_no_call_again(calls_made):
    new_shop()
    changes = {"orders": {"A1": None}}
    log = [Event(kind="call", name="cancel_order", arguments={"order_id": "A1"}, changes=changes)]
    session = Session("id", find_source("shop").domain(), SessionOptions(), log=log)
    assert session.db.changes() == changes
    assert (await session.call("get_order", {"order_id": "A2"})).status == "crashed"
    assert calls_made() == []


@only_in_ci
def test_no_process_or_copy_outlives_a_kill(provider, calls_made):
    new_shop(task("nothing"), quirk="hangs")
    command = [*HARNESS, "--server", "shop", *model_that_calls(provider, TROUBLE)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        while not calls_made():
            assert run.poll() is None
            time.sleep(0.05)
        [(pid, copy, _)] = calls_made()
        assert not is_gone(pid, copy)
        run.kill()
    deadline = time.monotonic() + 20
    while not is_gone(pid, copy):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def shop_at_url():
    command = [*SERVER, make_database(), "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert harness("new", "shop", "--from-mcp", f"http://127.0.0.1:{int(server.stdout.readline())}").status == 0
            yield
        finally:
            server.kill()


@pytest.mark.usefixtures("calls_made", "shop_at_url")
def test_checks_on_calls_grade_a_server_whose_state_cannot_be_read(provider, calls_made):
    look, cancel = call("get_order", order_id="A1"), call("cancel_order", order_id="A1")
    write_tasks("shop", CANCEL)
    assert harness("--server", "shop", "--agent", "null").refused("required_calls")
    rules = {
        "required_calls": [cancel],
        "forbidden_calls": [call("cancel_order", order_id="A2")],
        "call_order": [{"first": look, "then": {"name": "cancel_order"}}],
    }
    write_tasks("shop", task("cancel", look, cancel, **rules))
    assert harness("check", "shop", "--json").json["findings"] == []
    assert calls_made() == []  # nothing would undo them
    assert harness("--server", "shop", "--agent", "null", "--concurrency", 2).refused("one at a time")
    for calls, reasons in [
        ([look, cancel], []),
        ([look], ["This call was due and not made: cancel_order(order_id='A1')."]),
        ([cancel, look], ["cancel_order() was called without get_order(order_id='A1') before it."]),
        ([look, cancel, call("cancel_order", order_id="A2")], ["This call is forbidden: cancel_order(order_id='A2')."]),
    ]:
        assert played(*model_that_calls(provider, *calls))[0].verdict.reasons == reasons


@pytest.mark.usefixtures("shop_at_url")
def test_a_hook_that_fails_or_does_not_reset_gives_no_score():
    program = (
        "import json, sqlite3; print(json.dumps(dict(sqlite3.connect('shop.db').execute('SELECT * FROM orders'))))"
    )
    write_tasks("shop", CANCEL)
    configure("shop", reset="echo no such database >&2; exit 3", read=shlex.join([sys.executable, "-Sc", program]))
    assert harness("--server", "shop", "--agent", "null").refused("reset hook", "status 3", "no such database")
    configure("shop", reset="true")
    [episode] = played("--agent", "oracle")
    assert episode.outcome == "unscored"
    assert "After the reset hook, state[A1].value is not as at first" in episode.verdict.reasons[0]
