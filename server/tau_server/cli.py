"""The `tau-server` command. Its imports wait until it runs, so that `--help` is quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tau_server.console import run_app

app = App(name="tau-server", help_format="plaintext", default_parameter=Parameter(negative=()))


@app.default
def serve(
    name: str,
    /,
    *,
    suite: str = "builtin",
    data: Path | None = None,
    seed: int = 0,
    http: bool = False,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: Annotated[Sequence[str], Parameter(show_default=False)] = (),
    state: Path | None = None,
    idle: float = 3600,
    bridge: str | None = None,
) -> None:
    """Serve a domain over MCP, with a private database for each session.

    Args:
        name: retail, airline, an installed domain or a domain's folder.
        suite: builtin, tau1 or tau3.
        data: A checkout of Sierra's repository. Without it, tau1 and tau3 download their files.
        seed: Which builtin database to generate.
        http: Serve Streamable HTTP instead of stdio.
        host: The address to bind.
        port: The port to bind. 0 picks a free one.
        allow_host: Another name by which clients reach this server. May be repeated.
        state: Journal the sessions in this file, so that they survive a restart.
        idle: Seconds after which an unused session ends. 0 keeps sessions for ever.
        bridge: Over stdio, pass every call on to this MCP URL.
    """
    import anyio

    from tau_domains.catalog import find_source
    from tau_domains.errors import InputError
    from tau_server import serving
    from tau_server.http import Access

    if bridge and (http or not bridge.startswith(("http://", "https://"))):
        raise InputError("--bridge takes a URL such as http://127.0.0.1:8765/mcp, and cannot go with --http.")
    if not http and (state or (host, port) != ("127.0.0.1", 8000)):
        raise InputError("--host, --port and --state are for an HTTP server. Add --http.")
    if idle < 0:
        raise InputError(f"--idle is {idle:g}. Give a number of seconds, or 0 to keep sessions for ever.")
    source = find_source(name, suite, data, seed)
    if http:
        anyio.run(serving.over_http, source, Access(host, port, allowed_hosts=allow_host), state, idle)
    else:
        anyio.run(serving.over_stdio, source, bridge)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, arguments)
