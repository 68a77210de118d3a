"""The protocol's own conformance suite and Inspector, against each HTTP address.

They run offline beside the server, so this file is also the script that starts both.
"""

import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from support.clients import offline
from support.commands import TOKEN, http_server

# The rest need fixtures, such as a tool with a set name, or features that the server does not offer.
_BOTH = ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"]
SCENARIOS = {
    "2025-11-25": [*_BOTH, "server-initialize", "ping"],
    "2026-07-28": [*_BOTH, "server-stateless", "caching", "http-header-validation", "sep-2164-resource-not-found"],
}
NEED_A_FIXTURE = {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"}


def run(domain, *commands):
    """The exit status and output of each command, at /mcp and then at a session's address."""
    done = offline(sys.executable, __file__, domain, json.dumps(commands))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("version", SCENARIOS)
def test_the_scenarios_that_need_no_fixture_pass(version):
    run("retail", ["conformance", "server", "--url", "URL", "--suite", "all", "--spec-version", version, "-o", "out"])
    for scenario in SCENARIOS[version]:
        reports = [json.loads(path.read_text()) for path in Path("out").glob(f"server-{scenario}-2*/checks.json")]
        assert len(reports) == 2, scenario
        for checks in reports:
            assert any(check["status"] == "SUCCESS" for check in checks), scenario
            assert {check["id"] for check in checks if check["status"] == "FAILURE"} <= NEED_A_FIXTURE, scenario


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_inspector_s_strict_check_of_the_schemas_passes(domain):
    for status, out, err in run(domain, ["mcp-inspector", "--cli", "URL", "--method", "tools/list", "--strict"]):
        assert (status, err) == (0, "")
        assert "calculate" in [tool["name"] for tool in json.loads(out)["tools"]]


def main(domain, commands):
    results = []
    with http_server(domain) as (_, base):
        opened = httpx2.post(f"{base}/sessions", json={"messaging": True}, headers={"Authorization": f"Bearer {TOKEN}"})
        for url in (f"{base}/mcp", opened.json()["mcp_url"]):
            for command in json.loads(commands):
                done = subprocess.run(
                    [url if word == "URL" else word for word in command], capture_output=True, text=True
                )
                results.append([done.returncode, done.stdout, done.stderr])
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
