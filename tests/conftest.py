import os
import signal
from pathlib import Path

import pytest

from support.commands import require
from support.scripted_model import Provider

# A background job ignores Ctrl-C, and so would every process that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """Each test works in its own folder, with no key and no cache of the person who runs it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAU_CACHE", str(tmp_path / "cache"))
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")) or name == "TAU_SERVER_TOKEN":
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def reference():
    """A folder with Sierra's data and the recorded calls and conversations. See docs/architecture.md."""
    folder = os.environ.get("TAU_REFERENCE")
    require(folder and Path(folder).is_dir(), "needs the reference data: set TAU_REFERENCE")
    return Path(folder)


@pytest.fixture
def provider():
    """Start a scripted model on loopback: `provider(respond)`."""
    started = []

    def start(respond):
        started.append(Provider(respond))
        return started[-1]

    yield start
    for server in started:
        server.stop()
