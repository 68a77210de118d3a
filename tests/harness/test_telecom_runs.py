"""Telecom through the whole harness: each mode, each kind of agent, and the commands that read a run."""

import json
import sys
from pathlib import Path

import pytest
from mcp import Client, types

from support.commands import EVERYTHING, TOKEN, episodes, harness, http_server, only_in_ci
from support.scripted_model import by_model, in_turn
from support.telecom import SEEDS, WHOLE, agent, builtin, customer, sierra
from tau_domains.errors import collecting_warnings
from tau_harness import Environment, evaluate
from tau_harness.agents.external.connect import bridge_command
from tau_harness.grading.grader import Grader
from tau_harness.grading.wrong_writes import has_wrong_write
from tau_harness.run.plan import RunPlan
from tau_harness.run.request import Request
from tau_harness.suites.benchmark import load_benchmark
from tau_server.bridge import text_of
from tau_server.control_client import LocalControl
from tau_server.log import Event
from tau_server.mcp_servers import shared_server
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

DONE = [("done", {})]


def run(*flags, out="run.db"):
    done = harness("--server", "telecom", "--out", out, "--json", *flags)
    assert done.status == 0, done.err
    return done.json


@pytest.fixture(scope="module")
def small(reference, tmp_path_factory):
    """A checkout with only the split `small`, which is quick to load."""
    root, folder = tmp_path_factory.mktemp("small"), "data/tau2/domains/telecom"
    (root / folder).mkdir(parents=True)
    (root / "data/tau2/user_simulator").symlink_to(reference / "tau3/data/tau2/user_simulator")
    for path in (reference / "tau3" / folder).iterdir():
        if not path.name.endswith("tasks.json"):
            (root / folder / path.name).symlink_to(path)
    (root / folder / "tasks.json").write_text(
        json.dumps([t.source for t in sierra(reference, split="small")[1].values()])
    )
    return "--suite", "tau3", "--data", root, "--wording", "ours"


@pytest.fixture
def airplane(reference):
    return next(task for task in sierra(reference, split="small")[1].values() if "]airplane_mode_on[" in task.id)


def models(server, *roles):
    return [
        word for role in roles for word in (f"--{role}", f"openai/{role}", f"--{role}-base-url", f"{server.url}/v1")
    ]


@only_in_ci
@pytest.mark.parametrize("seed", SEEDS)
def test_oracle_passes_every_generated_task_and_null_none(seed):
    flags = ("--seed", seed, *(() if WHOLE or EVERYTHING else ("--limit", 12)))
    assert run("--agent", "oracle", *flags)["pass_hat"]["1"] == 1
    summary = run("--agent", "null", *flags, out="null.db")
    assert (summary["passed"], summary["floor"]) == (0, 0)


@only_in_ci
@pytest.mark.parametrize("seed", SEEDS)
def test_check_finds_nothing_in_the_generated_tasks(seed):
    assert harness("check", "telecom", "--seed", seed, "--json").json["findings"] == []


@only_in_ci
def test_the_baseline_talks_the_scripted_customer_through_it_here_and_on_a_server(monkeypatch):
    summary = run("--limit", 8)
    assert 0 < summary["passed"] < 8
    assert "scripted-phone" in summary["identity"]["versions"]
    here = episodes("run.db")
    assert all(any(event.kind == "customer_call" for event in episode.log) for episode in here if episode.cause)
    assert all("Left: " in episode.cause.detail for episode in here if episode.cause)
    assert not any(episode.findings for episode in here)
    assert harness("replay", "run.db", "--json").json["disagreements"] == []
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    with http_server("telecom", "--state", "journal.db") as (_, url):
        assert harness("--server", url, "--limit", 3, "--out", "remote.db").status == 0
    for ours, theirs in zip(here, episodes("remote.db"), strict=False):
        assert [(e.kind, e.text) for e in ours.log] == [(e.kind, e.text) for e in theirs.log]


def test_generated_and_exported_tasks_run(provider):
    assert harness("generate", "telecom", "--count", 3, "--split", "train", "--out", "made.yaml").status == 0
    assert run("--task-file", "made.yaml", "--agent", "oracle")["passed"] == 3
    guided = (*models(provider(in_turn("OK")), "user"), "--user-strategy", "guided", "--task-file", "made.yaml")
    assert harness("--server", "telecom", *guided).refused("follows a script cannot")
    assert harness("--server", "telecom", "--mode", "solo").refused("no use for --mode")


@pytest.mark.parametrize("mode", ["default", "solo", "plan"] if EVERYTHING else ["solo", "plan"])
def test_each_mode_runs_exports_and_replays(small, mode):
    flags = (*small[:4], "--mode", mode, "--policy", "workflow")
    summary = run(*flags, "--agent", "oracle")
    assert summary["passed"] == 20
    assert {episode.strict.outcome for episode in episodes("run.db")} == {"passed"}
    assert any("given the answers" in warning for warning in summary["warnings"]) == (mode == "plan")
    assert ("given the answers" in harness("show", "run.db").out) == (mode == "plan")
    assert harness("export", "run.db", "--format", "tau3", "--out", "results.json").status == 0
    assert json.loads(Path("results.json").read_text())["info"]["environment_info"]["domain_name"] == "telecom-workflow"
    again = harness("replay", "results.json", *small[2:4], "--json").json
    assert (again["passed"], again["disagreements"]) == (20, [])
    assert again["identity"]["options"] == {"mode": mode, "policy": "workflow"}
    assert harness("check", "telecom", *flags, "--json").json["errors"] == 0
    exported = harness("export-tasks", "telecom", *flags, "--out", "tasks.json").out
    assert "--policy workflow" in exported
    assert run(*flags, "--task-file", "tasks.json", "--limit", 2, "--agent", "oracle", out="own.db")["passed"] == 2
    if mode == "plan":
        assert harness("export", "run.db", "--format", "submission").refused("given the answers")


def test_short_ids_are_taken_and_printed_and_modes_can_be_compared(small, airplane):
    short = airplane.short_id
    run(*small, "--tasks", short, "--agent", "null")
    run(*small, "--tasks", airplane.id, "--agent", "oracle", "--mode", "solo", out="solo.db")
    assert f"show run.db {short}" in harness("show", "run.db").out
    shown = harness("show", "run.db", short).out
    assert f"Task {short}, trial 0" in shown
    assert "Left: airplane mode is on. It needed the customer's toggle_airplane_mode." in " ".join(shown.split())
    compared = harness("compare", "run.db", "solo.db").out
    assert f"{short} (0/1 → 1/1)" in compared
    assert "options.mode" in compared


@pytest.mark.parametrize(
    ("replies", "outcome", "ending"),
    [
        ([[("toggle_airplane_mode", {})], DONE], "passed", "agent_left"),
        ([[("toggle_airplane_mode", {}), *DONE]], "failed", "agent_left"),
        ([[("toggle_airplane_mode", {})], "It is fixed."], "failed", "agent_error"),
        ([[("toggle_airplane_mode", {})], [("check_status_bar", {})], DONE], "passed", "agent_left"),
        ([[("toggle_airplane_mode", {})], *[[("check_status_bar", {})]] * 2, DONE], "failed", "step_limit"),
    ],
)
def test_a_model_in_solo_mode(small, airplane, provider, replies, outcome, ending):
    server = provider(in_turn(*replies))
    run(*small, "--mode", "solo", "--tasks", airplane.short_id, "--max-steps", 5, *models(server, "agent"))
    assert [(episode.outcome, episode.ending) for episode in episodes("run.db")] == [(outcome, ending)]
    last = server.requests[-1]
    assert (last.body["tool_choice"], len(last.tools)) == ("required", 44)
    assert last.messages[0]["content"].endswith(f"<ticket>\n{airplane.ticket}\n</ticket>")


def test_solo_mode_has_no_customer(small):
    for flags, words in ((("--user", "human", "--agent", "null"), "Remove --user"), ((), "needs a customer")):
        done = harness("--server", "telecom", *small, "--mode", "solo", *flags)
        assert (done.status, words in done.err) == (2, True)


def test_a_model_in_plan_mode_is_told_the_steps(small, airplane, provider):
    user = in_turn("No service.", [("toggle_airplane_mode", {})], "###STOP###")
    server = provider(by_model(agent=in_turn("Switch airplane mode off."), user=user))
    assert run(*small, "--mode", "plan", "--tasks", airplane.short_id, *models(server, "agent", "user"))["passed"] == 1
    prompt = [request for request in server.requests if request.model == "agent"][-1].messages[0]["content"]
    assert prompt.endswith("[Step 1] Have the customer do toggle_airplane_mode().\n</resolution_steps>")


@pytest.mark.parametrize(("mode", "told"), [("solo", "call the done tool"), ("plan", "[Step 1] Have the customer")])
def test_an_outside_agent_is_briefed_for_the_mode(small, airplane, provider, mode, told):
    heard = []

    def make(url, instructions):

        async def reply(words):
            async with Client(url) as client:
                heard.append((instructions, words, [tool.name for tool in (await client.list_tools()).tools]))
                if mode == "solo":
                    await client.call_tool("toggle_airplane_mode", {})
            return "That is all."

        return reply

    user = {"user": "openai/user", "user_base_url": f"{provider(in_turn('Help.', '###STOP###')).url}/v1"}
    chosen = {"suite": "tau3", "data": small[3], "wording": "ours", "mode": mode, "tasks": airplane.short_id}
    summary = evaluate(server="telecom", agent=make, **chosen, **(user if mode == "plan" else {}))
    ((instructions, words, tools),) = heard
    assert told in instructions
    assert [words == airplane.ticket, "toggle_airplane_mode" in tools, summary.passed == 1] == [mode == "solo"] * 3


@pytest.mark.anyio
async def test_an_environment_has_a_customer_with_a_phone_or_a_ticket(small, airplane):
    rollout = await Environment(server="telecom", limit=1).reset(builtin()[1][0].id)
    step = await rollout.step("What does the status bar show?")
    assert [message["role"] for message in step.messages] == ["assistant", "user"]
    assert "Status Bar:" in step.messages[-1]["content"]
    with pytest.warns(match="files have been changed"):
        alone = Environment(server="telecom", suite="tau3", data=small[3], wording="ours", mode="solo")
    rollout = await alone.reset(airplane.short_id)
    assert airplane.ticket in rollout.messages[0]["content"]
    for name in ("toggle_airplane_mode", "done"):
        step = await rollout.step({"tool_calls": [{"id": "1", "function": {"name": name, "arguments": "{}"}}]})
    assert step.reward == 1


def log_of(calls):
    kinds = {"agent": "call", "customer": "customer_call"}
    return [Event(kind=kinds[call.side], name=call.name, arguments=call.arguments) for call in calls]


def test_only_a_write_that_the_verdict_in_force_never_forgives_is_a_wrong_one(reference):
    domain, tasks = sierra(reference, split="small")
    task = next(task for task in tasks.values() if "]data_usage_exceeded[" in task.id)

    def refuel(amount, line="L1002"):
        return agent("refuel_data", customer_id="C1001", line_id=line, gb_amount=amount)

    suspend = agent("suspend_line", customer_id="C1001", line_id="L1002", reason="None.")
    for calls, upstream, strict in (
        ([refuel(1)], False, False),
        ([refuel(1), refuel(1), customer("toggle_airplane_mode"), suspend], False, False),
        ([refuel(1.5), refuel(1)], True, True),
        ([refuel(1, "L1001")], False, True),
    ):
        graders = Grader(domain), Grader(domain, strict=True)
        assert [has_wrong_write(grader, task, log_of(calls)) for grader in graders] == [upstream, strict], calls


def test_no_part_of_a_generated_tasks_reference_is_a_wrong_write():
    domain, tasks = builtin()
    grader = Grader(domain)
    for task in tasks[:: 1 if EVERYTHING else 5]:
        log = log_of([*task.diagnosis, *task.actions])
        assert not any(has_wrong_write(grader, task, log[:count]) for count in range(len(log) + 1)), task.id


@pytest.mark.anyio
async def test_the_agent_can_reach_neither_the_phone_nor_its_state():
    """Two sessions differ only in the phone. All that the agent can ask must come out the same in both."""
    domain, tasks = builtin()
    task, seen = tasks[0], []
    record = domain.tables["customers"][task.customer]
    values = {"customer_id": task.customer, "line_id": record["line_ids"][0], "phone_number": record["phone_number"]}
    for changes in ([], [customer("toggle_airplane_mode"), customer("connect_vpn"), customer("toggle_data")]):
        setup = domain.after(changes, domain.setup_of(task)).changes()
        options = SessionOptions(setup=setup, customer_tools=domain.customer_tools(task))
        session = await LocalControl(SessionStore(domain)).open(options)
        async with session.client(types.Implementation(name="test", version="")) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == list(domain.offered)
            calls = [("get_details_by_id", {"id": key}) for table in ("user", "vpn") for key in domain.tables[table]]
            for name, tool in domain.offered.items():
                required = tool.schema.get("required", ())
                calls.append((name, {key: values.get(key, 1 if key == "gb_amount" else "x") for key in required}))
            seen.append([text_of(await client.call_tool(*call)) for call in calls])
            for name in (*domain.sides["customer"], *domain.sides["task"]):
                assert text_of(await client.call_tool(name, {})) == domain.edition.unknown_tool.format(name=name)
    assert seen[0] == seen[1]


SOLO_CLIENT = """
import anyio, sys
from mcp import Client

async def main():
    prompt = sys.stdin.read()
    assert "The ticket says" in prompt and "message_customer" not in prompt
    async with Client(sys.argv[1]) as client:
        assert "message_customer" not in [tool.name for tool in (await client.list_tools()).tools]
        await client.call_tool("toggle_airplane_mode", {})
        await client.call_tool("done", {})

anyio.run(main)
"""


def test_a_command_works_alone_on_a_server_whose_mode_the_run_takes(small, airplane, monkeypatch):
    Path("client.py").write_text(SOLO_CLIENT)
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    command = f"cmd:{sys.executable} {Path('client.py').resolve()} {{mcp_url}}"
    with http_server("telecom", *small, "--mode", "solo", "--policy", "workflow") as (_, url):
        flags = ("--server", url, *small[2:4], "--tasks", airplane.short_id, "--agent", command)
        assert harness(*flags, "--mode", "plan").refused("the server has solo")
        summary = harness(*flags, "--out", "run.db", "--json").json
    assert (summary["passed"], summary["identity"]["options"]) == (1, {"mode": "solo", "policy": "workflow"})
    assert "0 ticket " in harness("show", "run.db", airplane.short_id).out


def test_a_resumed_run_keeps_its_mode(small, airplane):
    run(*small, "--mode", "solo", "--tasks", airplane.short_id, "--agent", "oracle")
    assert harness("--resume", "run.db", "--mode", "plan").refused("--mode")
    assert harness("--resume", "run.db", "-k", 2, "--policy", "manual", "--json").json["passed"] == 2
    assert [episode.log[-2].name for episode in episodes("run.db")] == ["done", "done"]


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "told"), [("solo", "The ticket says"), ("plan", "[Step 1] Have the customer")])
async def test_start_session_briefs_a_waiting_client_for_the_mode(small, airplane, mode, told):
    chosen = {"server": "telecom", "suite": "tau3", "data": small[3], "wording": "ours", "mode": mode}
    request = Request.of({**chosen, "agent": "connect", **({"user": "human"} if mode == "plan" else {})})
    with collecting_warnings(lambda _text: None):
        plan = RunPlan(request, load_benchmark(request.settings))
    assert bridge_command(plan.settings, "url")[-6:-2] == ["--mode", mode, "--policy", "manual"]
    store = SessionStore(plan.benchmark.domain, sandboxes=False)
    session = await LocalControl(store).open(await plan.session_options(plan.benchmark.tasks[airplane.id], 0))
    await session.append(Event(kind="customer", text="No service."))
    await session.queue()
    async with Client(shared_server(store, policy=True)) as client:
        assert told in text_of(await client.call_tool("start_session", {}))
