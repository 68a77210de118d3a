"""Whose words a run has, from the flag to the models, the MCP clients and the run file."""

import json
import shutil
import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.commands import TOKEN, builtin, harness, http_server, only_in_ci
from support.sierra_source import tau1_files, write
from tau_domains.catalog import find_source
from tau_domains.errors import InputError, InputWarning
from tau_domains.suites.tau1 import Tau1Source
from tau_domains.suites.wording import worded
from tau_harness import Environment, evaluate_async, open_run
from tau_harness.agents.external.connect import bridge_command
from tau_harness.config.settings import Settings
from tau_server import cli, http
from tau_server.bridge import bridge_server, text_of
from tau_server.http import Access, serve
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

RETAIL, STOP = "tau_bench/envs/retail", "###STOP###"
HELLO = "Hi! How can I help you today?"


@pytest.fixture
def checkout(tmp_path):
    domain, tasks = builtin()
    task = {"user_id": tasks[0].customer, "instruction": "Be brief.", "actions": [], "outputs": []}
    tables = {name: dict(islice(records.items(), 3)) for name, records in domain.tables.items()}
    files = {f"{RETAIL}/data/{table}.json": json.dumps(records) for table, records in tables.items()}
    files |= {f"{RETAIL}/wiki.md": "Be kind.\n", f"{RETAIL}/tasks_test.json": json.dumps([task])}
    return write(tmp_path / "checkout", files | tau1_files("retail"))


@pytest.fixture
def run(checkout, provider):
    """Run tau1 with each model's replies in order. `run.sent` has the last run's requests, by model."""
    replies = {}

    def respond(request):
        if "Say OK." in json.dumps(request.messages[-1]):
            return "OK"
        run.sent[request.model].append(request.body)
        return replies[request.model].pop(0)

    def run(*flags, agent=("Hello.",), user=("Hi.", STOP)):
        replies.update(agent=list(agent), user=list(user))
        run.sent = {"agent": [], "user": []}
        models = [word for role in replies for word in (f"--{role}", f"openai/{role}", f"--{role}-base-url", url)]
        new = () if "--resume" in flags else ("--suite", "tau1", "--data", checkout, *models)
        return harness(*new, "--json", *flags)

    url = f"{provider(respond).url}/v1"
    run.url, run.replies, run.sent = url, replies, {"agent": [], "user": []}
    return run


def contents(body):
    return [message["content"] for message in body["messages"]]


def wording(done):
    assert done.status == 0, done.err
    return open_run(done.json["run"]).summary.identity["wording"]


def remove_words(checkout):
    shutil.rmtree(checkout / RETAIL / "tools")


def test_upstream_s_words_are_the_default_and_white_space_is_kept(run):
    assert wording(run(agent=[" Hello. \n"], user=["Hi. \n", STOP])) == "upstream"
    assert contents(run.sent["user"][-1]) == ["Be a customer. [Be brief.]", HELLO, "Hi. \n", " Hello. \n"]
    assert contents(run.sent["agent"][-1]) == ["Be kind.\n", "Hi. \n"]
    assert all(tool["function"]["description"].startswith("Their  ") for tool in run.sent["agent"][0]["tools"])


def test_reasoning_and_markers_are_still_kept_from_the_other_side(run):
    run(agent=[f"Bye. {STOP}"], user=["<think>My secret.</think> Hi.", STOP])
    assert (contents(run.sent["agent"][-1])[-1], contents(run.sent["user"][-1])[-1]) == ("Hi.", "Bye.")


def test_arguments_are_checked_by_our_own_schema(run):
    run(agent=[[("calculate", {"expression": 1})], "Oh."])
    assert "is not of type 'string'" in contents(run.sent["agent"][-1])[-1]


def test_our_words_are_kept_on_request_and_compare_names_the_wording(run):
    assert wording(run("--wording", "ours", "--out", "a.db", user=["Hi. \n", STOP])) == "ours"
    assert "Their  " not in json.dumps(run.sent)
    assert contents(run.sent["agent"][-1])[-1] == "Hi."
    run("--out", "b.db")
    assert "wording: ours | upstream" in harness("compare", "a.db", "b.db").out


def test_a_folder_without_the_files_runs_with_a_warning_unless_they_were_asked_for(run, checkout):
    (checkout / RETAIL / "tools/think.py").unlink()
    assert wording(done := run()) == "ours"
    assert "lacks tau_bench/envs/retail/tools/think.py" in done.err
    assert "think.py" in json.dumps(done.json), "the run keeps the warning"
    assert "think.py" not in run("--wording", "ours").err
    assert "think.py is missing" in (refused := run("--wording", "upstream")).err
    assert refused.status == 2


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("(")])
def test_calibration_and_replay_need_no_file_with_words(run, checkout, damage):
    run("--out", "live.db", "--wording", "ours")
    damage(checkout / RETAIL / "tools/think.py")
    tau1 = ("--suite", "tau1", "--data", checkout, "--agent")
    for flags in [(*tau1, "oracle"), (*tau1, "null", "--wording", "upstream"), ("replay", "live.db", "--fresh-tasks")]:
        done = harness(*flags, *(("--data", checkout) if "replay" in flags else ()))
        assert done.status == 0, done.err
        assert ".py" not in done.err


def test_changed_files_with_words_are_named_only_when_they_are_used(run):
    assert "chat_react_agent.py" in run().err
    assert "chat_react_agent.py" not in run("--wording", "ours").err


def test_upstream_s_wording_is_refused_on_another_suite():
    assert harness("--wording", "upstream").refused("--wording upstream", "--suite tau3")


def test_a_resumed_run_keeps_its_words_without_the_files(run, checkout):
    run("--out", "run.db")
    before = run.sent
    shutil.rmtree(checkout)
    assert run("--resume", "run.db", "--wording", "ours").refused("the run has upstream")
    assert wording(done := run("--resume", "run.db", "-k", 2)) == "upstream"
    assert json.dumps(run.sent) == json.dumps(before)
    assert "updated" not in done.err


def test_a_run_from_before_there_was_a_choice_has_our_words(run):
    run("--wording", "ours", "--out", "old.db")
    before = run.sent
    with closing(sqlite3.connect("old.db")) as db, db:
        db.execute("UPDATE about SET value = json_remove(value, '$.wording') WHERE key IN ('settings', 'identity')")
    run("--out", "new.db")
    assert "wording: ours | upstream" in harness("compare", "old.db", "new.db").out
    assert run("--resume", "old.db", "--wording", "upstream").refused("the run has ours")
    assert run("--resume", "old.db", "-k", 2, "--wording", "ours").status == 0
    assert run.sent == before


def test_act_is_prompted_and_read_as_in_tau1(run):
    sum_ = '{"name": "calculate", "arguments": {"expression": "1+1"}}'
    agent = [" Plain words \n", f"Action: no\nAction: {sum_}", f"Action: {sum_} and more"]
    run("--agent-strategy", "act", agent=agent, user=["One.", "Two.", STOP])
    prompt, *history = contents(run.sent["agent"][-1])
    assert prompt.startswith('Be kind.\n\n#Available tools\n[{"type": "function", "function": {"name": ')
    assert prompt.endswith("}}}]Just respond with content.")
    assert history == ["One.", agent[0], "Two.", agent[1], "API output: 2.0"]
    assert contents(run.sent["user"][-1])[3::2] == ["Plain words", f"{sum_} and more"]


def test_few_shot_draws_five_of_sierra_s_examples_for_each_episode(run, checkout):
    pool = [*(f"Talk {number}" for number in range(9)), f"I am {builtin()[1][0].customer}."]
    lines = "\n".join(json.dumps({"messages_display": text}) for text in pool)
    write(checkout, {"few_shot_data/MockRetailDomainEnv-few_shot.jsonl": lines})
    flags = ("--agent-strategy", "few-shot", "-k", 2, "--concurrency", 1)
    done = run(*flags, agent=["Hello."] * 2, user=["Hi.", STOP] * 2)
    assert "1 of the 10 few-shot examples are about customers under test" in done.err
    first, second = (contents(body)[0] for body in run.sent["agent"])
    assert first != second
    policy, *examples = first.split("\n\nExample ")
    assert policy == "Be kind.\n"
    assert [example[:3] for example in examples] == [f"{number}:\n" for number in range(1, 6)]
    assert len({example[3:] for example in examples} & set(pool)) == 5
    Path("mine.jsonl").write_text(lines + '\n{"messages_display": 3}')
    assert "line 11" in run(*flags, "--examples", "mine.jsonl").err


def test_the_react_user_is_read_as_in_tau1_and_the_run_says_what_that_gives_away(run):
    user = ["Thought:\nHm.\n\nUser Response:\nHi. ", "User Response: So.", f"Thought: {STOP} soon\nUser Response: No."]
    done = run("--user-strategy", "react", agent=["A.", "B."], user=user)
    assert contents(run.sent["user"][0])[0] == "Think first. Be brief."
    assert contents(run.sent["agent"][-1])[1::2] == ["Hm.\n\nUser Response:\nHi.", "So."]
    assert "private thought" in done.out


def test_the_verify_user_says_its_third_draft_and_forgets_it(run):
    user = ["d1", "false", "d2", "no", "d3", "no", STOP, "True."]
    assert run("--user-strategy", "verify", user=user).status == 0
    asked, prompt = list(map(contents, run.sent["user"])), "Be a customer. [Be brief.]"
    assert asked[0] == asked[2] == asked[4] == [prompt, HELLO]
    assert asked[1][0].startswith(f"Good? System: {prompt}\nCustomer: {HELLO}|Message(content='d1', role='assistant'")
    assert asked[6] == [prompt, HELLO, "Hello."]
    assert contents(run.sent["agent"][0])[-1] == "d3"


@pytest.mark.parametrize(("verdict", "said"), [("true", "d2"), ("false", "d1")])
def test_the_reflection_user_drafts_once_more_and_keeps_both(run, verdict, said):
    user = ["d1", "false", "Reflection: bad\nResponse:\n better ", "d2", verdict, STOP, "true"]
    assert run("--user-strategy", "reflection", user=user).status == 0
    asked, prompt = list(map(contents, run.sent["user"])), "Be a customer. [Be brief.]"
    transcript = f"System: {prompt}\nCustomer: {HELLO}"
    assert asked[1:6] == [
        [f"Good? {transcript}|d1"],
        [f"Why not? {transcript}|d1"],
        [prompt, HELLO, "better"],
        [f"Good? {transcript}\nCustomer: better|d2"],
        [prompt, HELLO, "d1", "d2", "Hello."],
    ]
    assert contents(run.sent["agent"][0])[-1] == said


def test_an_environment_has_upstream_s_tools(checkout):
    with pytest.warns(InputWarning, match="have been changed"):
        tools = Environment(
            suite="tau1", data=checkout, user="openai/user", user_base_url="http://127.0.0.1:1/v1"
        ).tools
    assert all(tool["function"]["description"].startswith("Their  ") for tool in tools)


@only_in_ci
def test_a_remote_run_takes_its_server_s_wording(run, checkout, monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    with http_server("retail", "--suite", "tau1", "--data", checkout) as (_, url):
        assert wording(run("--server", url)) == "upstream"
        assert run("--server", url, "--wording", "ours").refused("the server has upstream")
        remove_words(checkout)
        assert "is missing" in run("--server", url).err
        assert harness("--server", url, "--data", checkout, "--agent", "oracle").status == 0


@pytest.mark.anyio
async def test_a_server_announces_its_wording_and_options_and_a_run_takes_them(run, checkout, monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    monkeypatch.setattr(Tau1Source, "choices", {"mode": ("default", "solo")})
    announced = []

    def announce(_sessions, _access, about):
        announced.append(about)
        raise InputError("Far enough.")

    monkeypatch.setattr(http, "serve", announce)
    flags = ["retail", "--suite", "tau1", "--data", str(checkout), "--http", "--wording", "ours", "--mode", "solo"]
    _, arguments, _ = cli.app.parse_args(flags)
    with pytest.raises(InputError, match="Far enough"):
        await anyio.to_thread.run_sync(lambda: cli.serve(*arguments.args, **arguments.kwargs))
    assert (announced[0]["wording"], announced[0]["options"]) == ("ours", {"mode": "solo"})
    plain = find_source("retail", "tau1", checkout).domain()
    async with serve(SessionStore(plain), Access("127.0.0.1", 0, TOKEN), announced[0] | {"options": {}}) as url:
        models = {"user": "openai/user", "user_base_url": run.url, "agent": "openai/agent", "agent_base_url": run.url}
        run.replies.update(agent=["Hello."], user=["Hi.", STOP])
        assert (await evaluate_async(server=url, data=checkout, **models)).identity["wording"] == "ours"


def upstream_domain(checkout):
    source = worded(find_source("retail", "tau1", checkout), "upstream")
    return source.domain().with_texts(source.texts()), json.loads(source.texts()["agent_tools"])


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_an_mcp_client_is_listed_the_same_tools_to_the_order_of_keys(checkout, mode):
    domain, specs = upstream_domain(checkout)
    sessions = SessionStore(domain)
    async with serve(sessions, Access("127.0.0.1", 0, TOKEN), {}) as url:
        session = await sessions.open(SessionOptions())
        async with Client(f"{url}/s/{session.id}/mcp", mode=mode) as client:
            tools = (await client.list_tools()).tools
    listed = [{"name": tool.name, "description": tool.description, "parameters": tool.input_schema} for tool in tools]
    assert json.dumps(listed) == json.dumps(specs)


@only_in_ci
@pytest.mark.anyio
async def test_the_bridge_lists_the_run_s_words_and_takes_the_server_s_once_the_files_are_gone(checkout):
    domain, specs = upstream_domain(checkout)
    plain = find_source("retail", "tau1").declaration()

    async def start(bridge):
        async with Client(bridge, mode="legacy") as client:
            tools = (await client.list_tools()).tools
            return tools[1].description, text_of(await client.call_tool("start_session", {}))

    async with serve(SessionStore(domain), Access("127.0.0.1", 0, TOKEN), {}) as url:
        settings = Settings(suite="tau1", data=checkout, wording="upstream")
        command, *arguments = bridge_command(settings, f"{url}/mcp")
        for _ in ("with the files", "without"):
            description, welcome = await start(StdioServerParameters(command=command, args=arguments))
            assert description == specs[0]["description"]
            assert welcome.startswith("session_id: ")
            shutil.rmtree(checkout, ignore_errors=True)
        assert "words its tools differently" in (await start(bridge_server(plain, f"{url}/mcp")))[1]
