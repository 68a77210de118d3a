"""Episodes on a real Ray cluster. Ray runs only where nothing but loopback can be reached."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.commands import EVERYTHING, OFFLINE, ROOT, episodes, harness, require, verdicts


@pytest.mark.parametrize(
    ("flags", "why"),
    [("--agent connect", "one address"), ("--user human", "terminal"), ("--server http://127.0.0.1:1", "own server")],
)
def test_what_cannot_be_spread_is_refused_with_the_reason(flags, why):
    assert harness("--ray", "local", *flags.split()).refused("--ray", why)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert harness("--ray", "local", "--limit", 1).refused("pip install", "[ray]")


def test_a_two_node_cluster_gives_the_local_verdicts_also_when_a_node_is_killed():
    require(find_spec("ray"), "needs the ray extra")
    require(EVERYTHING or os.environ.get("TAU_TEST_RAY"), "starts Ray: set TAU_TEST_RAY=1")
    harness("--limit", 60, "-k", 12, "--seed", 1, "--out", "here.db")
    assert harness("new", "mine").status == 0
    command = [*OFFLINE, sys.executable, ROOT / "tests/support/ray_cluster_run.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    seen = json.loads(Path("seen.json").read_text())

    assert 0 < seen["saved_at_kill"] < 720
    assert (seen["workers_on_killed_node"] > 0, seen["survived"]["complete"]) == (True, True)
    assert verdicts("cluster.db") == verdicts("here.db")
    assert (seen["own"]["complete"], seen["own"]["pass_hat"]["1"]) == (True, 1)
    assert 0 < seen["capped"]["scored"] < seen["resumed"]["scored"]
    assert seen["resumed"]["complete"]
    assert {episode.trial for episode in episodes("paid.db") if episode.task != "0"} == {0}
    assert seen["keys"] == ["Bearer only-the-driver-has-this"]
    assert seen["on_sigterm"] == 130
    assert seen["local"]["passed"] == 3
    assert "Cannot join Ray" in seen["nobody"]
