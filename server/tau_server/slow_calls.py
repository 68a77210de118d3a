"""Answer a slow call before a client such as Claude Desktop gives up on it, and let a repeat collect its result."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from tau_domains.domain import Result
from tau_server import prompts
from tau_server.session import Session

MAX_SECONDS = 45.0  # Desktop is reported to end a call after 60 s, and the bridge ends it after 50


class _Overdue(NamedTuple):
    name: str
    arguments: dict[str, Any]
    task: asyncio.Task[Result]


_overdue: WeakKeyDictionary[Session, list[_Overdue]] = WeakKeyDictionary()


async def answer_in_time(
    session: Session, name: str, arguments: dict[str, Any], work: Callable[[], Coroutine[Any, Any, Result]]
) -> Result:
    """Return the result of `work`, or say that it is still running. Then the same call waits for the same work."""
    if session.domain.quick:
        return await work()
    overdue = _overdue.setdefault(session, [])
    if not (call := next((old for old in overdue if (old.name, old.arguments) == (name, arguments)), None)):
        if session.domain.writes(name):  # the result of a read that nobody collected is now out of date
            overdue[:] = [old for old in overdue if session.domain.writes(old.name)]
        call = _Overdue(name, arguments, asyncio.create_task(work()))
    await asyncio.wait([call.task], timeout=MAX_SECONDS)
    overdue[:] = [old for old in overdue if old is not call]
    if call.task.done():
        return call.task.result()
    overdue.append(call)
    return Result(prompts.STILL_RUNNING)
