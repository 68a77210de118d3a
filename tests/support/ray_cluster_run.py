"""Run by test_ray.py with only loopback: starts a two-node cluster, and writes what happened on it to seen.json."""

import json
import os
import subprocess
import time
from pathlib import Path

os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_timeout_ms": "5000",
}

import ray  # noqa: F401 - it puts the psutil that it ships on the path

# isort: split
import psutil
from ray.cluster_utils import Cluster

from support.commands import HARNESS, builtin, episodes, solving
from support.scripted_model import Provider, in_turn
from tau_domains.errors import InputError


def start(*flags, **variables):
    command = [*HARNESS, "--json", *map(str, flags)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **variables})


def summary(*flags, **variables):
    return json.loads(start(*flags, **variables).communicate()[0])


def title(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:  # a worker of the run before, which has just ended
        return ""


def saved(run="cluster.db"):
    try:
        return len(episodes(run))
    except InputError:
        return 0


cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
node = cluster.add_node(num_cpus=1)
cluster.wait_for_nodes()
on_ray, seen = ("--ray", cluster.address), {}
try:
    seen["own"] = summary(*on_ray, "--server", "mine", "--agent", "oracle")

    run = start(*on_ray, "--limit", 60, "-k", 12, "--seed", 1, "--out", "cluster.db")
    while run.poll() is None and saved() < 50:
        time.sleep(0.05)
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    workers = [child for child in raylet.children(recursive=True) if "_Worker" in title(child)]
    seen |= {"saved_at_kill": saved(), "workers_on_killed_node": len(workers)}
    for process in (raylet, *workers):
        process.kill()
    seen["survived"] = json.loads(run.communicate()[0])

    run = start(*on_ray, "-k", 100, "--out", "stopped.db")
    while run.poll() is None and not saved("stopped.db"):
        time.sleep(0.05)
    run.terminate()
    seen["on_sigterm"] = run.wait()

    model = Provider(in_turn(*solving(builtin()[1][0])))
    priced = ("--agent-params", '{"input_cost_per_token": 0.001, "output_cost_per_token": 0}')
    paid = (*on_ray, *model.plays("agent"), *priced, "--agent-key-var", "MINE", "--limit", 4, "-k", 3, "--stop-on-fail")
    seen["capped"] = summary(*paid, "--max-cost", 0.02, "--out", "paid.db", MINE="only-the-driver-has-this")
    seen["resumed"] = summary("--resume", "paid.db", "--max-cost", 100, MINE="only-the-driver-has-this")
    seen["keys"] = sorted({request.headers["authorization"] for request in model.requests})
finally:
    cluster.shutdown()

seen["local"] = summary("--ray", "local", "--agent", "oracle", "--limit", 3)
seen["nobody"] = subprocess.run([*HARNESS, *on_ray], capture_output=True, text=True).stderr
Path("seen.json").write_text(json.dumps(seen))
