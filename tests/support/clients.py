"""What the tests of clients share."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support.commands import OFFLINE, ROOT, builtin, episodes, harness, require

CONNECT, CALCULATE = ["connect"], ["call", "calculate", {"expression": "1 + 1"}]


def first_task():
    return builtin()[1][0]


def solving(task):
    """The steps of a plan that make the task's reference calls, and the words that it requires."""
    calls = [["call", action.name, action.arguments] for action in task.actions]
    return calls, f"That is done: {' , '.join(task.outputs)} . Anything else?"


def stand_in(way, *plan):
    """The value of --agent for scripted_client.py. The plan is named by a relative path, as an operator would."""
    Path("plan.json").write_text(json.dumps(plan))
    command = [sys.executable, "-S", str(ROOT / "tests/support/scripted_client.py"), way, "plan.json"]
    return f"{way[:3]}:{shlex.join(command)}"


def seen():
    return json.loads(Path("seen.json").read_text())


def play(agent, *flags):
    """One episode of the first retail task."""
    done = harness("--agent", agent, "--limit", 1, "--json", *flags)
    assert done.status in (0, 3), done.err
    (episode,) = episodes(done.json["run"])
    return episode


def said(episode):
    return [event.text for event in episode.log if event.kind == "agent"]


def installed():
    """The folder that .ci/install-clients filled."""
    folder = Path(os.environ.get("TAU_CLIENTS", "/nowhere")).absolute()
    require((folder / "frameworks.pins").exists(), "needs the real clients: set TAU_CLIENTS (see .ci/install-clients)")
    require(sys.platform == "linux" and os.geteuid() == 0 and shutil.which("unshare"), "needs root on Linux")
    return folder


def offline(*command):
    """Run a command with the real clients on its PATH, and no network but its own loopback."""
    folder = installed()
    path = f"{folder}/node/bin:{folder}/npm/node_modules/.bin:/usr/bin:/bin"
    command = [*OFFLINE, *command]
    return subprocess.run(command, env={"PATH": path}, input="", capture_output=True, text=True, timeout=300)
