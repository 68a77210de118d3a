"""What a model is asked to write, and which of its answers are kept."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from tau_domains.database import Tables
from tau_domains.documents.table import DOCUMENTS
from tau_domains.domain import Domain
from tau_domains.errors import suggestion, unknown
from tau_domains.folder.data_file import MARK, RecordType
from tau_domains.folder.task_file import json_schema, stored
from tau_domains.folder.task_reader import TaskReader
from tau_domains.folder.yaml_reader import FieldError, within
from tau_domains.generation.chance import Chance
from tau_domains.task import Task
from tau_harness.authoring.check.findings import RULES
from tau_harness.authoring.check.links import Links
from tau_harness.authoring.check.task_rules import TaskRules

MAX_SAMPLE = 24_000  # characters of data in one request
_NOT_A_MODELS = ("assertions", "graded", "ignore", "judged")  # with these it could write a task that grades nothing
_HARMLESS = ("refused_read",)


class Rejected(Exception):
    """The message is the reason, for the person and for the model's next try."""


class Brief(Protocol):
    noun: str
    """What is written, in the singular. Its plural is the key of the list in a reply."""

    def system(self) -> str: ...
    def request(self, chance: Chance) -> str: ...
    def keep(self, entry: Any) -> None:
        """Raises `Rejected` or `FieldError`."""

    def content(self) -> Any:
        """All that was kept, as the file is to hold it."""


class TaskBrief:
    noun = "task"

    def __init__(self, domain: Domain, existing: Sequence[Task], model: str, note: str) -> None:
        self._domain, self._existing, self._model, self._note = domain, existing, model, note
        self._reader, self._rules = TaskReader(domain), TaskRules(domain)
        self._kept: list[Task] = []
        for task in existing:
            self._rules.remember(task.model_copy(update={"id": f"{task.id} of the domain"}))

    def system(self) -> str:
        domain = self._domain
        tools = [
            {"name": name, "writes": tool.writes, "description": tool.description, "arguments": tool.schema}
            for name, tool in domain.offered.items()
        ]
        return f"""You write test tasks for a customer-service agent. A task says what one customer wants, and which \
tool calls a perfect agent makes. The agent is graded on the database that it leaves and on what it tells the customer.

- Give each task a script. Its identity facts must let the agent find the customer, whose id is its customer.
- Under the policy, exactly one outcome must be right. The script must settle every choice, and give every value \
that the agent cannot look up, spelled as the action has it.
- List only the writes as actions, with real ids from the data. They must succeed and keep to the policy.
- Doing nothing must fail: a task needs a write, an output or a hand-off. Pair a refusal with something allowed.
- An output is one number or a few exact words that the customer asks for and does not know.
- Vary the requests, and let some customers want what the policy forbids. Leave out {", ".join(_NOT_A_MODELS)}.

Answer with one JSON object and nothing else: {{"tasks": [...]}}. Its JSON Schema:
{as_json(json_schema())}

The policy:
{domain.policy}

The tools:
{as_json(tools)}"""

    def request(self, chance: Chance) -> str:
        parts = []
        if self._domain.tables:  # a server's state may be unreadable
            sample = _sample(self._domain, self._rules.givens.links, self._seeds(), chance)
            parts.append(f"Use these records:\n{as_json(sample)}")
        if self._existing:
            example = stored([chance.pick(self._existing).model_copy(update={"source": None})], "")["tasks"][0]
            parts.append(f"A task that exists, to show the form:\n{as_json(example)}")
        if self._kept:
            goals = [[action.model_dump() for action in task.actions] for task in self._kept[-10:]]
            parts.append(f"Do not repeat these actions:\n{as_json(goals)}")
        return "\n\n".join(parts)

    def _seeds(self) -> str:
        """The table of the customers, as far as that can be told."""
        tables, links = _of_records(self._domain), self._rules.givens.links
        named = (links.customers_table(task.customer) for task in self._existing if task.customer)
        return next(filter(None, named), None) or min(tables, key=lambda name: len(links.shared_tables(name)))

    def keep(self, entry: Any) -> None:
        if not isinstance(entry, dict):
            raise Rejected("It is not an object.")
        entry = {key: value for key, value in entry.items() if key not in _NOT_A_MODELS}
        ours = {"id": f"model-{len(self._kept) + 1}", "source": self.origin()}
        task = self._reader.read(entry | ours)
        if flaws := [flaw for flaw in self._rules.flaws(task) if flaw.rule not in _HARMLESS]:
            raise Rejected(f"{flaws[0].rule}: {flaws[0].detail or RULES[flaws[0].rule][1]}")
        self._rules.remember(task)
        self._kept.append(task)

    def origin(self) -> dict[str, Any]:
        """Return the mark that a kept task carries."""
        return {"model_written": True, "model": self._model}

    def content(self) -> Any:
        return stored(self._kept, self._note)


class RecordBrief:
    noun = "record"

    def __init__(self, domain: Domain, table: str, model: str) -> None:
        domain = replace(domain, tables=_of_records(domain))
        if table not in domain.tables:
            raise unknown("table", table, domain.tables)
        self._domain, self._table, self._model = domain, table, model
        self._types = {name: RecordType(domain.records.get(name), old.values()) for name, old in domain.tables.items()}
        self._links = Links(domain.tables)
        self._kept: Tables = {}

    def system(self) -> str:
        return f"""You write realistic, varied and wholly invented records for a customer-service test database.

Answer with one JSON object and nothing else: {{"records": [ENTRY, ...]}}. An ENTRY has the form \
{{"TABLE": {{"ID": RECORD}}}}. It holds one new record of the table {self._table}, and any new records of other tables \
that belong with it.

- Ids must be new, in the style of those that exist.
- A record may refer only to records that exist or that are in the same entry.
- Records that exist cannot be changed. Where two records name each other, write both as new records.

The JSON Schema of each table's records:
{as_json({name: record_type.schema for name, record_type in self._types.items()})}

The policy that the agent works under:
{self._domain.policy}"""

    def request(self, chance: Chance) -> str:
        taken = {name: list(records)[-40:] for name, records in self._domain.tables.items()}
        sample = _sample(self._domain, self._links, self._table, chance)
        return f"Some records that exist:\n{as_json(sample)}\n\nSome ids that are taken:\n{as_json(taken)}"

    def keep(self, entry: Any) -> None:
        tables = self._domain.tables
        if not isinstance(entry, dict) or not all(isinstance(records, dict) for records in entry.values()):
            raise Rejected('It does not have the form {"TABLE": {"ID": RECORD}}.')
        added: Tables = {}
        for name, records in entry.items():
            if name not in tables:
                raise FieldError(f"is not a table. {suggestion(name, tables)}", name)
            for key, record in records.items():
                with within(name, key):
                    if key in tables[name] or not key.strip():
                        raise FieldError("has an id that is taken or blank.")
                    added.setdefault(name, {})[key] = self._types[name].fit(record)
        if len(added.get(self._table, ())) != 1:
            raise Rejected(f"It must hold exactly one record of {self._table}.")
        if fault := self._links.fault(added):
            raise Rejected(fault)
        self._links.add(added)
        self._domain = replace(
            self._domain, tables={name: {**old, **added.get(name, {})} for name, old in tables.items()}
        )
        for name, records in added.items():
            self._kept.setdefault(name, {}).update(records)

    def content(self) -> Any:
        return {MARK: {"model_written": True, "model": self._model}, **self._kept}


def _of_records(domain: Domain) -> Tables:
    return {name: records for name, records in domain.tables.items() if name != DOCUMENTS}


def _sample(domain: Domain, links: Links, table: str, chance: Chance) -> Tables:
    """A few records of `table` with all that is theirs, then what those refer to, then a little of every table."""
    db = domain.open()
    places = []
    for key in chance.shuffled(list(domain.tables[table]))[:3]:
        around = links.around(db, key)
        places += [(name, near) for name, records in around.items() for near in records][:20]
        places += links.named_by(db, around)
    few = [(name, key) for name, records in domain.tables.items() for key in chance.shuffled(list(records))[:3]]
    sample: Tables = {}
    size = 0
    for name, key in dict.fromkeys([*places, *few]):
        size += len(as_json(db[name][key]))
        if size < MAX_SAMPLE or name not in sample:
            sample.setdefault(name, {})[key] = db[name][key]
    return sample


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
