"""The measurements that need a process of their own: `probes.py NAME ARGUMENT...` prints what it found as JSON."""

import asyncio
import json
import os
import socket
import sys
import time
from pathlib import Path

import reference

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
MARKS = []


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def mark(_episode):
    """The CPU time so far, and that of a fixed piece of work, which shows how fast the machine is just now."""
    started = time.process_time()
    json.loads(json.dumps([{"n": str(number)} for number in range(100)]))
    MARKS.append((started, time.process_time() - started, resident() if len(MARKS) % 50 == 0 else None))


def without_model_client(data):
    """Our own cost over a long run: the whole harness, with each model call answered at once from the script."""
    from tau_harness import evaluate
    from tau_harness.models.direct import DirectTransport
    from tau_harness.models.transport import Response

    steps = json.loads(Path("script.json").read_text())

    async def answer(transport, request):
        message = reference.reply(steps, {**request, "model": transport._name})
        return Response({"choices": [{"finish_reason": "stop", "message": message}]}, None)

    DirectTransport.send = answer
    roles = {"agent": "openai/agent", "user": "openai/user", "metric": mark}
    roles |= dict.fromkeys(["agent_base_url", "user_base_url"], "http://127.0.0.1:1")  # never reached
    summary = evaluate(suite="tau1", data=data, task_file="tasks.json", k=1000, **roles)
    assert summary.passed == len(MARKS) == 11_000

    def between(first, last):
        yardstick = sum(seconds for _, seconds, _ in MARKS[first:last])
        cpu = MARKS[last][0] - MARKS[first][0] - yardstick
        return {"cpu": cpu / (last - first), "relative": cpu / yardstick, "memory": MARKS[last][2]}

    return {"early": between(100, 600), "late": between(10_000, 10_500), "mean": between(0, 10_950)["cpu"]}


def bare_litellm(url, episodes, concurrency):
    import litellm

    requests, waiting = json.loads(Path("requests.json").read_text()), iter(range(int(episodes)))

    async def worker():
        for _ in waiting:
            for request in requests:
                await litellm.acompletion(
                    **{**request, "model": f"openai/{request['model']}"}, api_base=url, api_key="-"
                )

    async def main():
        await asyncio.gather(*(worker() for _ in range(int(concurrency))))

    started = time.process_time()
    asyncio.run(main())
    return (time.process_time() - started) / int(episodes)


def open_sessions(data, count):
    """Bytes for each session of one server, when each has made the reference episode's calls."""
    from tau_domains.catalog import find_source
    from tau_server.session import SessionOptions
    from tau_server.session_store import SessionStore

    calls = [step for step in json.loads(Path("script.json").read_text()) if not isinstance(step, str)]
    sessions, before = SessionStore(find_source("retail", "tau1", Path(data)).domain()), resident()

    async def main():
        for _ in range(int(count)):
            session = await sessions.open(SessionOptions())
            for call in calls:
                assert (await session.call(*json.loads(json.dumps(call)))).status == "ok"

    asyncio.run(main())
    return (resident() - before) / int(count)


def bare_server(size):
    """The SDK alone, as it comes, with one tool that returns a constant."""
    import uvicorn
    from mcp import types
    from mcp.server import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    async def call(_ctx, _params):
        return types.CallToolResult(content=[types.TextContent(type="text", text="x" * int(size))])

    async def main():
        server = Server("bare", on_call_tool=call, get_tool_input_schema=lambda _name: None)
        manager, listener = StreamableHTTPSessionManager(server, stateless=True), socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(manager.handle_request, interface="asgi3", lifespan="off", log_level="critical")
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        async with manager.run():
            await uvicorn.Server(config).serve([listener])

    asyncio.run(main())


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
