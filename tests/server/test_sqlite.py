"""The writer that run files and journals share."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import anyio
import pytest

from support.commands import only_in_ci
from tau_domains.errors import InputError
from tau_server.sqlite import Format, StorageError, lacks, open_writer, sole_writer

pytestmark = pytest.mark.anyio
FORMAT = Format("list", 7, 1, "CREATE TABLE items (n INTEGER UNIQUE)")
SLOW = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 300000) SELECT max(n) FROM c"


def add(n):
    return "INSERT INTO items VALUES (?)", (n,)


def items(path):
    with closing(FORMAT.connect(path)) as db:
        return [n for (n,) in db.execute("SELECT n FROM items ORDER BY rowid")]


def copy_alone(path):
    """In another process, since closing a file drops this one's locks on it."""
    copy = path.with_name("copy.db")
    subprocess.run([sys.executable, "-Sc", f"import shutil; shutil.copy({str(path)!r}, {str(copy)!r})"], check=True)
    return copy


@pytest.fixture
def path(tmp_path):
    assert FORMAT.create(tmp_path / "a.db", {})
    return tmp_path / "a.db"


async def test_commits_keep_their_order_and_a_failed_one_leaves_nothing(path):
    async with open_writer(path) as writer:
        await asyncio.gather(*(writer.commit([add(n), add(-n)]) for n in (1, 2)))
        with pytest.raises(sqlite3.IntegrityError):
            await writer.commit([add(3), add(1)])
        await writer.commit([("PRAGMA max_page_count = 1", ())])
        with pytest.raises(StorageError, match="Free some space"):
            await writer.commit([add(4), add("x" * 100_000)])
        assert items(path) == [1, -1, 2, -2]
        assert lacks(path) is None


async def test_the_last_connection_to_close_leaves_one_whole_file(path):
    with closing(FORMAT.connect(path)) as reader:
        async with open_writer(path) as writer:
            assert lacks(path) is None
            await writer.commit([add(1)])
            assert reader.execute("SELECT n FROM items").fetchall() == [(1,)]
    assert list(path.parent.iterdir()) == [path]
    assert lacks(path) is None


@pytest.mark.parametrize("native", [False, True])
async def test_a_cancelled_commit_ends_first_and_no_thread_is_left(path, native):
    before, scope, started = set(threading.enumerate()), anyio.CancelScope(), anyio.Event()

    async def write():
        with scope:
            async with open_writer(path) as writer:
                started.set()
                await writer.commit([(SLOW, ()), add(1)])
                await anyio.sleep_forever()

    task = asyncio.create_task(write())
    await started.wait()
    threads = set(threading.enumerate()) - before
    (task if native else scope).cancel()
    await asyncio.wait([task])
    assert task.cancelled() == native
    assert list(path.parent.iterdir()) == [path]
    assert items(path) == [1]
    (thread,) = threads
    thread.join(5)
    assert thread.daemon and not thread.is_alive()


@only_in_ci
async def test_a_copy_made_without_the_log_soon_has_every_commit_and_says_that_it_may_not(path):
    async with open_writer(path) as writer:
        await writer.commit([add(1)])
        await writer._checkpoints
        copy = copy_alone(path)
    for _ in range(2):  # reading it does not clear the warning
        assert items(copy) == [1]
        assert "-wal file" in lacks(copy)


@only_in_ci
async def test_a_copy_that_a_checkpoint_tore_names_the_missing_log(path):
    async with open_writer(path) as writer:
        await writer.commit([add(n) for n in range(3000)])
        await writer._checkpoints
        copy = copy_alone(path)
    copy.write_bytes(copy.read_bytes()[:-4096])
    with pytest.raises(InputError, match="together with its -wal file"):
        items(copy)


@pytest.fixture
async def killed(path):
    """A file and its log, as a kill leaves them."""
    target = path.with_name("killed.db")
    async with open_writer(path) as writer:
        await writer.commit([add(1)])
        shutil.copy(f"{path}-wal", f"{target}-wal")
        shutil.copy(path, target)
    return target


async def test_a_killed_file_beside_its_log_lacks_nothing(killed):
    for _ in range(2):
        assert lacks(killed) is None
        assert items(killed) == [1]


async def test_a_new_file_takes_nothing_from_a_deleted_one(killed):
    assert not FORMAT.create(killed, {})
    assert killed.with_name("killed.db-wal").exists()
    killed.unlink()
    assert FORMAT.create(killed, {})
    assert items(killed) == []


def test_a_second_writer_in_the_same_process_is_refused(path):
    with sole_writer(path):
        for _ in range(2):
            with pytest.raises(InputError, match="is writing"), sole_writer(path):
                pass
    with sole_writer(path):
        pass
