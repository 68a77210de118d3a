"""Run a session's calls on a user's own MCP server, which starts with the first of them."""

import asyncio
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from tau_domains.database import Database
from tau_domains.domain import Result, Step
from tau_domains.errors import InputError
from tau_domains.external.domain import ServerDomain
from tau_domains.external.instance import Instance
from tau_domains.external.processes import ServerFault
from tau_domains.new_ids import with_new_ids
from tau_domains.task import Action, Side
from tau_domains.threads import in_thread, start_thread
from tau_server.backend import Backend
from tau_server.log import CALLS, Event
from tau_server.rules import SessionOptions

_LOST = Result("Error: The server's copy of the data no longer matches this session. Start another.", "crashed")


class ServerBackend(Backend):
    """`db` mirrors the server's state, as read back after each call."""

    _domain: ServerDomain

    def __init__(self, domain: ServerDomain, options: SessionOptions, log: Sequence[Event] = ()) -> None:
        super().__init__(domain, options, log)
        self._setup_actions = options.setup_actions
        self._instance, self._is_up = Instance(domain.server, domain.tables), False
        # A session that is taken up from a journal has lost its copy, and no call may be run twice.
        self._broken = _LOST if any(event.kind in CALLS for event in log) else None
        self._finalizer = weakref.finalize(self, start_thread, self._instance.close)  # for a rollout that is dropped
        self._finalizer.atexit = False

    async def close(self) -> None:
        self._finalizer.detach()
        await in_thread(self._instance.close)

    async def _run(self, name: str, arguments: Mapping[str, Any], side: Side) -> tuple[Result, Database]:
        self.changes = None
        if self._broken or self._next is not self.db:  # the last call ran, but could not be logged
            self._broken = self._broken or _LOST
            return self._broken, self.db
        action = Action(name=name, arguments=dict(arguments), side=side)
        step = await self._unless_abandoned(asyncio.create_task(in_thread(self._step, action)), None)
        if not step or step.result.status == "crashed":
            self._broken = step.result if step else _LOST
            return self._broken, self.db
        db, self.changes = self.db.copy(), step.changes
        db.apply(step.changes)
        return step.result, db

    def _step(self, action: Action) -> Step:
        try:
            if not self._is_up:
                self._start()
            return self._domain.step(self._instance, action, self._timeout)
        except (InputError, OSError) as error:
            self._instance.close()
            return Step(action, Result(f"Error: {error}", "crashed"), {})

    def _start(self) -> None:
        self._instance.start()
        db = self._domain.open()
        for action in self._setup_actions:
            step = self._domain.step(self._instance, with_new_ids(action, db), self._timeout)
            if step.result.status != "ok":
                raise ServerFault(f"The set-up call {action.name} fails. {step.result.text}")
            db.apply(step.changes)
        if _ids(db) != _ids(self.db):
            raise ServerFault("The set-up calls make other ids each time. Put those records into the data instead.")
        self._is_up = True


def _ids(db: Database) -> dict[str, list[str]]:
    return {table: list(records) for table, records in db.changes().items()}
