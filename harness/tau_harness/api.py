"""A run from start to finish. The file comes first and everything slow after it, so a kill never loses the run."""

import gc
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tau_domains.errors import InputError
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.config import validate
from tau_harness.results.runfile import Run, edit_run, new_run
from tau_server.console import first_cause, notice
from tau_server.sqlite import StorageError


def evaluate(**settings: Any) -> Summary:
    """Run an evaluation and return its summary. The keywords are the flags of `tau-harness`, with underscores.

    It raises `InputError` for bad settings. An incomplete run is not an error: look at `Summary.complete`.
    """
    if _in_event_loop():  # as in a notebook
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(evaluate, **settings).result()
    with _opened(settings) as run:
        try:
            with _collector_paused() as loaded:
                from tau_harness.run.runner import conduct

                conduct(run, settings, loaded)
        except BaseException as raised:
            cause, command = first_cause(raised), f"tau-harness --resume {shlex.quote(str(run.path))}"
            if isinstance(cause, KeyboardInterrupt):
                notice(f"\nInterrupted. What finished is saved. To go on: {command}")
            elif isinstance(cause, StorageError):
                raise StorageError(f"{cause} What was saved is intact. Then: {command}") from None
            if isinstance(cause, KeyboardInterrupt | InputError):
                raise cause from None
            raise
        return summarise(run)


@contextmanager
def _opened(given: Mapping[str, Any]) -> Iterator[Run]:
    settings = validate.checked(given)
    if not settings.resume:
        name = "remote" if "://" in settings.server else re.sub(r"[^\w.-]", "_", Path(settings.server).name)[:60]
        with new_run(settings, name) as run:
            yield run
        return
    with edit_run(settings.resume) as run:
        if run.get("replay") and given.keys() - {"resume"}:
            raise InputError(f"{run.path} is a replay, which has no settings to change. Replay the recording again.")
        yield run


@contextmanager
def _collector_paused() -> Iterator[Callable[[], None]]:
    """The libraries and the database are millions of objects that last the whole run, and scanning them takes seconds.

    So the garbage collector rests while they load. What this yields starts it again, for newer objects only.
    """
    was_on = gc.isenabled()

    def resume() -> None:
        gc.freeze()
        if was_on:
            gc.enable()

    gc.disable()
    try:
        yield resume
    finally:
        resume()
        gc.unfreeze()


def _in_event_loop() -> bool:
    import asyncio

    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
