"""One run of a user's server on state of its own: a private copy of the data, or what the reset hook restores."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from tau_domains.database import Changes, Tables
from tau_domains.domain import Result
from tau_domains.errors import InputError
from tau_domains.external import state
from tau_domains.external.config import DB, FILE, ServerConfig
from tau_domains.external.processes import Program, Scratch, ServerFault, run_hook

if TYPE_CHECKING:
    from tau_domains.external.connection import Connection

TOOLS_FILE = "tools.json"
LOCK_FILE = ".state.lock"


@dataclass(frozen=True)
class Server:
    """A user's server as its folder describes it."""

    folder: Path
    config: ServerConfig
    tools: list[dict[str, Any]] = field(default_factory=list)
    handshake: bool = True
    """Whether it takes the `initialize` request of the earlier protocol era."""
    checksum: int | None = None
    """That of the data from which the goals were made."""

    @property
    def data(self) -> Path:
        return self.folder / self.config.data

    @property
    def cwd(self) -> Path:
        return self.folder / self.config.cwd

    def hook(self, name: str, command: str) -> bytes:
        return run_hook(name, command, self.cwd, self.config.env, self.config.start_timeout)

    def read_by_hook(self) -> Tables:
        printed = self.hook("read", self.config.read)
        if not printed.strip() or len(printed) > state.MAX_SIZE:
            raise ServerFault(f"The read hook printed {len(printed):,} bytes. Have it print the tables as JSON.")
        return state.json_tables(state.parse_json(printed, "The read hook's output"), "state", self.config.keys)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other episodes and other runs away from state that cannot be copied."""
        lock = FileLock(self.folder / LOCK_FILE, timeout=self.config.start_timeout, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise ServerFault("Another episode is using the server's state. Play one at a time.") from None
        except OSError as error:
            raise ServerFault(f"Cannot write {lock.lock_file}: {error.strerror}. Make the folder writable.") from None
        try:
            yield
        finally:
            lock.release()


class Instance:
    """Start it, make calls one at a time, and close it. Another thread may close it to abandon a call."""

    def __init__(self, server: Server, base: Tables) -> None:
        self._server, self._base = server, base
        self._resources, self._lock, self._closed = ExitStack(), threading.RLock(), False
        self._connection: Connection | None = None
        self._program: Program | None = None
        self._copy: Path | None = None
        self._checksum: int | None = None
        self._changes: Changes = {}  # against the base, as last read

    def connect(self) -> list[dict[str, Any]]:
        """Start the server, on a copy if it has data, and return its tools. Nothing is reset."""
        from tau_domains.external.connection import Connection  # the SDK takes a second to import

        server, holding = self._server, []
        with self._lock:
            if self._closed:
                raise ServerFault("The session was closed.")
            if server.config.data:
                scratch = Scratch()
                self._resources.callback(scratch.close)
                self._make_copy(scratch.path / server.data.name)
                holding = [scratch.descriptor]
            if server.config.command:
                command, variables = server.config.launch(str(self._copy or ""))
                self._program = Program(command, server.cwd, variables, holding)
                self._resources.callback(self._program.close)
            self._connection = Connection(server.config, self._program, handshake=server.handshake)
            self._resources.callback(self._connection.close)
        return self._tools()

    def start(self) -> None:
        """Bring up the server on the state that every episode starts from."""
        server = self._server
        if not server.config.data:
            self._hold(server.alone)
        if server.config.reset:
            server.hook("reset", server.config.reset)
        if server.config.read:
            self._check_reset()
        self._check_tools(self.connect())
        self._read_changes()  # what a server does as it starts, such as a migration, is no call's doing

    def call(self, name: str, arguments: Mapping[str, Any], seconds: float) -> tuple[Result, Changes]:
        """Return a call's result, and the records that it changed. Even a tool that claims only to read may write."""
        assert self._connection, "it has been started"
        result = self._connection.call(name, arguments, seconds)
        self._check_tools(self._tools())
        return result, self._read_changes()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._resources.close()

    def _hold(self, resource: Callable[[], Any]) -> None:
        with ExitStack() as stack:
            stack.enter_context(resource())
            with self._lock:
                if self._closed:
                    raise ServerFault("The session was closed.")
                self._resources.push(stack.pop_all())

    def _make_copy(self, copy: Path) -> None:
        data = self._server.data
        try:
            copy_data(data, copy)
        except OSError as error:
            raise ServerFault(f"Cannot copy {data}: {error.strerror or error}. Check it, and the disk.") from None
        self._copy, self._checksum = copy, state.checksum(copy)
        if self._server.checksum not in (None, self._checksum):
            raise ServerFault(f"{data} has changed since this run began. Put it back, or start a new run.")

    def _tools(self) -> list[dict[str, Any]]:
        assert self._connection
        tools = self._connection.tools()
        # A description may name the path, which differs for each copy.
        return list(json.loads(json.dumps(tools).replace(str(self._copy), DB))) if self._copy else tools

    def _check_tools(self, listed: list[dict[str, Any]]) -> None:
        now, saved = (
            {tool["name"]: (tool.get("description"), tool["inputSchema"]) for tool in tools}
            for tools in (listed, self._server.tools)
        )
        if changed := [name for name in {**saved, **now} if now.get(name) != saved.get(name)]:
            errors = self._program.last_errors() if self._program else ""
            advice = f"If that is meant, delete {self._server.folder / TOOLS_FILE}, and they are listed again."
            raise ServerFault(f"The server has changed its tools: {', '.join(changed[:5])}. {advice} {errors}".strip())

    def _check_reset(self) -> None:
        """Refuse a reset that leaves an earlier episode's changes, which would count for this one."""
        ignored = self._server.config.ignore
        for table, records in state.table_changes(self._base, self._server.read_by_hook()).items():
            for key, record in records.items():
                before = self._base.get(table, {}).get(key)
                fields = [f".{f}" for f in before if before[f] != record.get(f)] if before and record else [""]
                for name in fields:
                    if not any(fnmatchcase(table + name, pattern) for pattern in ignored):
                        advice = f"Have it restore that, or add {table}{name} to ignore in {FILE}."
                        raise ServerFault(f"After the reset hook, {table}[{key}]{name} is not as at first. {advice}")

    def _read_changes(self) -> Changes:
        """Return the records that have changed since the last reading."""
        server, before = self._server, self._changes
        try:
            if server.config.read:
                self._changes = state.table_changes(self._base, server.read_by_hook())
            elif self._copy and (checksum := state.checksum(self._copy)) != self._checksum:
                self._changes = state.state_changes(self._copy, server.data, self._base, server.config.keys)
                self._checksum = checksum
        except (InputError, OSError) as error:
            raise ServerFault(f"The server's state cannot be read back. {error}") from None
        changed: Changes = {}
        for table in {**before, **self._changes}:
            old, new, base = before.get(table, {}), self._changes.get(table, {}), self._base.get(table, {})
            for key in {**old, **new}:
                if (record := new.get(key, base.get(key))) != old.get(key, base.get(key)):
                    changed.setdefault(table, {})[key] = record
        return changed


def copy_data(data: Path, copy: Path) -> None:
    """Copy a file or a folder. Links are followed, so that no write can reach an original through one."""
    if not data.is_dir():
        shutil.copyfile(data, copy)
        return
    shutil.copytree(data, copy, copy_function=shutil.copyfile, ignore_dangling_symlinks=True)
    for folder, _, _ in os.walk(copy):
        Path(folder).chmod(0o755)  # the original may be read-only
