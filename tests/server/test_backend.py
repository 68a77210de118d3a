"""Slow, hung and async tools."""

import asyncio
import json
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import anyio
import httpx2
import pytest

from support.commands import SERVER, TOKEN, builtin, http_server, only_in_ci, posix_only
from support.desk import TESTER, Desk, control
from tau_domains import Database, tool
from tau_domains.catalog import find_source
from tau_server.bridge import text_of
from tau_server.log import Event
from tau_server.session import Session, SessionOptions

pytestmark = pytest.mark.anyio


@pytest.fixture
def desk():
    desk = Desk()
    yield desk
    desk.release.set()


@pytest.mark.parametrize("remote", [False, True])
async def test_a_slow_tool_delays_only_its_own_session_and_its_time_is_counted(desk, remote):
    async with control(desk.domain, remote) as sessions:
        slow, other = await sessions.open(SessionOptions()), await sessions.open(SessionOptions())
        async with slow.client(TESTER) as client, other.client(TESTER) as second:
            assert await slow.tool_seconds() == 0
            call = asyncio.create_task(client.call_tool("held", {}))
            await desk.until_entered()
            assert text_of(await second.call_tool("note", {"text": "a"})) == "noted"
            await anyio.sleep(0.02)  # Windows' clock ticks every 16 ms
            earlier = await slow.tool_seconds()
            await anyio.sleep(0.02)
            assert 0 < earlier < (running := await slow.tool_seconds())
            await anyio.sleep(0.02)
            desk.release.set()
            assert text_of(await call) == "done"
        assert running < await slow.tool_seconds() == await slow.tool_seconds()


@pytest.mark.parametrize("max_steps", [None, 9])
async def test_a_call_past_its_deadline_has_crashed_and_its_late_result_changes_nothing(desk, max_steps):
    options = SessionOptions(max_steps=max_steps, tool_timeout=0.05, ending_tools=("held",), failed_calls_end=True)
    session = Session("s", desk.domain, options)
    result = await session.call("held", {})
    assert result == ("Error: held gave no result within 0.05 s, and was abandoned.", "crashed")
    assert not max_steps or (session.ending, session.log[-1].text) == ("aborted", result.text)
    log = list(session.log)
    desk.release.set()
    assert await asyncio.to_thread(desk.left.wait, 30)
    assert (session.log, session.db.changes()) == (log, {})


async def test_an_async_tool_is_cancelled_at_its_deadline(desk):
    @tool
    async def hang(db: Database) -> None:
        try:
            await asyncio.sleep(60)
        finally:
            desk.left.set()

    session = Session("s", replace(desk.domain, tools=[hang]), SessionOptions(tool_timeout=0.3))
    assert (await session.call("hang", {})).status == "crashed"
    assert await asyncio.to_thread(desk.left.wait, 30)


async def test_a_call_whose_client_left_still_counts_and_what_came_after_it_waits(desk):
    session = Session("s", desk.domain, SessionOptions(max_steps=9))
    call = asyncio.create_task(session.call("held", {}))
    await desk.until_entered()
    call.cancel()
    after = asyncio.gather(session.call("note", {"text": "a"}), session.append(Event(kind="customer", last=True)))
    await anyio.wait_all_tasks_blocked()
    assert (session.log, session.db.changes()) == ([], {})
    desk.release.set()
    await after
    assert [event.name or event.kind for event in session.log] == ["held", "note", "customer", "end"]
    assert list(session.db.changes()["notes"]) == ["a", "held"]


async def test_closing_abandons_a_running_call_and_gives_no_score_without_it(desk):
    async with control(desk.domain) as sessions:
        handle = await sessions.open(SessionOptions(max_steps=9))
        async with handle.client(TESTER) as client:
            call = asyncio.create_task(client.call_tool("held", {}))
            await desk.until_entered()
            leaving = asyncio.create_task(handle.append(Event(kind="customer", last=True)))
            await anyio.wait_all_tasks_blocked()
            with anyio.CancelScope() as scope:
                scope.cancel()
                await handle.close()
            assert "over" in text_of(await call)
            await leaving
    assert not desk.left.is_set()
    assert [event.ending or event.kind for event in handle.log] == ["client", "aborted"]


async def test_only_our_own_domains_are_quick():
    Path("shop").mkdir()
    Path("shop/tools.py").write_text(
        "from dataclasses import replace\nfrom tau_domains import retail\ndomain = replace(retail.domain, name='shop')"
    )
    assert not find_source("shop").declaration().quick
    assert builtin("retail")[0].quick and builtin("airline")[0].quick


HANGING = """
import asyncio, pathlib, time
from tau_domains import Domain, tool
def hang(name): pathlib.Path(name).touch(); time.sleep(600)
@tool
def plain(db): hang("plain")
@tool
async def threaded(db): await asyncio.to_thread(hang, "threaded")
domain = Domain(name="hanging", tools=[plain, threaded])
"""


@pytest.fixture
def hanging():
    Path("hanging").mkdir()
    for name, text in {"tools.py": HANGING, "policy.md": "Wait.", "data.json": '{"notes": {}}'}.items():
        Path("hanging", name).write_text(text)


@posix_only("sends a POSIX signal")
def test_a_hung_tool_does_not_outlast_ctrl_c_over_stdio(hanging):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    with subprocess.Popen([*SERVER, "hanging"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            for number, (method, params) in enumerate([("initialize", hello), ("tools/call", {"name": "plain"})]):
                message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                print(json.dumps(message), file=process.stdin, flush=True)
            deadline = time.monotonic() + 40
            while not Path("plain").exists():
                assert time.monotonic() < deadline
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()


@only_in_ci
@posix_only("sends a POSIX signal")
async def test_hung_tools_do_not_outlast_ctrl_c_over_http(hanging):
    with http_server("hanging", "--state", "state.db") as (process, url), anyio.fail_after(40):
        async with httpx2.AsyncClient(timeout=None, headers={"Authorization": f"Bearer {TOKEN}"}) as http:
            calls = []
            for name in ("plain", "threaded"):
                address = (await http.post(f"{url}/sessions")).json()["mcp_url"]
                body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
                calls.append(asyncio.create_task(http.post(address, json=body)))
                while not Path(name).exists():
                    await anyio.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert await asyncio.to_thread(process.wait, 20) == 130
            await asyncio.gather(*calls, return_exceptions=True)
        assert "Traceback" not in process.stderr.read()
    assert not Path("state.db-wal").exists()


def test_a_plain_tool_may_run_an_event_loop_of_its_own(desk):
    @tool
    def nested(db: Database) -> None:
        anyio.run(anyio.sleep, 0)

    session = Session("s", replace(desk.domain, tools=[nested]), SessionOptions())
    assert anyio.run(session.call, "nested", {}).status == "ok"
