"""Load a domain from a folder with server.yaml, tools.json, policy.md and tasks.yaml."""

import json
import os
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tau_domains.database import Tables
from tau_domains.domain import Domain
from tau_domains.errors import InputError, suggestion
from tau_domains.external import state
from tau_domains.external.config import FILE, VERSION, read_config
from tau_domains.external.domain import ServerDomain
from tau_domains.external.instance import TOOLS_FILE, Instance, Server
from tau_domains.external.processes import HandshakeRefused
from tau_domains.external.tools import ServerTool
from tau_domains.folder.loader import RESERVED_NAMES, Folder
from tau_domains.folder.task_file import read_tasks
from tau_domains.folder.yaml_reader import check_version, read_document
from tau_domains.shared_tools import HANDOFF, transfer_to_human_agents
from tau_domains.source import Source
from tau_domains.task import Task
from tau_domains.text_files import MEGABYTE, read_text, write_file
from tau_domains.tools import Tool

_TAKEN_NAMES = ("start_session", "message_customer")


@dataclass(frozen=True)
class ServerSource(Source):
    path: Path = field(kw_only=True)

    def declaration(self) -> ServerDomain:
        config = read_config(self.path)
        if config.name.strip().lower() in RESERVED_NAMES:
            raise InputError(f"{self.path / FILE}: scores on {config.name} would pass for the benchmark's. Rename it.")
        server = Server(self.path, config)
        if not (self.path / TOOLS_FILE).exists():
            save_tools(with_listed_tools(server))
        server = _with_saved_tools(server)
        return ServerDomain(
            name=config.name,
            tools=_tools(server),
            unordered=config.unordered,
            ignore=config.ignore,
            generated=config.generated,
            loose=config.loose,
            server=server,
        )

    def domain(self) -> ServerDomain:
        domain = self.declaration()
        server, tables = domain.server, Tables()
        policy = read_text(self.path / "policy.md", MEGABYTE).strip()
        if not policy:
            raise InputError(f"{self.path / 'policy.md'} is empty. Write in it the rules that the agent must keep.")
        if server.config.data:
            state.check_size(server.data)
            tables = state.read_state(server.data, server.config.keys)
            server = replace(server, checksum=state.checksum(server.data))
        elif server.config.read:
            with server.alone():
                server.hook("reset", server.config.reset)
                tables = server.read_by_hook()
        return replace(domain, policy=policy, tables=tables, server=server)

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        if split:
            raise InputError(f"{self.name} has no splits. Remove --split, or give --task-file in its place.")
        return read_tasks(self.task_file, domain)

    def code(self) -> dict[str, bytes]:
        return {name: (self.path / name).read_bytes() for name in (FILE, TOOLS_FILE)}

    @property
    def folder(self) -> Path:
        return self.path

    @property
    def task_file(self) -> Path:
        return Folder(self.path).task_file


def is_server_folder(name: str) -> bool:
    """Tell whether a folder holds a server's domain. One with a tools.py is a Python domain, whatever else it has."""
    return bool(name) and os.path.isfile(Path(name, FILE)) and not os.path.isfile(Path(name, "tools.py"))  # noqa: PTH113


def with_listed_tools(server: Server) -> Server:
    """Start the server to learn its tools and its protocol era."""
    if server.config.data:
        state.check_size(server.data)
    try:
        with closing(Instance(server, {})) as instance:
            tools = instance.connect()
    except HandshakeRefused:
        if not server.handshake:
            raise
        return with_listed_tools(replace(server, handshake=False))
    if not tools:
        raise InputError("The server lists no tools, so there is nothing to test. Check its command.")
    return replace(server, tools=tools)


def save_tools(server: Server) -> None:
    content = {"version": VERSION, "handshake": server.handshake, "tools": server.tools}
    write_file(server.folder / TOOLS_FILE, json.dumps(content, indent=1).encode() + b"\n")


def _with_saved_tools(server: Server) -> Server:
    path = server.folder / TOOLS_FILE
    read_document(path)  # for its messages. Its value has accents normalised, which the server's own list has not
    saved = json.loads(read_text(path))
    saved = saved if isinstance(saved, dict) else {}
    check_version(saved.get("version", 1), VERSION, str(path))
    if not (isinstance(tools := saved.get("tools"), list) and tools and all(map(_is_tool, tools))):
        raise InputError(f"{path} is not a server's list of tools. Delete it, and they are listed again.")
    return replace(server, tools=tools, handshake=saved.get("handshake") is not False)


def _is_tool(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str) and isinstance(tool.get("inputSchema"), dict)


def _tools(server: Server) -> list[Tool]:
    config, names, path = server.config, [tool["name"] for tool in server.tools], server.folder / FILE
    for key, listed in (("read_only", config.read_only), ("hide", config.hide)):
        for name in listed:
            if name not in names:
                raise InputError(f"{path}: {key} names {name[:60]!r}, which is not a tool. {suggestion(name, names)}")
    shown = [tool for tool in server.tools if tool["name"] not in config.hide]
    tools: list[Tool] = [ServerTool.of(tool, read_only=tool["name"] in config.read_only) for tool in shown]
    if taken := [tool.name for tool in tools if tool.name in _TAKEN_NAMES]:
        raise InputError(f"{path}: tau-harness has a tool named {taken[0]} too. Name it in hide, or rename it.")
    return [*tools, transfer_to_human_agents] if config.handoff and HANDOFF not in names else tools
