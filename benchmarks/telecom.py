"""Measure what telecom costs beside retail: `python benchmarks/telecom.py TAU3_CHECKOUT`. It needs Linux."""

import asyncio
import gc
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from probes import resident

from tau_domains.catalog import find_source
from tau_server.log import Event
from tau_server.rules import SessionOptions
from tau_server.session_store import SessionStore

DATA = Path(sys.argv[1]).resolve()
ROUNDS, SESSIONS = 5, 2_000


def cpu_of_one_task(domain):
    """The CPU seconds of a whole process that plays one task. It reads upstream's words, as a model's run would."""
    flags = ["--server", domain, "--suite", "tau3", "--data", DATA, "--limit", "1", "--agent", "oracle", "--json"]
    with tempfile.TemporaryDirectory() as scratch:
        process = subprocess.Popen(
            [sys.executable, "-m", "tau_harness", *flags], cwd=scratch, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


async def bytes_per_session():
    """Open sessions as they come over HTTP, and make a task's reference calls in each, with a look after every one."""
    source = find_source("telecom", "tau3", DATA)
    domain = source.domain()
    task = max(source.tasks(domain), key=lambda task: len(task.actions))
    options = SessionOptions(setup=domain.setup_of(task), customer_tools=domain.customer_tools(task)).model_dump_json()
    gc.collect()
    sessions, before = SessionStore(domain), resident()
    for _ in range(SESSIONS):
        session = await sessions.open(SessionOptions.model_validate_json(options))
        for action in task.actions:
            kind = "call" if action.side == "agent" else "customer_call"
            call = Event(kind=kind, name=action.name, arguments=json.loads(json.dumps(action.arguments)))
            assert (await session.run(call)).status == "ok"
            await session.run(Event(kind="customer_call", name="check_network_status", arguments={}))
    return (resident() - before) / SESSIONS, 2 * len(task.actions)


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    pairs = [(cpu_of_one_task("telecom"), cpu_of_one_task("retail")) for _ in range(ROUNDS)]
    ours, retail = (median(side) for side in zip(*pairs, strict=True))
    print(
        f"| A run of one task, over retail's | {median(a / b for a, b in pairs):.2f}× ({ours:.1f} s, {retail:.1f} s) |"
    )
    size, calls = asyncio.run(bytes_per_session())
    print(f"| An open session after {calls} calls | {size / 1e3:.0f} KB |")


if __name__ == "__main__":
    main()
