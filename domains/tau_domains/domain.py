"""A domain: a database, the tools over it and a policy."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tau_domains.database import Database, Tables, freeze, thaw
from tau_domains.errors import Refusal
from tau_domains.suites.edition import PLAIN, Edition
from tau_domains.task import Action
from tau_domains.tools import Schema, Tool

Status = Literal["ok", "refused", "invalid", "crashed"]
"""`refused` is the backend's normal no, `invalid` a call that could not be run, and `crashed` a bug in the tool."""


class Result(NamedTuple):
    text: str
    status: Status = "ok"


@dataclass(frozen=True, kw_only=True, eq=False)
class Domain:
    """Declare `name` and `tools`, and whichever of the next five fields apply. Loading fills in the rest."""

    name: str
    tools: Sequence[Tool]
    records: Mapping[str, Any] = field(default_factory=dict)
    """The type of each table's records, a `TypedDict` or a pydantic model. Data is checked against it."""
    unordered: Sequence[str] = ()
    """Lists whose order means nothing, as `table.field`. Grading compares them as sets."""
    rules: Callable[[Database, Action], str | None] | None = None
    """The policy as code: why it forbids this write in this state, or None."""
    owner: Callable[[Database, Action], str | None] | None = None
    """The id of the customer whose records this call touches, or None."""
    identified_by: Sequence[str] = ()
    """The tools that identify a customer by returning their id. With none, it is enough that they state it."""

    policy: str = ""
    tables: Tables = field(default_factory=dict, repr=False)
    edition: Edition = PLAIN

    def __post_init__(self) -> None:
        object.__setattr__(self, "tables", freeze(self.tables))

    @cached_property
    def offered(self) -> dict[str, Tool]:
        """The tools of this edition, by name."""
        return {tool.name: tool for tool in self.tools if tool.name not in self.edition.without_tools}

    @cached_property
    def schemas(self) -> dict[str, Schema]:
        """Each tool's arguments, as agents are shown them."""
        return {name: _shown(tool.schema, self.edition.shown_schemas) for name, tool in self.offered.items()}

    @cached_property
    def data_digest(self) -> str:
        return digest([self.name, self.edition.name, self.tables])

    @cached_property
    def digest(self) -> str:
        """Identifies all that an agent is tested on: the data, the policy and the tools as it sees them."""
        descriptions = [tool.description for tool in self.offered.values()]
        return digest([self.data_digest, self.policy, self.schemas, descriptions])

    def writes(self, name: str) -> bool:
        return name in self.offered and self.offered[name].writes

    def open(self, setup: Tables | None = None) -> Database:
        """A private view of the database, with the records of `setup` laid over it."""
        return Database(self.tables, setup, self.edition)

    def after(self, actions: Iterable[Action], setup: Tables | None = None) -> Database:
        """The database once these actions have run. As upstream, those that fail are skipped."""
        db = self.open(setup)
        for action in actions:
            if self.writes(action.name):
                self.call(db, action.name, action.arguments)
        return db

    def call(self, db: Database, name: str, arguments: Mapping[str, Any]) -> Result:
        tool = self.offered.get(name)
        if tool is None:
            return Result(self.edition.unknown_tool.format(name=name), "invalid")
        if problem := tool.problem(arguments):
            return Result(f"Error: {problem}", "invalid")
        if tool.writes:
            db.begin()
        try:
            value = tool.function(db, **thaw(dict(arguments)))  # a copy, or it could change the task or the log
            text = value if isinstance(value, str) else json.dumps(value)
            db.commit()
            return Result(text)
        except Refusal as refusal:
            return Result(self.edition.word(name, refusal), "refused")
        except Exception as error:
            return Result(f"Error: {name} failed with {type(error).__name__}: {error}", "crashed")
        finally:
            db.rollback()


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _shown(schema: Schema, keywords: Mapping[str, Mapping[str, Any]]) -> Schema:
    if "items" in schema:
        return {**schema, "items": _shown(schema["items"], keywords)}
    if "properties" in schema:
        fields = {name: {**_shown(s, keywords), **keywords.get(name, {})} for name, s in schema["properties"].items()}
        return {**schema, "properties": fields}
    return schema
