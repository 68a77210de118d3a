"""Make the files of a domain from a user's own MCP server."""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from tau_domains.errors import InputError, warn
from tau_domains.external import state
from tau_domains.external.config import FILE, VERSION, ServerConfig, parse_config
from tau_domains.external.folder import save_tools, with_listed_tools
from tau_domains.external.instance import TOOLS_FILE, Server, copy_data
from tau_domains.external.sqlite_tables import is_sqlite, numbered_tables
from tau_domains.external.tools import ServerTool
from tau_domains.folder.yaml_reader import FieldError
from tau_domains.tools import Schema

FILES = {
    FILE: "how to start the server, and what grading overlooks",
    TOOLS_FILE: "the tools, as the server lists them",
    "policy.md": "what the agent is told: fill it in",
    "tasks.yaml": "what customers want, and the right outcomes: replace the example",
}
_HINTS = """
# read_only: [a_tool]             # tools that never write, if the server does not mark them
# ignore: [orders.updated_at]     # fields that are not graded. `tau-harness check` finds them
# loose: {notes.text: [refund]}   # free text, graded by the words that it must hold
# handoff: true                   # give the agent transfer_to_human_agents too
"""
_HOOK_HINTS = """
# With no data to copy, only calls are graded. To grade the state, give two shell commands:
# reset: ./reset.sh               # puts the state back, before each episode
# read: ./read.sh                 # prints it as JSON: {"orders": [{"id": 1, ...}], ...}
"""
_READS = re.compile("get|list|read|search|find|describe", re.IGNORECASE)
_STAND_INS = {"integer": 1, "number": 1, "boolean": True, "null": None}


def write_server_domain(folder: Path, name: str, command: str, data: Sequence[Path]) -> dict[str, str]:
    """Start the server once, and write the domain into an empty folder. Return what each file is for."""
    if len(data) > 1:
        raise InputError("A server takes one file or folder for {db}. Give --data once, or put them into a folder.")
    settings: dict[str, Any] = {"version": VERSION, "name": name}
    settings["url" if command.startswith(("http://", "https://")) else "command"] = command
    settings["cwd"] = os.path.relpath(Path.cwd(), folder.resolve())
    if data:
        settings["data"] = f"data/{data[0].resolve().name}"
    try:
        server = Server(folder.absolute(), parse_config(settings))
    except FieldError as error:
        given = {"command": "--from-mcp", "url": "--from-mcp", "data": "--data"}.get(str([*error.place, ""][0]))
        raise InputError(f"{given or '--from-mcp'} {error.args[0]}") from None
    if data:
        _take_data(data[0], server.data)
        state.read_state(server.data, {})  # so that data which cannot be graded is refused now
        if server.data.is_file() and is_sqlite(server.data) and (numbered := numbered_tables(server.data)):
            settings["generated"] = numbered
    server = with_listed_tools(server)
    save_tools(server)
    text = yaml.safe_dump(
        settings,
        sort_keys=False,
        default_flow_style=None if "generated" in settings else False,
        allow_unicode=True,
        width=10**6,
    )
    (folder / FILE).write_text(text + _HINTS + ("" if data else _HOOK_HINTS), encoding="utf-8")
    (folder / "tasks.yaml").write_text(_example_tasks(server.tools, server.config), encoding="utf-8")
    if not data:
        warn(f"With no --data, episodes act on the server's real state and only calls are graded. See {folder / FILE}.")
    return FILES | ({"data/": f"a copy of {data[0]}, from which each episode starts"} if data else {})


def _take_data(source: Path, copy: Path) -> None:
    """Copy the data into the domain, where no running program changes it."""
    state.check_size(source)
    if source.resolve() in copy.resolve().parents:
        raise InputError(f"The new domain would lie inside {source}, which it copies. Choose another path.")
    copy.parent.mkdir()
    copy_data(source, copy)
    if source.is_file() and Path(f"{source}-wal").exists():
        shutil.copyfile(f"{source}-wal", f"{copy}-wal")
    for log in list(copy.parent.rglob("*-wal")):
        if (database := Path(str(log).removesuffix("-wal"))).is_file() and is_sqlite(database):
            fold_in_log(database)


def fold_in_log(database: Path) -> None:
    """Move the changes in a copy's write-ahead log into its main file."""
    try:
        with closing(sqlite3.connect(database)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {database.name} as SQLite: {error}. Check the file.") from None


def _example_tasks(listed: list[dict[str, Any]], config: ServerConfig) -> str:
    tools = [ServerTool.of(tool, read_only=False) for tool in listed]
    reading = [tool for tool in tools if not tool.writes or _READS.match(tool.name)]
    plain = min(reading or tools, key=lambda tool: len(tool.schema["required"]))
    write = next((tool for tool in tools if tool not in reading), tools[0])
    goal = "the state that they leave is the goal" if config.readable else "`--agent oracle` makes them"
    return f"""\
# yaml-language-server: $schema=tasks.schema.json
version: 2
tasks:
  # The script is what the customer says. The actions are what a perfect agent does: {goal}.
  - id: example
    script:
      requests:
        - say:
            - {json.dumps(f"Please use {plain.name}, and tell me what it says.")}
          question: true
    actions:
      - name: {json.dumps(plain.name)}
        arguments: {json.dumps(_stand_in(plain.schema))}
    required_calls:
      - name: {json.dumps(plain.name)}

  # - id: a-change
  #   script:
  #     identity:
  #       - say: My email is ada@example.com.
  #     requests:
  #       - say:
  #           - What the customer asks for.
  #   actions:
  #     - name: {json.dumps(write.name)}
  #       arguments: {json.dumps(_stand_in(write.schema))}
  #   outputs: [what the agent must say]
"""


def _stand_in(schema: Schema) -> Any:
    """Return a value of the right type, for the user to replace."""
    schema = schema["anyOf"][0] if schema.get("anyOf") else schema
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return choices[0]
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {key: _stand_in(schema.get("properties", {}).get(key, {})) for key in schema.get("required", ())}
    return [_stand_in(schema.get("items", {}))] if kind == "array" else _STAND_INS.get(kind, "text")
