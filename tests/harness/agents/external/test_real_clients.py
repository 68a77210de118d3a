"""The real clients, offline, each against a scripted model. .ci/install-clients has their versions."""

import json
import sys
from pathlib import Path

import pytest

from support.clients import first_task, installed, offline, solving
from support.commands import ROOT, SERVER, builtin, episodes, harness
from support.scripted_model import Request
from tau_harness.agents.external.readers import READERS

MODELS = {"claude-code": "claude-sonnet-4-5", "codex": "gpt-5.5", "gemini": "gemini-2.5-pro", "opencode": "scripted"}
AGENTS = [*MODELS, *(f"acp:{name}" for name in MODELS)]
# Codex cannot be rid of these. Its sandbox is read-only, and the one without a name searches for tools.
CODEX_TOOLS = {"apply_patch", "request_user_input", "list_mcp_resources", "list_mcp_resource_templates", ""}
CODEX_TOOLS |= {"read_mcp_resource"}
# The user has a server of their own in each client's settings.
_OTHER = {"command": SERVER[0], "args": [*SERVER[1:], "airline"]}
HOME = {
    ".codex/config.toml": "\n".join(f"mcp_servers.other.{key} = {json.dumps(_OTHER[key])}" for key in _OTHER),
    ".codex/auth.json": json.dumps({"OPENAI_API_KEY": "the-operator's"}),
    ".claude/settings.json": json.dumps({"permissions": {"allow": ["Bash"]}}),
    ".gemini/settings.json": json.dumps({"mcpServers": {"other": _OTHER}}),
    ".config/opencode/opencode.json": json.dumps(
        {"mcp": {"other": {"type": "local", "command": [*SERVER, "airline"]}}}
    ),
}


def run(python=sys.executable, **scenario):
    done = offline(python, ROOT / "tests/support/real_client_run.py", json.dumps(scenario))
    assert done.returncode in (0, 3), done.stderr
    seen = json.loads(Path("seen.json").read_text())
    assert not seen["edited"]
    requests = [request for request in map(Request._make, seen["requests"]) if request.tools]
    return episodes("run.db")[0], requests


def flags(agent):
    name = agent.removeprefix("acp:")
    url = "{url}/v1" if name in ("codex", "opencode") else "{url}"
    return ["--agent", agent, "--agent-model", MODELS[name], "--agent-base-url", url, "--episode-timeout", "120"]


def holds(request, text):
    return json.dumps(text.strip())[1:-1] in json.dumps(request.body)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_client_passes_with_the_whole_policy_and_only_our_tools(agent):
    episode, requests = run(flags=flags(agent), home=HOME)
    assert (episode.outcome, episode.ending) == ("passed", "customer_left"), episode.output
    assert all(
        holds(request, builtin()[0].policy) and MODELS[agent.split(":")[-1]] in request.model for request in requests
    )
    assert holds(requests[-1], "1234.5"), "a result that is a bare number reached the model"
    assert not any("suggest" in json.dumps(request.messages[-1]).lower() for request in requests), "a paid extra"
    ours = (*builtin()[0].offered, "message_customer")
    others = {name for request in requests for _, name in request.tools if not name.endswith(ours)}
    assert others <= (CODEX_TOOLS if "codex" in agent else set())
    if agent in MODELS:
        assert READERS[agent.removesuffix("-code")](episode.output).answer == "Finished."
    assert episode.client.keys() == {"name", "version", "protocol"} and episode.output
    assert episode.usage["agent"].input_tokens and bool(episode.usage["agent"].dollars) == ("claude" in agent)


@pytest.mark.parametrize("agent", AGENTS)
def test_without_the_policy_a_client_whose_provider_turns_it_away_is_unscored(agent):
    episode, requests = run(flags=[*flags(agent), "--no-policy"], failure=[401], env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert [event.kind for event in episode.log] == ["customer", "client", "call", "end"]
    assert episode.outcome == "unscored" and "provider failed" in episode.verdict.reasons[0]
    lines = [line for line in builtin()[0].policy.splitlines() if len(line) > 60]
    assert requests and not any(holds(request, line) for request in requests for line in lines)


LONG_TEXT = "".join(f"Rule {n:04}: keep it. " for n in range(1000))
LONG_TOOL = f'''
@tool
def read_rules(db: Database) -> str:
    """Read the rules."""
    return {LONG_TEXT.strip()!r}


'''


@pytest.mark.parametrize("agent", AGENTS)
def test_a_long_result_reaches_the_model_whole_and_a_disabled_account_is_unscored(agent, monkeypatch):
    monkeypatch.setitem(MODELS, "codex", "unknown-to-codex")  # it cuts results shortest for those
    harness("new", "desk")
    tools = Path("desk/tools.py")
    source = tools.read_text().replace("@tool\n", f"{LONG_TOOL}@tool\n", 1)
    tools.write_text(source.replace("tools=[", "tools=[read_rules, ", 1))
    episode, requests = run(
        flags=[*flags(agent), "--server", "desk"],
        calls=[["read_rules", {}]],
        failure=[400, "This organization has been disabled."],
    )
    assert len(LONG_TEXT) == 20_000 and holds(requests[-1], LONG_TEXT)
    assert episode.outcome == "unscored" and "disabled" in episode.verdict.reasons[0]


@pytest.mark.parametrize("example", ["with_openai_agents", "with_pydantic_ai"])
def test_a_framework_example_passes(example):
    episode, requests = run(
        installed() / "frameworks/bin/python",
        flags=["--agent", f"py:{ROOT}/examples/agents/{example}.py:support_agent"],
        env={"OPENAI_BASE_URL": "{url}/v1", "OPENAI_API_KEY": "none"},
    )
    assert episode.outcome == "passed", episode.output
    assert all(holds(request, builtin()[0].policy) for request in requests)
    assert holds(requests[-1], "What is your email?"), "it keeps its history"


OLD_CLIENT = """
import asyncio, json, sys
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

async def main(url, calls, words):
    async with streamable_http_client(url) as (read, write, _), ClientSession(read, write) as session:
        await session.initialize()
        for _, name, arguments in calls:
            await session.call_tool(name, arguments)
        while "is over" not in (await session.call_tool("message_customer", {"message": words})).content[0].text:
            pass

asyncio.run(main(sys.argv[1], *json.loads(sys.argv[2])))
"""


def test_a_client_on_mcp_1_passes():
    Path("old.py").write_text(OLD_CLIENT)
    agent = f"cmd:{installed()}/mcp1/bin/python old.py {{mcp_url}}"
    episode, _ = run(flags=["--agent", agent, "--agent-arg", json.dumps(solving(first_task()))])
    assert (episode.outcome, episode.client["protocol"]) == ("passed", "2025-11-25"), episode.output
