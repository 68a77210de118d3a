"""Read server.yaml, which says how to start a user's MCP server and where its state is."""

import os
import re
import shlex
from pathlib import Path
from typing import Any, NoReturn

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tau_domains.errors import InputError
from tau_domains.folder.validate import Shape
from tau_domains.folder.yaml_reader import FieldError, check_version, read_document

VERSION = 1
FILE = "server.yaml"
DB = "{db}"
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


class ServerConfig(BaseModel):
    """The keys of server.yaml. docs/own-server.md explains them."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    version: int = VERSION
    name: str = Field(pattern=r"^\w[\w .-]{0,59}$")
    command: str = ""
    env: dict[str, str] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}
    start_timeout: float = Field(default=60, gt=0, le=3600)

    data: str = ""
    reset: str = ""
    read: str = ""
    keys: dict[str, list[str]] = {}

    read_only: list[str] = []
    hide: list[str] = []
    handoff: bool = False

    unordered: list[str] = []
    ignore: list[str] = []
    generated: dict[str, list[str]] = {}
    loose: dict[str, list[str]] = {}

    @property
    def readable(self) -> bool:
        """Whether the server's state can be read, and so graded."""
        return bool(self.data or self.read)

    def launch(self, db: str = "") -> tuple[list[str], dict[str, str]]:
        """Return the command's words and its variables, with the path of a copy in place of {db}."""
        words, variables = shlex.split(self.command), dict(self.env)
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            variables[assignment[1]] = assignment[2]
            del words[0]
        return [word.replace(DB, db) for word in words], {k: v.replace(DB, db) for k, v in variables.items()}


def read_config(folder: Path) -> ServerConfig:
    document = read_document(folder / FILE)
    if isinstance(document.value, dict):
        check_version(document.value.get("version", 1), VERSION, str(document.path))
    try:
        return parse_config(document.value)
    except FieldError as error:
        raise document.error(error) from None


def parse_config(value: Any) -> ServerConfig:
    """Return the settings, or raise `FieldError`."""
    if os.name != "posix":
        raise InputError("Your own MCP server can be tested only on Linux and macOS. On Windows, use WSL.")
    shape = Shape(ServerConfig.model_json_schema())
    config: ServerConfig = shape.parse(shape.typed(value), TypeAdapter(ServerConfig))
    if bool(config.command) == bool(config.url):
        raise FieldError("needs either a command or a url. Give one of them.")
    try:
        words, variables = config.launch(DB)
    except ValueError as error:
        _refuse("command", f"cannot be split into words: {error}. Check its quotes.")
    has_db = any(DB in text for text in (*words, *variables.values()))
    if config.command and not words:
        _refuse("command", "names no program. Add one after the variables.")
    if config.url and not config.url.startswith(("http://", "https://")):
        _refuse("url", "is not an HTTP address. Write it like http://127.0.0.1:8000/mcp.")
    if config.data and config.url:
        _refuse("data", "cannot be copied for a server at a URL. Give the hooks reset and read in its place.")
    if config.data and not has_db:
        _refuse("command", f"has no {DB}, so the server would not use its copy of the data. Put {DB} for the path.")
    if has_db and not config.data:
        _refuse("command", f"has {DB}, but no data is named. Name the file or folder to copy.")
    if config.data and (config.reset or config.read):
        _refuse("data", "is copied for each episode, so it needs no reset or read. Remove one or the other.")
    if config.read and not config.reset:
        _refuse("read", "needs reset too, or each episode would start from the last one's changes. Add it.")
    return config


def _refuse(key: str, message: str) -> NoReturn:
    raise FieldError(message, key)
