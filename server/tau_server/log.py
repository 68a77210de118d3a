"""A session's log is the one record. State, verdict, transcript and exports are all functions of it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, TypeAdapter

from tau_domains.database import Changes, Database
from tau_domains.domain import Status
from tau_domains.task import Action, Side

Ending = Literal[
    "customer_left",
    "handoff",
    "agent_left",
    "step_limit",
    "error_limit",
    "time_limit",
    "agent_error",  # an empty or malformed reply, a crash, or its own context overflow
    "wrong_write",  # aborted, but after a write that had already failed it
    "aborted",  # by something that the agent did not cause
]
Injected = Literal["before", "after"]
ENDINGS = get_args(Ending)
NORMAL_ENDINGS: tuple[Ending, ...] = ("customer_left", "handoff", "agent_left")
CALLS = ("call", "customer_call")


class Event(BaseModel):
    """Stored without the fields that have their default, so a default can never change."""

    kind: Literal["client", "greeting", "customer", "agent", "turn", "call", "customer_turn", "customer_call", "end"]
    """`turn` opens a batch of calls that the agent made at once. `client` says who connected as the agent.

    `customer_turn` and `customer_call` are the same for the customer's tools.
    """
    time: float = 0.0
    """Seconds since the session opened."""
    text: str = ""
    """A message, the text beside a turn's calls, a call's result, or the detail of an ending."""
    last: bool = False
    """The speaker leaves with this message."""
    calls: int = 0
    name: str = ""
    arguments: dict[str, Any] | None = None
    decoded: bool = False
    """An outside client sent some of the arguments as JSON text. `arguments` holds what that decoded to."""
    ignored: tuple[str, ...] = ()
    """The names of arguments from an outside client that were left out, because the tool has no use for them."""
    status: Status = "ok"
    injected: Injected | None = None
    """`--flaky` failed this call before or after it took effect. `text` is the error, and `status` the truth."""
    client: dict[str, str] | None = None
    ending: Ending | None = None
    evidence: str = ""
    """What decided whose fault an ending was, such as `status 429`."""
    changes: Changes | None = None
    """The records that a call changed, where running it again would not give the same. None marks a deleted one."""

    @property
    def side(self) -> Side:
        """Who made a call."""
        return "customer" if self.kind in ("customer_call", "customer_turn") else "agent"

    @property
    def action(self) -> Action:
        return Action(name=self.name, arguments=self.arguments or {}, side=self.side)


LOG = TypeAdapter(list[Event])


def to_json(log: Sequence[Event]) -> list[dict[str, Any]]:
    return [event.model_dump(exclude_defaults=True) for event in log]


def is_recorded(log: Iterable[Event]) -> bool:
    """Tell whether a log's calls hold their changes, so that none is to be run again."""
    return any(event.changes is not None for event in log)


def with_changes(db: Database, log: Iterable[Event]) -> Database:
    """Lay the changes that a log holds over a view, and return that view."""
    for event in log:
        db.apply(event.changes or {})
    return db


def calls_run(log: Iterable[Event]) -> list[Action]:
    """Return both sides' calls that reached a tool. Running them again on the same records gives the same state."""
    return [event.action for event in log if event.kind in CALLS and event.status in ("ok", "refused")]
