"""The command that sets up a client."""

import sys
from pathlib import Path
from typing import Literal

from tau_harness.config.settings import Settings
from tau_server.console import notice, print_text, printable


def install(
    client: Literal["claude-desktop"],
    /,
    *,
    remove: bool = False,
    port: int = Settings.port,
    config: Path | None = None,
) -> int:
    """Add tau-harness to Claude Desktop, once for every domain and suite.

    Args:
        client: The application to set up.
        remove: Take the entry out again.
        port: The port on which your runs will wait.
        config: Its configuration file, if that is not in the usual place.
    """
    from tau_domains.errors import InputError
    from tau_harness.desktop.config_file import add_entry, config_files, entry, remove_entry, usual_windows_file

    if not 1 <= port <= 65_535:
        raise InputError(f"--port is {port}. Give a number from 1 to 65535.")
    files, usual = ([config.expanduser().absolute()], None) if config else (config_files(), usual_windows_file())
    if not files:
        raise InputError("Claude Desktop is for macOS and Windows. Elsewhere, name its file with --config FILE.")
    if remove:
        removed = [remove_entry(path, usual) for path in files if path != usual]
        removed += [remove_entry(usual)] if usual else []
        print_text(printable("\n".join(filter(None, removed)) or f"{files[0]} has no entry of ours."))
        return 0
    for path in files:
        if not config and not path.parent.exists():
            notice(f"{path.parent} did not exist. If Claude Desktop is not installed yet, run this again once it is.")
        print_text(printable(add_entry(path, entry(f"http://127.0.0.1:{port}/mcp"), usual)))
    guarded = [Path.home() / name for name in ("Desktop", "Documents", "Downloads")]
    if sys.platform == "darwin" and any(map(Path(sys.executable).is_relative_to, guarded)):
        notice(f"macOS may not let Claude Desktop start {sys.executable}. If so, install tau-harness elsewhere.")
    flag = "" if port == Settings.port else f" --port {port}"
    print_text(f"Quit Claude Desktop fully and open it again. Then: tau-harness --agent connect --per-chat 10{flag}")
    return 0
