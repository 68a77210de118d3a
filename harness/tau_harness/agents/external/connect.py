"""Wait at a fixed address for a client that we cannot start, and hand it episodes through `start_session`."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from urllib.parse import urlsplit

from tau_domains.errors import InputError
from tau_domains.suites import download
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply
from tau_harness.agents.external.chats import Chats
from tau_harness.agents.external.messaging import next_message
from tau_harness.config.settings import Settings, flag
from tau_harness.desktop import config_file
from tau_harness.results.types import Usage
from tau_harness.suites.benchmark import source_of
from tau_server import prompts
from tau_server.console import notice
from tau_server.general_bridge import remember_tools
from tau_server.http import is_loopback, mcp_token

SENTENCE = (
    "Call start_session of the tau server once, then serve that customer by the instructions that it returns. "
    "Talk to the customer only through message_customer, until it says that the conversation is over."
)
SOLO_SENTENCE = (
    "Call start_session of the tau server once, then deal with that ticket by the instructions that it returns."
)
SEVERAL = " Then take each next customer in the same way, without pausing, until a result says that there are no more."
_INSTRUCTIONS = """
Waiting for a client at {url}

{setup}
The entry for any client that starts commands:

{entry}

Open a new chat for {each}, and paste:

{sentence}

If a chat pauses, tell it "Continue". Ctrl-C stops the run, and --resume goes on with it, on any day.
"""
_TOOLS_AS_TEXT = (
    "The client had the tools of an earlier run, so it was given this run's as text. To have it call them as usual, "
    "quit it and open it again once the run has started."
)


def connect_agent(setup: AgentSetup) -> Agent:
    settings, benchmark = setup.settings, setup.benchmark
    if settings.no_policy and settings.remote:
        raise InputError("A running tau-server offers its policy at /mcp, so --no-policy needs --server NAME.")
    if settings.per_chat > 1 and settings.remote:
        raise InputError("A running tau-server does not tell chats apart, so --per-chat needs --server NAME.")
    sentence = SOLO_SENTENCE if benchmark.suite.solo else SENTENCE
    sent = {"agent": prompts.briefing("{policy}", messaging=True)}
    if settings.per_chat > 1:
        sentence = sentence.replace(" once,", ",") + SEVERAL
        sent["next_customer"] = prompts.NEXT_CUSTOMER
    chats = None if settings.remote else Chats(benchmark, settings.per_chat, sentence, resumed=bool(settings.resume))
    return Agent(
        partial(_start, chats),
        address="fixed",
        messaging=True,
        seconds=7200,
        prompts=sent,
        announce=partial(_announce, setup, sentence),
        running=chats.reminding if chats else nullcontext,
        chats=chats,
    )


def _announce(setup: AgentSetup, sentence: str, base: str) -> None:
    remember_tools(setup.benchmark.domain)
    settings, address = setup.settings, urlsplit(url := f"{base}/mcp")
    entry = config_file.entry(url)
    if settings.remote and not is_loopback(address.hostname or ""):
        entry["env"] = {"TAU_MCP_TOKEN": mcp_token(setup.token)}
    if config_file.is_installed(url):
        advice = "Claude Desktop is set up for it."
    elif url == f"http://127.0.0.1:{address.port}/mcp":
        port = "" if address.port == Settings.port else f" --port {address.port}"
        advice = f"To set up Claude Desktop, run this in another terminal: tau-harness install claude-desktop{port}"
    else:
        advice = f"For Claude Desktop, merge the entry below into {config_file.FILE_NAME}, and start it again."
    each = "each episode" if settings.per_chat == 1 else f"every {settings.per_chat} customers"
    config = json.dumps({config_file.SERVERS: {config_file.NAME: entry}})
    notice(_INSTRUCTIONS.format(url=url, setup=advice, entry=config, each=each, sentence=sentence), always=True)


def bridge_command(settings: Settings, url: str) -> list[str]:
    """Return the command of the stdio bridge for one domain. It is absolute, since a client may have no PATH."""
    source = source_of(settings)
    command = [sys.executable, "-m", "tau_server", source.name, "--suite", source.suite]
    command += [word for name, value in source.options.items() for word in (flag(name), value)]
    if settings.wording == "upstream":  # it is told where the files are, since it may not see our TAU_CACHE
        command += ["--wording", "upstream", "--data", str(source.data or download.folder(source.suite))]
    elif not source.own_words:
        command += ["--data", str(source.data or download.folder(source.suite))]
    return [*command, "--bridge", url]


@asynccontextmanager
async def _start(chats: Chats | None, context: AgentContext) -> AsyncIterator[Reply]:
    session = context.session
    context.episode.usage["agent"] = Usage(dollars=None)
    if chats:
        await chats.wait_for_chat(session, context.episode)
    else:
        before = len(session.log)
        await session.queue()
        await session.wait(before)  # until it is handed out, which is on no clock
    if any(event.client and "tools" in event.client for event in session.log):
        context.episode.doubts["tools_as_text"] = _TOOLS_AS_TEXT

    async def reply(_words: str) -> str:
        return await next_message(session)

    yield reply
