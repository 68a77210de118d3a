"""The `tau-server` command. Its imports wait until it runs, so that `--help` is quick."""

import os
import secrets
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from tau_server.console import notice, run_app

if TYPE_CHECKING:
    from mcp.server import Server

    from tau_domains.source import Source
    from tau_server.search_models import Endpoint

app = App(name="tau-server", help_format="plaintext", default_parameter=Parameter(negative=()))


@app.default
def serve(
    name: str | None = None,
    /,
    *,
    suite: str | None = None,
    data: Path | None = None,
    wording: Literal["upstream", "ours"] | None = None,
    seed: int = 0,
    http: bool = False,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: Annotated[Sequence[str], Parameter(show_default=False)] = (),
    public_url: str | None = None,
    state: Path | None = None,
    idle: float = 3600,
    bridge: str | None = None,
    embedder: str | None = None,
    embedder_base_url: str | None = None,
    reranker: str | None = None,
    reranker_base_url: str | None = None,
    **options: str,
) -> None:
    """Serve a domain over MCP, with a private database for each session.

    Args:
        name: retail, airline, telecom, banking, an installed domain or a domain's folder.
        suite: builtin, hard, tau1 or tau3. The default is the domain's first suite.
        data: A checkout of Sierra's repository. Without it, tau1 and tau3 download their files.
        wording: Whose tool descriptions and schemas to list on tau1 and tau3. The default is upstream's.
        seed: Which builtin or hard database to generate.
        http: Serve Streamable HTTP instead of stdio.
        host: The address to bind.
        port: The port to bind. 0 picks a free one.
        allow_host: Another name by which clients reach this server. May be repeated.
        public_url: The address by which clients reach this server through a tunnel or a proxy.
        state: Journal the sessions in this file, so that they survive a restart.
        idle: Seconds after which an unused session ends. 0 keeps sessions for ever.
        bridge: Over stdio, pass every call on to this MCP URL. With no domain named, it serves whichever runs there.
        embedder: openai/NAME, for a --retrieval with dense search.
        embedder_base_url: Its OpenAI-compatible address, which must need no key.
        reranker: openai/NAME, for a --retrieval with a reranker.
        reranker_base_url: The same for the reranker.
        options: The settings that only some domains take, as for tau-harness: --mode, --policy and --retrieval.
    """
    import anyio

    from tau_domains.catalog import find_source
    from tau_domains.errors import InputError, closest
    from tau_domains.suites.wording import choose_wording
    from tau_server.public_url import checked_public_url
    from tau_server.search_models import Endpoint
    from tau_server.sqlite import StorageError

    if bridge and (http or not bridge.startswith(("http://", "https://"))):
        raise InputError("--bridge takes a URL such as http://127.0.0.1:8765/mcp, and cannot go with --http.")
    if not http and (state or public_url or (host, port) != ("127.0.0.1", 8000)):
        raise InputError("--host, --port, --public-url and --state are for an HTTP server. Add --http.")
    if not idle >= 0:
        raise InputError(f"--idle is {idle:g}. Give a number of seconds, or 0 to keep sessions for ever.")
    for option in options:  # these take in every unknown flag, so a misspelt one ends up here
        if guess := closest(option, serve.__kwdefaults__ or ()):
            raise InputError(f"Unknown option: --{option}. Did you mean --{guess.replace('_', '-')}?")
    if not name:
        if not bridge or "/s/" in bridge or suite or data or wording or options:
            raise InputError("Name the domain to serve, as in: tau-server retail")
        anyio.run(_bridge_any_run, bridge)
        return
    source = find_source(name, suite, data, seed, options)
    if not bridge:
        source.refuse_if_lacking()
    models = {"embedder": Endpoint(embedder, embedder_base_url), "reranker": Endpoint(reranker, reranker_base_url)}
    # An entry for the bridge that names no wording was printed for a run with ours.
    source = choose_wording(source, wording or ("ours" if bridge else None), optional=bool(bridge))
    if http:
        try:
            public_url = public_url and checked_public_url(public_url)
            anyio.run(_over_http, source, models, host, port, allow_host, public_url, state, idle)
        except StorageError as error:  # in opening the journal. Later ones are answers to requests
            raise InputError(str(error)) from None
    else:
        anyio.run(_over_stdio, source, models, bridge, wording)


async def _over_stdio(source: "Source", models: "dict[str, Endpoint]", bridge: str | None, wording: str | None) -> None:
    from tau_domains.suites.wording import tool_texts, wording_of
    from tau_server.bridge import bridge_server
    from tau_server.mcp_servers import stdio_server
    from tau_server.search_models import connected
    from tau_server.session_store import SessionStore

    domain, texts = source.listed() if bridge else source.domain(), tool_texts(source)
    if bridge:
        server = bridge_server(domain.with_texts(texts), bridge, words_known=wording in (None, wording_of(texts)))
    else:
        server = stdio_server(SessionStore(domain.with_texts(texts)))
    async with nullcontext() if bridge else connected(source, domain, models):
        await _speak_on_stdio(server)


async def _bridge_any_run(url: str) -> None:
    import anyio

    from tau_domains.catalog import DOMAINS, find_source
    from tau_server.general_bridge import GeneralBridge

    bridge = GeneralBridge(url, find_source(next(iter(DOMAINS))).declaration())
    async with anyio.create_task_group() as group:
        group.start_soon(bridge.watch)
        await _speak_on_stdio(bridge.server, tools_change=True)
        group.cancel_scope.cancel()


async def _speak_on_stdio(server: "Server[Any]", *, tools_change: bool = False) -> None:
    from mcp.server import NotificationOptions, stdio

    # The SDK's read of standard input cannot be cancelled, and there is nothing to save.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    async with AsyncExitStack() as stack:
        with redirect_stdout(sys.__stdout__):  # MCP goes to the real standard output, and what tools print does not
            read, write = await stack.enter_async_context(stdio.stdio_server())
        with redirect_stdout(sys.stderr):
            await server.run(
                read, write, server.create_initialization_options(NotificationOptions(tools_changed=tools_change))
            )


async def _over_http(
    source: "Source",
    models: "dict[str, Endpoint]",
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    public_url: str | None,
    state: Path | None,
    idle: float,
) -> None:
    import anyio

    from tau_domains.suites.wording import tool_texts, wording_of
    from tau_server import http
    from tau_server.control_client import TOKEN_VARIABLE
    from tau_server.journal import open_journal
    from tau_server.search_models import connected
    from tau_server.session_store import SessionStore
    from tau_server.sqlite import lacks

    unworded, texts = source.domain(), tool_texts(source)
    domain = unworded.with_texts(texts)
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(16)
    access = http.Access(host, port, token, allowed_hosts=allowed_hosts, public_url=public_url)
    about = {"domain": domain.name, "suite": source.suite, "seed": source.seed, "digest": domain.digest}
    if source.published:
        about |= {"wording": wording_of(texts), "unworded_digest": unworded.digest}
    if source.options:
        about["options"] = dict(source.options)
    if names := {role: endpoint.model for role, endpoint in models.items() if endpoint.model}:
        about["search_models"] = names
    warning = lacks(state) if state else None
    async with (
        connected(source, domain, models),
        open_journal(state, domain.data_digest) if state else nullcontext() as journal,
        http.serve(SessionStore(domain, idle=idle, journal=journal), access, about) as url,
    ):
        if warning:
            notice(warning)
        if not os.environ.get(TOKEN_VARIABLE):
            notice(f"For the control routes: {TOKEN_VARIABLE}={token}")
        if public_url or not http.is_loopback(host):
            notice(f"For /mcp and /live/mcp, as a bearer token: TAU_MCP_TOKEN={http.mcp_token(token)}")
        notice(f"Serving {domain.name} ({source.suite}) at {url}/mcp")
        await anyio.sleep_forever()


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, arguments)
