"""Wait at a fixed address for a client that we cannot start, and hand it episodes through `start_session`."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from tau_domains.errors import InputError
from tau_domains.suites import download
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply
from tau_harness.agents.external.messaging import next_message
from tau_harness.config.settings import Settings, flag
from tau_harness.results.types import Usage
from tau_harness.suites.benchmark import source_of
from tau_server import prompts
from tau_server.console import notice
from tau_server.http import is_loopback, mcp_token

SENTENCE = (
    "Call start_session of the tau server once, then serve that customer by the instructions that it returns. "
    "Talk to the customer only through message_customer, until it says that the conversation is over."
)
SOLO_SENTENCE = (
    "Call start_session of the tau server once, then deal with that ticket by the instructions that it returns."
)
_CONFIG_FOLDERS = {"darwin": "~/Library/Application Support/Claude/", "win32": "%APPDATA%\\Claude\\"}
_INSTRUCTIONS = """
Waiting for a client at {url}

For Claude Desktop, merge this into {file}
(Settings > Developer > Edit Config). Then quit it fully and open it again.

{entry}

Open a new chat for each episode, and paste:

{sentence}

Ctrl-C stops the run, and --resume goes on with it, on any day.
"""


def connect_agent(setup: AgentSetup) -> Agent:
    settings, token = setup.settings, setup.token
    if settings.no_policy and settings.remote:
        raise InputError("A running tau-server offers its policy at /mcp, so --no-policy needs --server NAME.")

    def announce(base: str) -> None:
        command, *arguments = bridge_command(settings, url := f"{base}/mcp")
        entry: dict[str, Any] = {"command": command, "args": arguments}
        if settings.remote and not is_loopback(urlsplit(url).hostname or ""):
            entry["env"] = {"TAU_MCP_TOKEN": mcp_token(token)}
        file = f"{_CONFIG_FOLDERS.get(sys.platform, '')}claude_desktop_config.json"
        config = json.dumps({"mcpServers": {"tau": entry}})
        sentence = SOLO_SENTENCE if setup.benchmark.suite.solo else SENTENCE
        notice(_INSTRUCTIONS.format(url=url, file=file, entry=config, sentence=sentence), always=True)

    sent = {"agent": prompts.briefing("{policy}", messaging=True)}
    return Agent(
        _start,
        address="fixed",
        messaging=True,
        seconds=7200,
        prompts=sent,
        announce=announce,
    )


def bridge_command(settings: Settings, url: str) -> list[str]:
    """Return the command of the stdio bridge. It is absolute, because a desktop application has hardly any PATH."""
    source = source_of(settings)
    command = [sys.executable, "-m", "tau_server", source.name, "--suite", source.suite]
    command += [word for name, value in source.options.items() for word in (flag(name), value)]
    if settings.wording == "upstream":  # it is told where the files are, since it may not see our TAU_CACHE
        command += ["--wording", "upstream", "--data", str(source.data or download.folder(source.suite))]
    return [*command, "--bridge", url]


@asynccontextmanager
async def _start(context: AgentContext) -> AsyncIterator[Reply]:
    session = context.session
    context.episode.usage["agent"] = Usage(dollars=None)
    before = len(session.log)
    await session.queue()
    await session.wait(before)  # until it is handed out, which is on no clock

    async def reply(_words: str) -> str:
        return await next_message(session)

    yield reply
