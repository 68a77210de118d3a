"""Measure the table in docs/performance.md: `python benchmarks/run.py TAU1_CHECKOUT [ROW...]`. It needs Linux.

CPU time drifts on a shared machine, so whatever is compared is measured in alternation within this one run.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import httpx2
import reference

from tau_domains.catalog import find_source

HERE = Path(__file__).resolve().parent
DATA = Path(sys.argv[1]).resolve()
HARNESS, PROBE = [sys.executable, "-m", "tau_harness"], [sys.executable, HERE / "probes.py"]
ROUNDS = 5
UPSTREAM = os.environ.get("TAU1_PYTHON")  # a Python with upstream's requirements
PREVIOUS = os.environ.get("TAU_PREVIOUS")  # another release's tau-harness


def measured(*command):
    """Run a command to its end: its output, CPU seconds and peak bytes."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, errors="replace") as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def probe(*arguments):
    return json.loads(measured(*PROBE, *arguments)[0])


@contextmanager
def serving(*command):
    """A server that prints its URL first."""
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            yield server, re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def model_server(crowd=1):
    return serving(sys.executable, HERE / "reference.py", "script.json", crowd)


def reference_run(url, episodes, concurrency):
    roles = [flag for role in ("agent", "user") for flag in (f"--{role}", f"openai/{role}", f"--{role}-base-url", url)]
    flags = ("--suite", "tau1", "--data", DATA, "--tasks", 0, "-k", episodes, "--concurrency", concurrency, "--json")
    output, cpu, memory = measured(*HARNESS, *flags, *roles)
    assert json.loads(output)["passed"] == episodes
    return cpu, memory


def long_run():
    found = probe("without_model_client", DATA)
    early, late = found["early"], found["late"]
    yield "Our own CPU per episode, the model client aside", f"{found['mean'] * 1e3:.1f} ms"
    steady = late["relative"] / early["relative"]
    memory = f"memory {early['memory'] / 1e6:.0f} MB, then {late['memory'] / 1e6:.0f} MB"
    yield "Cost of episode 10,000 over episode 100", f"{steady:.2f}× ({late['cpu'] / early['cpu']:.2f}× raw); {memory}"


def model_calls():
    """The cost of each further episode, and of the start, beside bare litellm and upstream's harness."""
    few, many, rounds = 2, {"ours": 402, "litellm": 42, "upstream": 22}, []  # a few seconds of each
    with model_server() as (_, url):

        def bare(episodes):
            return measured(*PROBE, "bare_litellm", url, episodes, 8)[1:]

        runners = {"ours": lambda episodes: reference_run(url, episodes, 8), "litellm": bare}
        if UPSTREAM:
            runners["upstream"] = lambda episodes: upstream_run(url, episodes)
        reference_run(url, 1, 1)
        Path("requests.json").write_text(json.dumps(httpx2.get(url).json()["requests"]))
        for _ in range(3):
            found = {}
            for name, run in runners.items():
                (start, _), (whole, memory) = run(few), run(many[name])
                found[name] = {"start": start, "each": (whole - start) / (many[name] - few), "memory": memory}
            rounds.append(found)

    def ratio(figure, other):
        ratios = sorted(found["ours"][figure] / found[other][figure] for found in rounds)
        both = " and ".join(f"{median(found[name][figure] for found in rounds) * 1e3:,.0f}" for name in ("ours", other))
        return f"{median(ratios):.3f}× ({both} ms; rounds from {ratios[0]:.3f} to {ratios[-1]:.3f})"

    yield "CPU for each further episode, over bare litellm", ratio("each", "litellm")
    if UPSTREAM:
        yield "The same, over upstream's tau1 harness", ratio("each", "upstream")
    yield "Start-up and two episodes, over bare litellm", ratio("start", "litellm")
    yield "Peak memory", f"{max(found['ours']['memory'] for found in rounds) / 1e6:.0f} MB"


def upstream_run(url, episodes):
    roles = (
        "--model",
        "agent",
        "--model-provider",
        "openai",
        "--user-model",
        "user",
        "--user-model-provider",
        "openai",
    )
    flags = ("--env", "retail", "--max-concurrency", 8, "--task-ids", *[0] * episodes)
    variables = (f"OPENAI_API_BASE={url}", "OPENAI_API_KEY=-", "LITELLM_LOCAL_MODEL_COST_MAP=True")
    output, cpu, memory = measured("env", *variables, UPSTREAM, DATA / "run.py", *roles, *flags)
    assert output.count("✅") == episodes
    return cpu, memory


def crowd():
    with model_server(10) as (_, url):
        _, few = reference_run(url, 10, 10)
    with model_server(1000) as (_, url):
        _, many = reference_run(url, 1000, 1000)
        yield "Model calls in flight from one process", f"{httpx2.get(url).json()['peak']:,}"
    yield "Memory per live episode", f"{(many - few) / 990 / 1e6:.2f} MB"


def sessions():
    yield "Open sessions on one server", f"10,000, {probe('open_sessions', DATA, 10_000) / 1e3:.0f} KB each"


async def calls_per_second(urls, call, each=50):
    """A client that costs next to nothing, so that the server sets the pace. Returns the rate and a result's size."""
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": call[0], "arguments": call[1], "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    async def client(url):
        request = (
            f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Type: application/json\r\n"
            "Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28\r\n"
            f"Mcp-Method: tools/call\r\nMcp-Name: {call[0]}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        for _ in range(each):
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            result = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1])))["result"]
            assert not result["isError"]
        writer.close()
        return len(result["content"][0]["text"])

    started = time.perf_counter()
    sizes = await asyncio.gather(*(client(urlsplit(url)) for url in urls))
    return len(urls) * each / (time.perf_counter() - started), sizes[0]


def http():
    call, os.environ["TAU_SERVER_TOKEN"] = json.loads(Path("script.json").read_text())[4], "benchmark"
    command = (sys.executable, "-m", "tau_server", "retail", "--suite", "tau1", "--data", DATA, "--http", "--port", 0)
    with serving(*command) as (_, url):

        def ours():
            route, token = url.replace("/mcp", "/sessions"), {"Authorization": "Bearer benchmark"}
            return asyncio.run(
                calls_per_second([httpx2.post(route, headers=token).json()["mcp_url"] for _ in range(8)], call)
            )

        with serving(*PROBE, "bare_server", ours()[1]) as (_, bare):
            pairs = [(ours()[0], asyncio.run(calls_per_second([bare] * 8, call))[0]) for _ in range(8 * ROUNDS)]
    rates = f"{median(a for a, _ in pairs):,.0f} and {median(b for _, b in pairs):,.0f} a second"
    yield "Tool calls over HTTP, against a bare SDK server", f"{median(a / b for a, b in pairs):.0%} ({rates})"


def start_up():
    def wall(*command):
        started = time.perf_counter()
        measured(*command)
        return time.perf_counter() - started

    times = [(wall(*HARNESS, "--help"), wall(sys.executable, "-c", "")) for _ in range(11)]
    yield "`--help`", f"{median(a for a, _ in times):.2f} s (Python alone {median(b for _, b in times):.2f} s)"
    yield "`--server retail -k 8`, 960 episodes", f"{median(wall(*HARNESS, '-k', 8) for _ in range(3)):.1f} s"
    for title, flags, count in (("`--help`", ["--help"], 11), ("960 episodes", ["-k", 8], 3)) if PREVIOUS else ():
        ratios = [measured(*HARNESS, *flags)[1] / measured(PREVIOUS, *flags)[1] for _ in range(count)]
        yield (
            f"CPU for {title}, over the other release",
            f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
        )


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    source = find_source("retail", "tau1", DATA)
    task = source.tasks(source.domain())[0]
    rows = {row.__name__: row for row in (long_run, model_calls, crowd, sessions, http, start_up)}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("script.json").write_text(json.dumps(reference.script(task)))
        copies = [{**task.model_dump(exclude_defaults=True), "id": str(number)} for number in range(11)]
        Path("tasks.json").write_text(json.dumps({"tasks": copies}))
        for name in sys.argv[2:] or rows:
            for title, figure in rows[name]():
                print(f"| {title} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
