"""A domain whose tools are a user's own MCP server.

A call cannot be run again for grading. So each call in a log holds the records that it changed, and each list of
reference calls is run once, on a fresh copy, and kept with the run.
"""

import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import ClassVar

from tau_domains.database import Database, Tables, thaw
from tau_domains.domain import Domain, Result, Step, digest
from tau_domains.errors import InputError
from tau_domains.external.instance import Instance, Server
from tau_domains.external.tools import ServerTool
from tau_domains.new_ids import with_new_ids
from tau_domains.task import Action, Side, Task
from tau_domains.tools import Schema

GOALS = "server_goals"
"""The key of a run's texts under which the outcomes of the reference calls are stored."""
_ERROR_TEXT = re.compile(r"\W*(?:\w+ )?error\b", re.IGNORECASE)
_making_goals = threading.RLock()


@dataclass(frozen=True, kw_only=True, eq=False)
class ServerDomain(Domain):
    replayable: ClassVar[bool] = False
    server: Server
    timeout: float = 60
    """Seconds for each reference call."""
    known: dict[str, list[Step]] = field(default_factory=dict, repr=False)
    """The reference calls that have been run, by their digest."""

    def schemas_of(self, side: Side) -> dict[str, Schema]:
        tools = self.sides[side].items()
        return {name: t.listed["inputSchema"] if isinstance(t, ServerTool) else t.schema for name, t in tools}

    def setup_of(self, task: Task) -> Tables:
        steps = self._once(task.setup_actions)
        if failed := next((step for step in steps if step.result.status != "ok"), None):
            raise InputError(f"Task {task.id}: the set-up call {failed.action.name} fails. {failed.result.text}")
        setup: Tables = thaw(self.state_after(steps).changes())
        return setup

    def reference(self, task: Task, actions: Sequence[Action], *, again: bool = False) -> list[Step]:
        calls = [*task.setup_actions, *actions]
        return (self.run(calls) if again else self._once(calls))[len(task.setup_actions) :]

    def goal(self, task: Task, actions: Sequence[Action], setup: Tables) -> Database:
        return self.state_after(self.reference(task, actions), setup)

    def state_after(self, steps: Sequence[Step], setup: Tables | None = None) -> Database:
        db = self.open(setup)
        for step in steps:
            db.apply(step.changes)
        return db

    def run(self, actions: Sequence[Action]) -> list[Step]:
        """Make calls on a fresh copy. Where the state cannot be read they would show nothing, so none is made."""
        if not (actions and self.server.config.readable):
            return [Step(action, Result(""), {}) for action in actions]
        with closing(Instance(self.server, self.tables)) as instance:
            instance.start()
            db, steps = self.open(), []
            for action in actions:
                step = self.step(instance, with_new_ids(action, db), self.timeout)
                # Some servers do not mark an error as one. The goal would lack the write, and doing nothing would pass.
                if step.result.status == "ok" and not step.changes and _ERROR_TEXT.match(step.result.text):
                    step = step._replace(result=Result(step.result.text, "refused"))
                steps.append(step)
                db.apply(step.changes)
            return steps

    def step(self, instance: Instance, action: Action, seconds: float) -> Step:
        """Make one call. The server judges its arguments."""
        if isinstance(self.sides[action.side].get(action.name), ServerTool):
            return Step(action, *instance.call(action.name, action.arguments, seconds))
        return Step(action, self.call(self.open(), action.name, action.arguments, action.side), {})

    def goal_texts(self) -> dict[str, str]:
        """Return the outcomes of the reference calls so far, for a run to store."""
        known = {key: [[s.action.model_dump(), *s.result, s.changes] for s in each] for key, each in self.known.items()}
        return {GOALS: json.dumps({"checksum": self.server.checksum, "calls": known})}

    def with_texts(self, texts: Mapping[str, str]) -> "ServerDomain":
        """Return the domain with the outcomes that a run stored, so that it need not start the server to grade."""
        if GOALS not in texts:
            return self
        stored = json.loads(texts[GOALS])
        known = {
            key: [Step(Action(**action), Result(text, status), changes) for action, text, status, changes in steps]
            for key, steps in stored["calls"].items()
        }
        return replace(self, known=known, server=replace(self.server, checksum=stored["checksum"]))

    def _once(self, actions: Sequence[Action]) -> list[Step]:
        key = digest([action.model_dump() for action in actions])
        with _making_goals:
            if key not in self.known:
                self.known[key] = self.run(actions)
        return self.known[key]
