"""Runs a client's process for one episode, and ends it however the episode or the harness ends."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, Process

from tau_domains import keeper

MAX_BYTES = 2**23


class Tail:
    """Keeps the last `MAX_BYTES` of a stream."""

    def __init__(self) -> None:
        self._data = bytearray()
        self.count = 0
        """How many bytes the stream has carried, kept or not."""

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        self.count += len(chunk)
        del self._data[:-MAX_BYTES]

    def text(self, since: int = 0) -> str:
        return self._data[max(len(self._data) - (self.count - since), 0) :].decode(errors="replace")

    async def follow(self, stream: ByteReceiveStream | None) -> None:
        assert stream
        async for chunk in stream:
            self.add(chunk)


class Program:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.out, self.err = Tail(), Tail()
        self.exited = anyio.Event()
        """Set once its output has been read too."""

    async def follow(self, read_stdout: bool) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self.err.follow, self.process.stderr)
            if read_stdout:
                group.start_soon(self.out.follow, self.process.stdout)
            await self.process.wait()
            group.cancel_scope.deadline = anyio.current_time() + 2  # off Linux, a stray daemon may hold the pipes
        self.exited.set()


@asynccontextmanager
async def running(
    command: list[str], folder: Path, environment: Mapping[str, str], stdin: Path | None
) -> AsyncIterator[Program]:
    """Start the command. With no file for `stdin`, the caller writes its input and reads its output itself."""
    read_end, write_end = os.pipe()
    with os.fdopen(write_end, "wb") as lifeline:
        with os.fdopen(read_end, "rb"), (stdin or Path(os.devnull)).open("rb") as given:
            process = await anyio.open_process(
                [sys.executable, "-I", "-S", keeper.__file__, str(read_end), *command],
                stdin=given if stdin else subprocess.PIPE,
                cwd=folder,
                env=environment,
                pass_fds=[read_end],
                start_new_session=True,  # a signal to the harness's whole group must leave it to clean up
            )
        program = Program(process)
        async with anyio.create_task_group() as group:
            group.start_soon(program.follow, bool(stdin))
            try:
                yield program
            finally:
                lifeline.close()
                with anyio.move_on_after(keeper.SECONDS_TO_STOP + 5, shield=True), suppress(OSError):
                    await process.wait()
                    await process.aclose()
                group.cancel_scope.cancel()
