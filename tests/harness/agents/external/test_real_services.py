"""Services that are built on real frameworks, and know only /live/mcp, pass with no glue."""

import json
import sys

import pytest

from support.clients import installed, offline, seen
from support.commands import ROOT, builtin, episodes


@pytest.mark.parametrize("agent", ["chat:http://127.0.0.1:8000/v1", "a2a:http://127.0.0.1:8000"])
def test_an_example_service_passes_a_task_three_times(agent):
    python, service = installed() / "frameworks/bin/python", f"{agent.partition(':')[0]}_service.py"
    script = ROOT / "tests/support/real_service_run.py"
    result = offline(sys.executable, script, python, ROOT / "examples/services" / service, agent)
    assert result.returncode == 0, result.stderr
    assert [episode.outcome for episode in episodes("run.db")] == ["passed"] * 3
    domain, first = builtin()[0], seen()[0]
    assert {tool["function"]["name"] for tool in first["tools"]} == set(domain.offered)
    assert json.dumps(domain.policy.strip())[1:-1] in json.dumps(first["messages"])
