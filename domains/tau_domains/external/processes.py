"""Start a user's programs and make scratch folders, such that none outlives this process, however it ends."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tau_domains import keeper
from tau_domains.errors import InputError

MAX_ERROR_TEXT = 600
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


class ServerFault(InputError):
    """A user's server or hook did not work. In an episode, this leaves it unscored."""


class HandshakeRefused(ServerFault):
    """The server answered the opening request with an error, as one of the other protocol era does."""


class Scratch:
    """A temporary folder. A small process removes it once every holder of `descriptor` has gone."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="tau-copy-"))
        read_end, self.descriptor = os.pipe()
        with os.fdopen(read_end, "rb") as pipe:
            self._remover = subprocess.Popen(
                ["/bin/sh", "-c", 'read _; rm -rf -- "$0"', str(self.path)],
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self.descriptor)
        with suppress(subprocess.TimeoutExpired):
            self._remover.wait(5)


class Program:
    """A command under `keeper.py`, with pipes for its input and output."""

    def __init__(
        self, command: Sequence[str], cwd: Path, variables: Mapping[str, str], holding: Sequence[int] = ()
    ) -> None:
        """`holding` are file descriptors that stay open for as long as the command runs."""
        if not cwd.is_dir():
            raise ServerFault(f"The folder {cwd}, where the server runs, does not exist. Correct cwd in server.yaml.")
        self._environment = {**os.environ, **variables}
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        read_end, write_end = os.pipe()
        self._lifeline = os.fdopen(write_end, "wb")
        with os.fdopen(read_end, "rb"):
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(read_end), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                cwd=cwd,
                env=self._environment,
                pass_fds=[read_end, *holding],
                start_new_session=True,
            )

    def last_errors(self) -> str:
        """Return a sentence with the end of its standard error, less any secret from its environment."""
        if self._errors.closed:
            return ""
        size, span = os.fstat(self._errors.fileno()).st_size, 16 * MAX_ERROR_TEXT
        text = os.pread(self._errors.fileno(), span, max(size - span, 0)).decode(errors="replace")
        for name, value in self._environment.items():
            if len(value) >= 8 and _SECRET_NAME.search(name):
                text = text.replace(value, f"${name}")
        text = " ".join(text.split())[-MAX_ERROR_TEXT:]
        return f"Its standard error ends: {text}" if text else "Its standard error is empty."

    def close(self) -> None:
        self._lifeline.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(keeper.SECONDS_TO_STOP + 5)
        for pipe in (self.process.stdin, self._errors):
            with suppress(OSError):
                assert pipe
                pipe.close()


def run_hook(name: str, command: str, cwd: Path, variables: Mapping[str, str], seconds: float) -> bytes:
    """Run a shell command, and return what it printed."""
    program = Program(["/bin/sh", "-c", command], cwd, variables)
    try:
        output = program.process.communicate(timeout=seconds)[0]
        if status := program.process.returncode:
            raise ServerFault(f"The {name} hook exited with status {status}. Fix it. {program.last_errors()}")
        return output
    except subprocess.TimeoutExpired:
        advice = "Fix it, or raise start_timeout in server.yaml."
        raise ServerFault(f"The {name} hook took more than {seconds:g} s. {advice} {program.last_errors()}") from None
    finally:
        program.close()
