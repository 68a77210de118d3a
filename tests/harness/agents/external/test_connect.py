"""Clients that come to us, and the conversation through `message_customer`."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import anyio
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters

from support.chat import Chat
from support.commands import HARNESS, SERVER, TOKEN, builtin, episodes, http_server, only_in_ci
from tau_server import mcp_servers, prompts
from tau_server.bridge import bridge_server, text_of
from tau_server.http import Access, serve
from tau_server.log import Event
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio


@contextmanager
def waiting(*flags):
    """A harness that waits for a client. Yields it, its address, and the config entry that it printed."""
    with subprocess.Popen([*HARNESS, *map(str, flags)], stderr=subprocess.PIPE, text=True) as process:
        try:
            entry = next(json.loads(line) for line in process.stderr if "mcpServers" in line)["mcpServers"]["tau"]
            yield process, entry["args"][-1], entry
        finally:
            process.kill()


@only_in_ci
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
async def test_claude_desktop_s_part_through_two_tasks_and_two_trials():
    domain, (first, second, *_) = builtin()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with waiting("--agent", "connect", "--limit", 2, "-k", 2, "--port", port, "--out", "run.db") as (process, _, entry):
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    # As the application starts it: twice, with no PATH, in another folder, and here while the harness is down.
    environment = {"PATH": "", "TAU_CACHE": os.environ["TAU_CACHE"]}
    bridge = StdioServerParameters(command=entry["command"], args=entry["args"], env=environment, cwd="/")
    async with Client(bridge, mode="legacy") as desktop, Client(bridge, mode="legacy") as twin:
        assert {"start_session", "message_customer"} < {tool.name for tool in (await desktop.list_tools()).tools}
        assert "No harness answers" in text_of(await desktop.call_tool("start_session", {}))

        with waiting("--resume", "run.db") as (process, _, _):
            await twin.list_tools()
            done, stale = await Chat(desktop).start(), await Chat(desktop).start()
            assert domain.policy in done.welcome
            assert await done.solve(first) == prompts.ENDED
            await stale.call("calculate", {"expression": "1 + 1"})
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        assert [episode.task for episode in episodes("run.db")] == [first.id]

        with waiting("--resume", "run.db") as (process, _, _):
            for task in (second, first, second):
                chat = await Chat(desktop).start()
                for old in (done, stale):
                    assert prompts.ENDED in await old.call(first.actions[0].name, first.actions[0].arguments)
                assert await chat.solve(task) == prompts.ENDED
            assert process.wait() == 0
    assert [episode.outcome for episode in episodes("run.db")] == ["passed"] * 4


@only_in_ci
async def test_the_clock_starts_at_the_hand_out_and_an_untouched_episode_is_unscored():
    flags = ("--agent", "connect", "--limit", 3, "--port", 0, "--episode-timeout", 2, "--no-policy", "--out", "run.db")
    with waiting(*flags) as (process, url, _):
        async with Client(url, mode="legacy") as client:
            assert not client.instructions and not (await client.list_resources()).resources
            untouched, abandoned = await Chat(client).start(), await Chat(client).start()
            assert "policy" not in untouched.welcome
            await abandoned.call("calculate", {"expression": "1 + 1"})
            while len(episodes("run.db")) < 2:  # the third has now been queued for longer than its time
                await anyio.sleep(0.1)
            await (await Chat(client).start()).call("transfer_to_human_agents", {"summary": "Over to you."})
        assert process.wait() == 3
    played = episodes("run.db")
    assert [episode.ending for episode in played] == ["aborted", "aborted", "handoff"]  # it may be a usage limit
    assert played[2].client["name"] and played[2].usage["agent"].dollars is None


@only_in_ci
async def test_a_client_can_connect_at_a_remote_server(monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    flags = ("--agent", "connect", "--limit", 1, "--out", "run.db")
    with http_server("retail") as (_, server), waiting("--server", server, *flags) as (process, url, _):
        async with Client(url, cache=None) as client:
            while "message_customer" not in [tool.name for tool in (await client.list_tools()).tools]:
                await anyio.sleep(0.05)  # until then it would hand out a sandbox
            await (await Chat(client).start()).solve(builtin()[1][0])
        assert process.wait() == 0
    assert episodes("run.db")[0].outcome == "passed"


@only_in_ci
async def test_with_no_harness_each_chat_over_stdio_gets_a_fresh_sandbox():
    action = builtin()[1][0].actions[0]
    async with Client(StdioServerParameters(command=sys.executable, args=[*SERVER[1:], "retail"])) as client:
        for _chat in range(2):
            assert builtin()[0].policy in text_of(await client.call_tool("start_session", {}))
            results = [text_of(await client.call_tool(action.name, action.arguments)) for _ in range(2)]
            assert [result.startswith("Error") for result in results] == [False, True]


@asynccontextmanager
async def served(**access):
    """Yields a harness's sessions, one of them with a customer waiting, and the server's address."""
    sessions = SessionStore(builtin()[0], sandboxes=False)
    session = await sessions.open(SessionOptions(messaging=True, max_steps=30))
    await session.append(Event(kind="customer", text="Hello."))
    async with serve(sessions, Access(**access)) as url:
        yield sessions, session, url


@pytest.mark.parametrize("bridged", [False, True])
@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
@pytest.mark.parametrize("reply_comes", ["before the repeat", "during the repeat"])
async def test_a_timed_out_message_sent_again_advances_the_conversation_once(mode, bridged, reply_comes, monkeypatch):
    monkeypatch.setattr(mcp_servers, "PROGRESS_SECONDS", 0.02)
    message, progress = {"message": "Shall I go ahead?"}, []
    async with served() as (_, session, base):
        url = f"{base}/s/{session.id}/mcp"

        async def answer(*_progress):
            progress.append(_progress)
            if session.log[-1].kind == "agent":
                await session.append(Event(kind="customer", text="Yes."))

        async with Client(bridge_server(builtin()[0], url) if bridged else url, mode=mode) as client:
            while session.log[-1].kind != "agent":
                with pytest.raises(MCPError):
                    await client.call_tool("message_customer", message, read_timeout_seconds=0.3)
            with anyio.fail_after(20):
                while session.waiting:  # until the server has heard that the client gave up
                    await anyio.sleep(0.01)
                if reply_comes == "before the repeat":
                    await session.append(Event(kind="customer", text="Yes."))
                reply = await client.call_tool("message_customer", message, progress_callback=answer)
        assert text_of(reply) == "Yes."
        assert [event.text for event in session.log if event.text] == ["Hello.", "Shall I go ahead?", "Yes."]
        assert progress or reply_comes == "before the repeat"


async def test_a_cancellation_reaches_its_call_at_the_shared_address():
    async with served() as (_, session, base), httpx2.AsyncClient() as http, anyio.create_task_group() as group:

        async def post(message):
            headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}
            await http.post(f"{base}/mcp", json={"jsonrpc": "2.0", **message}, headers=headers)

        call = {"name": "message_customer", "arguments": {"session_id": session.id, "message": "Who is this?"}}
        group.start_soon(post, {"id": 7, "method": "tools/call", "params": call})
        with anyio.fail_after(20):
            await session.wait_past(1)
            await post({"method": "notifications/cancelled", "params": {"requestId": 7}})
            while session.waiting:
                await anyio.sleep(0.01)
            await session.append(Event(kind="customer", text="Ada."))
            assert await session.message_customer("Who is this?") == "Ada."


async def test_the_bridge_passes_on_its_clients_protocol_and_the_reason_for_a_refusal():
    async with served() as (_, session, base):
        async with Client(bridge_server(builtin()[0], f"{base}/s/{session.id}/mcp"), mode="legacy") as client:
            await client.call_tool("calculate", {"expression": "1"})
            assert "longer than" in text_of(await client.call_tool("calculate", {"expression": "1" * 2**21}))
        assert session.log[1].client["protocol"].startswith("2025")


async def test_a_bridge_for_another_domain_takes_no_episode():
    async with served() as (sessions, session, base), Client(bridge_server(builtin("airline")[0], f"{base}/mcp")) as c:
        sessions.queue(session)
        assert "another domain" in text_of(await c.call_tool("start_session", {}))
        assert await sessions.start() is session


async def test_a_session_s_address_leads_to_nothing_else():
    async with served(token=TOKEN, shared=False) as (sessions, session, base), httpx2.AsyncClient() as http:
        other = await sessions.open(SessionOptions(max_steps=30))
        action = builtin()[1][0].actions[0]
        for path in ("/about", "/sessions", f"/sessions/{session.id}", f"/sessions/{session.id}/events"):
            for headers in ({}, {"Authorization": f"Bearer {session.id}"}):
                assert (await http.get(base + path, headers=headers)).status_code == 401
        for path in ("/", "/mcp", "/s", f"/s/{session.id}", f"/s/{session.id}/events", f"/s/{'0' * 32}/mcp"):
            assert (await http.post(base + path, json={})).status_code == 404
        async with Client(f"{base}/s/{session.id}/mcp") as client:
            assert (await client.call_tool("start_session", {})).is_error
            await client.call_tool(action.name, {**action.arguments, "session_id": other.id})
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {*builtin()[0].offered, "message_customer"}
            assert [str(resource.uri) for resource in (await client.list_resources()).resources] == ["tau://policy"]
            assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["policy"]
        assert other.log == [] and not other.db.changes()
