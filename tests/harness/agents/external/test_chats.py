"""Several customers in one chat, the installed entry, and calls that are slow."""

import json
import re
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event as Flag

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.chat import Chat
from support.commands import builtin, episodes, harness, only_in_ci
from support.services import free_port
from tau_domains import Database, tool
from tau_harness import evaluate_async
from tau_harness.agents.external import chats
from tau_harness.results.runfile import read_run
from tau_harness.run import local
from tau_server import bridge, general_bridge, prompts, slow_calls
from tau_server.bridge import text_of
from tau_server.general_bridge import GeneralBridge, remember_tools
from tau_server.http import Access, serve
from tau_server.log import Event
from tau_server.mcp_servers import shared_server
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
HANDOFF = "transfer_to_human_agents", {"summary": "Over to you."}


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setattr(local, "SECONDS_TO_LINGER", 0.3)
    return free_port()


@pytest.fixture
async def desktop(port):
    """A client of the installed entry, which listed its tools before any run."""
    async with Client(GeneralBridge(f"http://127.0.0.1:{port}/mcp", builtin()[0]).server, mode="legacy") as client:
        await client.list_tools()
        yield client


@asynccontextmanager
async def running(port, interrupt=False, **settings):
    if "resume" not in settings:
        settings |= {"agent": "connect", "out": "run.db"}
    with anyio.fail_after(90):
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: evaluate_async(port=port, verbose=True, **settings))
            yield
            if interrupt:
                group.cancel_scope.cancel()


@only_in_ci
async def test_one_chat_serves_its_customers_in_turn_and_never_a_task_twice(desktop, port, capsys):
    tasks = builtin()[1][:3]
    async with running(port, limit=3, k=2, per_chat=4):
        for previous in (None, "none"):
            chat = Chat(desktop)
            for task in tasks:
                first = (await chat.start(chat.id or previous)).id
                assert first == (await chat.start(chat.id)).id and prompts.UNFINISHED in chat.welcome
                more = prompts.NEXT_CUSTOMER.format(id=first)
                assert await chat.solve(task) == (prompts.LAST_CUSTOMER if task is tasks[-1] else more)
            if previous is None:
                assert await chat.ask(chat.id) == prompts.CHAT_FINISHED
                assert await chat.ask(None) == prompts.WHICH_CHAT
    played = episodes("run.db")
    assert [(e.outcome, e.place_in_chat, e.restarts, e.doubts) for e in played] == [
        ("passed", place, 0, {}) for place in (1, 1, 2, 2, 3, 3)
    ]
    told = capsys.readouterr().err
    assert f"Chat 1, customer 2 of 4: serving task {tasks[1].id} ({tasks[1].customer})." in told
    assert "passed. 3 left.\nChat 1 is done. Open a new chat" in told and "Chat 2 is done" not in told
    with read_run(Path("run.db")) as run:
        assert run.identity["per_chat"] == 4


async def test_a_chat_skips_any_number_of_tasks_of_a_customer_that_it_has_met(desktop, port):
    ada, bo = (task.customer for task in builtin()[1][:2])
    script = builtin()[1][0].script.model_dump(mode="json", exclude_defaults=True)
    tasks = [
        {"id": f"t{number}", "instruction": "Ask for a person.", "customer": who, "script": script}
        for number, who in enumerate([ada, ada, ada, bo, builtin()[1][2].customer])
    ]
    Path("tasks.json").write_text(json.dumps({"version": 2, "tasks": tasks}))
    async with running(port, interrupt=True, task_file="tasks.json", per_chat=2, concurrency=1):
        chat = await Chat(desktop).start()
        assert await chat.ask("none") == prompts.TOO_MANY_CHATS.format(count=1)
        assert (await chat.call(*HANDOFF)).endswith(prompts.NEXT_CUSTOMER.format(id=chat.id))
        old = {"tau_session": chat.id, "message": "Hello?"}
        await chat.start(chat.id)
        assert await chat.call("message_customer", old) == prompts.EARLIER_CUSTOMER.format(id=chat.id)
        assert (await chat.call(*HANDOFF)).endswith(prompts.LAST_CUSTOMER)
        assert await chat.ask(chat.id) == prompts.CHAT_FINISHED
        while len(episodes("run.db")) < 2:
            await anyio.sleep(0.02)
    assert [episode.task for episode in episodes("run.db")] == ["t0", "t3"]


def test_a_customer_whom_the_task_does_not_name_is_worked_out():
    domain, (task, *_) = builtin()
    unnamed = task.model_copy(update={"customer": None})
    assert chats.customers_of(unnamed, domain) == {task.customer}
    asking = unnamed.model_copy(update={"actions": [], "instruction": f"You are {task.customer}. Ask the time."})
    assert chats.customers_of(asking, domain) == {task.customer}


@only_in_ci
async def test_a_chat_that_stops_loses_nothing_and_gains_nothing(desktop, port, monkeypatch, capsys):
    monkeypatch.setattr(chats, "SECONDS_OF_SILENCE", 0.05)
    first, second, third, other = builtin()[1][:4]
    async with running(port, interrupt=True, limit=3, per_chat=3):
        chat = await Chat(desktop).start()
        await chat.solve(first)
        await (await chat.start(chat.id)).call(other.actions[0].name, other.actions[0].arguments)
        told = ""
        while "Chat 1 is silent" not in (told := told + capsys.readouterr().err):
            await anyio.sleep(0.05)
        with read_run(Path("run.db")) as run:  # as a kill would find it
            assert run.attempted() == {(second.id, 0)}
    async with running(port, interrupt=True, resume="run.db"):
        while len(episodes("run.db")) < 2:  # the wrong write is graded with no chat
            await anyio.sleep(0.02)
        assert (await chat.ask(chat.id), await chat.ask(None)) == (prompts.UNKNOWN_CHAT, prompts.WHICH_CHAT)
        await (await Chat(desktop).start("none")).call("calculate", {"expression": "1"})
    async with running(port, resume="run.db"):
        await (await Chat(desktop).start("none")).solve(third)
    played = [(episode.outcome, episode.ending, episode.restarts) for episode in episodes("run.db")]
    assert played == [("passed", "customer_left", 0), ("failed", "wrong_write", 0), ("passed", "customer_left", 1)]


def test_per_chat_is_only_for_connect():
    assert harness("--per-chat", 3).refused("--per-chat is for --agent connect")


@only_in_ci
async def test_a_client_that_never_lists_again_plays_another_domain_and_the_run_says_so(desktop, port):
    domain, (task, *_) = builtin("airline")
    async with running(port, server="airline", limit=1):
        chat = await Chat(desktop, through="call_other_tool").start()
        described = re.search(r"<tools>\n(.*)\n</tools>", chat.welcome, re.DOTALL)[1].splitlines()
        assert {json.loads(line)["name"] for line in described} > set(domain.offered)
        assert "was not called" in await chat.call("get_order_details", {"order_id": "1"})
        assert (await desktop.call_tool("call_other_tool", {"name": 7})).is_error
        await chat.solve(task)
    [episode] = episodes("run.db")
    assert (episode.outcome, list(episode.doubts)) == ("passed", ["tools_as_text"])
    assert "get_order_details" not in [event.name for event in episode.log]


@only_in_ci
async def test_the_installed_entry_announces_a_new_run_s_tools_and_lists_them_afterwards(port, tmp_path):
    harness("install", "claude-desktop", "--config", "desktop.json", "--port", port)
    entry = json.loads(Path("desktop.json").read_text())["mcpServers"]["tau"]
    assert entry["command"] == sys.executable
    changed = anyio.Event()

    async def on_message(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            changed.set()

    command = StdioServerParameters(**entry, env={"TAU_CACHE": str(tmp_path / "cache")})
    async with Client(command, mode="legacy", message_handler=on_message, cache=None) as client:
        assert client.server_capabilities.tools.list_changed
        assert "get_order_details" in [tool.name for tool in (await client.list_tools()).tools]
        remember_tools(domain := builtin("airline")[0])
        with anyio.fail_after(30):
            await changed.wait()
        assert set(domain.offered) < {tool.name for tool in (await client.list_tools()).tools}
        async with serve(SessionStore(domain), Access(port=port)):
            assert "<tools>" not in (await Chat(client).start()).welcome


async def test_a_client_of_the_newest_protocol_hears_of_new_tools(port, monkeypatch):
    monkeypatch.setattr(general_bridge, "SECONDS_BETWEEN_LOOKS", 0.01)
    general = GeneralBridge(f"http://127.0.0.1:{port}/mcp", builtin()[0])
    async with Client(general.server, mode="2026-07-28") as client, anyio.create_task_group() as group:
        group.start_soon(general.watch)
        await client.list_tools()
        async with client.listen(tools_list_changed=True) as changes:
            remember_tools(builtin("airline")[0])
            with anyio.fail_after(20):
                assert await anext(aiter(changes))
        group.cancel_scope.cancel()


@pytest.fixture
async def slow(monkeypatch):
    """A chat whose domain has a slow tool, with an argument of the name that we would give the session's id."""
    monkeypatch.setattr(slow_calls, "MAX_SECONDS", 0.05)
    may_finish = Flag()

    @tool(writes=True)
    def book(db: Database, tau_session: str) -> int:
        """Book a session."""
        may_finish.wait(30)
        db["bookings"][str(len(db["bookings"]))] = {"session": tau_session}
        return len(db["bookings"])

    domain = replace(builtin()[0], tools=[book], tables={"bookings": {}}, quick=False)
    sessions = SessionStore(domain, sandboxes=False)
    sessions.queue(session := await sessions.open(SessionOptions(messaging=True, max_steps=30)))
    await session.append(Event(kind="customer", text="Hello."))
    async with Client(shared_server(sessions, policy=True)) as client:
        yield await Chat(client).start(), session, may_finish


async def test_a_slow_tool_runs_once_however_often_it_is_asked_for(slow):
    chat, session, may_finish = slow
    schema = (await chat.client.list_tools()).tools[1].input_schema
    assert schema["required"] == ["tau_session_id", "tau_session"] and "session_id" not in schema["properties"]
    assert [await chat.call("book", {"tau_session": "yoga"}) for _ in range(2)] == [prompts.STILL_RUNNING] * 2
    may_finish.set()
    for expected in ("1", "2"):  # once it has its result, the same call is a new one
        while (result := await chat.call("book", {"tau_session": "yoga"})) == prompts.STILL_RUNNING:
            pass
        assert result == expected
    assert [event.arguments for event in session.log if event.kind == "call"] == [{"tau_session": "yoga"}] * 2


async def test_a_slow_customer_reads_a_repeated_message_once(slow):
    chat, session, _ = slow
    message = {"message": "Who is this?"}
    assert [await chat.call("message_customer", message) for _ in range(2)] == [prompts.STILL_TYPING] * 2
    await session.append(Event(kind="customer", text="Ada."))
    assert await chat.call("message_customer", message) == "Ada."
    assert [event.text for event in session.log if event.text] == ["Hello.", "Who is this?", "Ada."]


async def test_a_customer_who_is_slow_to_open_is_started_once(desktop, port, provider, monkeypatch):
    monkeypatch.setattr(slow_calls, "MAX_SECONDS", 0.05)
    may_speak = Flag()
    user = provider(lambda request: "Hello." if request.is_check or may_speak.wait(60) else "")
    async with running(port, interrupt=True, limit=3, user="openai/user", user_base_url=user.url):
        chat = Chat(desktop)
        while await chat.ask(None) != prompts.STILL_OPENING or not user.asked("user"):
            await anyio.sleep(0.05)
        assert await chat.ask(None) == prompts.STILL_OPENING
        may_speak.set()
        assert (await chat.start()).welcome.endswith("Hello.") and len(user.asked("user")) == 1


async def test_the_bridge_gives_up_on_a_harness_that_is_stuck(desktop, port, monkeypatch):
    monkeypatch.setattr(bridge, "MAX_SECONDS", 0.1)
    async with await anyio.create_tcp_listener(local_host="127.0.0.1", local_port=port):
        with anyio.fail_after(20):
            assert "No harness answers" in text_of(await desktop.call_tool("calculate", {}))
