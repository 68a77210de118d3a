"""A domain: a database, the tools over it and a policy."""

import hashlib
import inspect
import json
from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeVar, get_args

from tau_domains.arguments import with_integers
from tau_domains.database import Changes, Database, Tables, freeze, thaw
from tau_domains.errors import InputError, Refusal
from tau_domains.new_ids import with_new_ids
from tau_domains.suites.edition import PLAIN, Edition
from tau_domains.task import Action, Note, Side, StateCheck, Task
from tau_domains.threads import wait_for
from tau_domains.tools import Schema, Tool

if TYPE_CHECKING:
    from tau_domains.documents.search import Search

Status = Literal["ok", "refused", "invalid", "crashed"]
"""`refused` is the backend's normal no, `invalid` a call that could not be run, and `crashed` a bug in the tool."""

Mode = Literal["default", "solo", "plan"]
"""In `solo` the agent has a ticket, the customer's tools and `done`. In `plan` it is told the reference actions."""
T = TypeVar("T")
Hook = Callable[["Domain", Task, Sequence[Action]], Iterable[T]]
"""A function of an episode's calls: those of both sides that reached a tool, in order, reads and refusals too."""


class Result(NamedTuple):
    text: str
    status: Status = "ok"


class Step(NamedTuple):
    """One call, as it was made, and what came of it."""

    action: Action
    result: Result
    changes: Changes


@dataclass(frozen=True)
class _Described(Tool):
    """A tool whose description comes from a suite, and not from its docstring."""

    description: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Domain:
    """Declare `name` and `tools`, and whichever of the fields down to `explain` apply. Loading fills in the rest."""

    name: str
    tools: Sequence[Tool]
    records: Mapping[str, Any] = field(default_factory=dict)
    """The type of each table's records, a `TypedDict` or a pydantic model. Data is checked against it."""
    unordered: Sequence[str] = ()
    """Lists whose order means nothing, as `table.field`. Grading compares them as sets."""
    ignore: Sequence[str] = ()
    """Fields that are not graded, such as a timestamp, as `table.field`."""
    generated: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Tables whose new records may have any id, each with the fields that hold such an id."""
    loose: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Fields of free text, each with the words that new text in it must hold if the goal's does."""
    rules: Callable[[Database, Action], str | None] | None = None
    """The policy as code: why it forbids this write in this state, or None."""
    owner: Callable[[Database, Action], str | None] | None = None
    """The id of the customer whose records this call touches, or None."""
    identified_by: Sequence[str] = ()
    """The tools that identify a customer by returning their id. With none, it is enough that they state it."""
    needs_no_consent: Sequence[str] = ()
    """The writes that the policy lets the agent make without asking the customer."""
    sync: Callable[[Database], Awaitable[None] | None] | None = None
    """Runs as part of every write that succeeds, to bring records that depend on others up to date."""
    objections: Hook[Note | str] | None = None
    """Reasons to fail an episode whose checks are met. Name a call only where nothing can take it back."""
    excused: Hook[StateCheck] | None = None
    """The task's state checks that need not be met, because the episode took another right way."""
    unreachable: Hook[StateCheck] | None = None
    """The task's state checks that no further call can meet. An attempt that is cut short then is not played again."""
    explain: Hook[Note | str] | None = None
    """Why an episode failed, the main cause first. It never changes the score."""

    policy: str = ""
    tables: Tables = field(default_factory=dict, repr=False)
    search: "Search | None" = None
    """The search over its documents, if it has any."""
    unlisted: Sequence[Tool] = ()
    """Tools that no list shows, but that run when called by name. They check their own arguments."""
    ungraded: Sequence[str] = ()
    """Tables that tools write, but that are no part of the state that is compared with a goal."""
    fill_policy: Callable[[str, Database], str] | None = None
    """Completes a policy that depends on the task, from the task's initial state. See `policy_for`."""
    objections_decide: bool = False
    """For the stricter verdict, its `objections` take the place of comparing states and required calls."""
    unwrap: Callable[[Action], Action] = lambda call: call
    """Gives the call that a call stands for, where one tool runs others. Causes and findings name that one."""
    refusal_prefixes: tuple[str, ...] = ()
    """How the refusals start that its tools return as ordinary results."""
    edition: Edition = PLAIN
    mode: Mode = "default"
    quick: bool = False
    """Its tools never block, so a server runs them inline, with no thread and no deadline. Never so in a folder."""
    specs: Mapping[Side, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict, repr=False)
    """A suite's own `description` and `parameters` for tools, by side and name, in the order in which it lists them.

    They are only shown. Arguments are always checked against the tool's own schema.
    """

    replayable: ClassVar[bool] = True
    """Whether `call` runs a tool on any view. It does not for a user's own server."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tables", freeze(self.tables))

    def with_texts(self, texts: Mapping[str, str]) -> "Domain":
        """Return the domain with the specifications in a source's texts: `agent_tools` and `customer_tools`."""
        listed = {side: json.loads(texts[key]) for side in get_args(Side) if (key := f"{side}_tools") in texts}
        specs = {side: {spec["name"]: spec for spec in each} for side, each in listed.items()}
        return replace(self, specs=specs) if specs else self

    @cached_property
    def offered(self) -> dict[str, Tool]:
        """The agent's tools, by name."""
        return self.sides["agent"]

    @cached_property
    def sides(self) -> dict[Side, dict[str, Tool]]:
        """The tools of this edition, by side and name."""
        return {side: self._tools_of(side) for side in get_args(Side)}

    def _tools_of(self, side: Side) -> dict[str, Tool]:
        own = {t.name: t for t in self.tools if t.side == side and t.name not in self.edition.without_tools}
        described: dict[str, Tool] = {}
        for name, spec in self.specs.get(side, {}).items():
            if tool := own.pop(name, None):
                parts = {part.name: getattr(tool, part.name) for part in fields(Tool)}
                described[name] = _Described(**parts, description=spec["description"])
        return described | own

    @cached_property
    def schemas(self) -> dict[str, Schema]:
        """The arguments of the agent's tools, as it is shown them."""
        return self.schemas_of("agent")

    def schemas_of(self, side: Side) -> dict[str, Schema]:
        """Return the arguments of one side's tools, as that side is shown them."""
        specs = self.specs.get(side, {})
        return {
            name: specs[name]["parameters"] if name in specs else _shown(tool.schema, self.edition.shown_schemas)
            for name, tool in self.sides[side].items()
        }

    @cached_property
    def data_digest(self) -> str:
        # In solo mode the customer's tools are the agent's, so the same log would lead to another state.
        return digest([self.name, self.edition.name, self.tables, *([self.mode] if self.mode == "solo" else [])])

    @cached_property
    def digest(self) -> str:
        """Identifies all that an agent is tested on: the data, the policy and the tools as it sees them."""
        parts = [self.data_digest, self.policy, self.schemas, [tool.description for tool in self.offered.values()]]
        if customers := self.sides["customer"]:
            parts += [self.schemas_of("customer"), [tool.description for tool in customers.values()]]
        return digest(parts)

    @cached_property
    def _converts_numbers(self) -> bool:
        """Whether 2.0 reaches an `int` parameter as 2. Upstream grades 250 and 250.0 apart, so no suite converts."""
        return self.edition == PLAIN

    def writes(self, name: str, side: Side = "agent") -> bool:
        tool = self._find(name, side)
        return tool is not None and tool.writes

    def worked(self, text: str, status: Status) -> bool:
        """Tell from a call's result whether it did what was asked."""
        return status == "ok" and not text.startswith(self.refusal_prefixes)

    def _find(self, name: str, side: Side) -> Tool | None:
        return self.sides[side].get(name) or next((t for t in self.unlisted if (t.name, t.side) == (name, side)), None)

    def policy_for(self, setup: Tables | None) -> str:
        """Return the policy of a session that starts with these records laid over the database."""
        return self.fill_policy(self.policy, self.open(setup)) if self.fill_policy else self.policy

    def customer_tools(self, task: Task) -> tuple[str, ...]:
        """Return the names of the tools that a task's customer has."""
        given = task.customer_tools
        return tuple(name for name in self.sides["customer"] if given is None or name in given)

    def setup_of(self, task: Task) -> Tables:
        """Return the records to lay over the database for a task: its `setup`, as its set-up calls leave it."""
        if not task.setup_actions:
            return task.setup
        db = self.open(task.setup)
        for action in task.setup_actions:
            if (result := self.call(db, action.name, action.arguments, action.side)).status != "ok":
                raise InputError(f"Task {task.id}: the set-up call {action.name} fails. {result.text}")
        setup: Tables = thaw(db.changes())
        return setup

    def open(self, setup: Tables | None = None) -> Database:
        """Return a private view of the database, with the records of `setup` laid over it."""
        return Database(self.tables, setup, self.edition, self.ungraded)

    def after(self, actions: Iterable[Action], setup: Tables | None = None) -> Database:
        """Return the database once these actions have run. As upstream, those that fail are skipped."""
        db = self.open(setup)
        for action in actions:
            if self.writes(action.name, action.side):
                self.call(db, action.name, action.arguments, action.side)
        return db

    def goal(self, task: Task, actions: Sequence[Action], setup: Tables) -> Database:
        """Return the state that one of a task's lists of reference calls leaves."""
        db = self.open(setup)
        for action in actions:
            if self.writes(action.name, action.side):
                self.call(db, action.name, with_new_ids(action, db).arguments, action.side)
        return db

    def reference(self, task: Task, actions: Sequence[Action], *, again: bool = False) -> list[Step]:
        """Return what comes of each of a task's reference calls. `again` passes over an outcome that was kept."""
        db, steps = self.open(self.setup_of(task)), []
        for action in actions:
            before, made = db.copy(), with_new_ids(action, db)
            steps.append(Step(made, self.call(db, made.name, made.arguments, made.side), db.since(before)))
        return steps

    def call(
        self, db: Database, name: str, arguments: Mapping[str, Any], side: Side = "agent", timeout: float | None = None
    ) -> Result:
        """Run a tool to its end, an async one too, which is cancelled after `timeout` seconds.

        Any thread may call this, each on a view of its own.
        """
        tool = self._find(name, side)
        if tool is None:
            return Result(self.edition.unknown_tool.format(name=name), "invalid")
        if name in self.sides[side] and (problem := tool.problem(arguments)):
            return Result(f"Error: {problem}", "invalid")
        given = thaw(dict(arguments))  # a copy, or the tool could change the task or the log
        if self._converts_numbers:
            given = with_integers(given, tool.schema)
        if tool.writes:
            db.begin()
        try:
            value = tool.function(db if tool.writes else db.read_only(), **given)
            if not isinstance(value, str | dict | list) and inspect.isawaitable(value):
                value = wait_for(value, timeout)
            text = value if isinstance(value, str) else json.dumps(value)
            if tool.writes:
                if self.sync and inspect.isawaitable(syncing := self.sync(db)):
                    wait_for(syncing, timeout)
                db.commit()
            return Result(text)
        except Refusal as refusal:
            return Result(self.edition.word(name, refusal), "refused")
        except (Exception, SystemExit, CancelledError) as error:
            return Result(f"Error: {name} failed with {type(error).__name__}: {error}", "crashed")
        finally:
            if tool.writes:
                db.rollback()


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _shown(schema: Schema, keywords: Mapping[str, Mapping[str, Any]]) -> Schema:
    if "items" in schema:
        return {**schema, "items": _shown(schema["items"], keywords)}
    if "properties" in schema:
        shown = {name: {**_shown(s, keywords), **keywords.get(name, {})} for name, s in schema["properties"].items()}
        return {**schema, "properties": shown}
    return schema
