"""How to start a client for an episode: its command, environment and files, with the episode's values filled in."""

import json
import os
import shutil
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, ConfigDict

from tau_domains.errors import InputError
from tau_harness.agents import AgentContext
from tau_harness.agents.external.process import Program, running
from tau_harness.suites.prompts import fill
from tau_server.control_client import TOKEN_VARIABLE

# They open the control routes, or point at task data or at the folder that the harness runs in.
_WITHHELD = ("TAU_CACHE", "TAU_REFERENCE", "OLDPWD", TOKEN_VARIABLE)


class Recipe(BaseModel):
    """presets.toml explains each field."""

    model_config = ConfigDict(extra="forbid")

    command: list[str] = []
    install: str = ""
    env: dict[str, str] = {}
    config: dict[str, Any] = {}
    files: dict[str, str] = {}
    login: dict[str, str] = {}
    output: str = "plain"
    takes_briefing: bool = False
    has_server: bool = False
    capabilities: dict[str, Any] = {}
    session: dict[str, Any] = {}


class Launch:
    def __init__(self, recipe: Recipe, values: Mapping[str, str] | None = None) -> None:
        self.recipe, self._values = recipe, values or {}
        if sys.platform == "win32":
            raise InputError("The harness cannot start clients on Windows. Use WSL, or --agent connect.")
        if not (program := shutil.which(recipe.command[0])):
            advice = f"Install it with: {recipe.install}" if recipe.install else "Check its name, and your PATH."
            raise InputError(f"There is no program {recipe.command[0]!r}. {advice}")
        self._program = str(Path(program).absolute())

    @asynccontextmanager
    async def start(
        self, context: AgentContext, briefing: str, prompt: str | None
    ) -> AsyncIterator[tuple[Program, Path]]:
        """Yields the process and its working folder. The prompt, if there is one, is its standard input."""
        with TemporaryDirectory(prefix="tau-", ignore_cleanup_errors=True) as temporary:
            own = Path(temporary).resolve()
            folder = own / "work"
            folder.mkdir()
            values = self._write_files(own, context.session.url, briefing, prompt or "")
            config = filled(self.recipe.config, values)
            values["config"] = json.dumps(config)
            for name, text in self.recipe.files.items():
                _write(own / name, filled(text, values))
            command = [self._program]
            for word in self.recipe.command[1:]:
                command += _config_flags(config) if word == "{config_flags}" else [filled(word, values)]
            environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
            environment |= {"PWD": str(folder), **filled(self.recipe.env, values)}
            stdin = None if prompt is None else Path(values["prompt_file"])
            async with running(command, folder, environment, stdin) as program:
                yield program, folder

    def _write_files(self, own: Path, url: str, briefing: str, prompt: str) -> dict[str, str]:
        """Those that every client gets. Returns the placeholders' values."""
        if (login := self.recipe.login) and "key" not in self._values:  # a key would be saved over it
            theirs = Path(os.environ.get(login["variable"]) or login["folder"]).expanduser() / login["file"]
            if theirs.exists():  # a link, because a copy's refreshed token would spoil the original
                (own / login["file"]).symlink_to(theirs.absolute())
        servers = {"mcpServers": {"tau": {"type": "http", "url": url}}}
        return {
            **self._values,
            "own": str(own),
            "mcp_url": url,
            "mcp_config": _write(own / "mcp.json", json.dumps(servers)),
            "briefing_file": _write(own / "briefing.md", briefing),
            "prompt_file": _write(own / "prompt.md", prompt),
        }


def filled(template: Any, values: Mapping[str, str]) -> Any:
    """Fill in every text within a template."""
    if isinstance(template, dict):
        return {filled(key, values): filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [filled(value, values) for value in template]
    if isinstance(template, str):
        return fill(template, **values)
    return template


def _write(path: Path, text: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
    return str(path)


def _config_flags(config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _config_flags(value, f"{prefix}{key}.")
        else:
            yield from ("-c", f"{prefix}{key}={json.dumps(value, ensure_ascii=False)}")
