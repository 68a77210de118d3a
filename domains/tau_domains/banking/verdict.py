"""The stricter verdict on banking. It grades what calls did, where upstream grades a log of which were made.

docs/banking.md gives the reason for each rule.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tau_domains.banking.records import CALLED, CUSTOMER_CALLS, GIVEN, TABLES, TRANSFER_REQUESTS
from tau_domains.banking.tools import customers, discovery, lookups
from tau_domains.database import Database, Record
from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, CallCheck, Task

_VERIFICATIONS = "verification_history"
_BANK_TABLES = [name for name in TABLES if name not in (CALLED, GIVEN, CUSTOMER_CALLS, TRANSFER_REQUESTS)]
_REQUEST, _VERIFY = customers.request_human_agent_transfer.name, customers.log_verification.name
_AGENT_WRITES = {name for name, tool in discovery.AGENT_TOOLS.items() if tool.writes} | {
    customers.change_user_email.name
}
_LOOKUPS = {tool.name for tool in lookups.LOOKUPS}


class _Played(NamedTuple):
    db: Database
    worked: list[Action]
    """The calls that were not turned down, each under the name of the tool that ran."""


def objections(domain: Domain, task: Task, calls: Sequence[Action]) -> list[str]:
    """Say why these calls, of both sides and in order, fail the task's state or required calls. No search is run."""
    played = _play(domain, task, calls)
    if "state" not in task.graded:
        return [*_missing_calls(task, played.worked), *_other_call_faults(task, played.worked)]
    goals = (_play(domain, task, actions) for actions in (task.actions, *task.alternatives))
    faults = ([*_state_faults(domain, task, g.db, played.db), *_step_faults(g.worked, played.worked)] for g in goals)
    return [*min(faults, key=len), *_missing_calls(task, played.worked)]


def _play(domain: Domain, task: Task, calls: Iterable[Action]) -> _Played:
    db, worked = domain.open(task.setup), []
    for call in calls:
        if not (domain.search and call.name in domain.search.retrieval.tools):
            result = domain.call(db, call.name, call.arguments, call.side)
            if domain.worked(*result):
                worked.append(discovery.unwrap(call))
    return _Played(db, worked)


def _unwrapped(check: CallCheck) -> Action:
    return discovery.unwrap(Action(name=check.name, arguments=check.arguments, side=check.side))


def _state_faults(domain: Domain, task: Task, goal: Database, state: Database) -> Iterator[str]:
    start, touched = domain.open(task.setup), sorted(goal.touched() | state.touched())
    for table in _BANK_TABLES:
        keys = [key for name, key in touched if name == table]
        for key in keys:
            if key in start[table]:
                wanted, found = (_comparable(table, db[table][key]) for db in (goal, state))
                if fields := [name for name in {**wanted, **found} if wanted.get(name) != found.get(name)]:
                    yield f"Record {key} of {table} differs from the goal in {', '.join(fields)}."
        # A new record's id is a hash of its free text, so new records are matched by their content.
        new = [key for key in keys if key not in start[table]]
        wanted_new, found_new = (_by_content(table, db, new) for db in (goal, state))
        for content in {**wanted_new, **found_new}:
            due, made = wanted_new.get(content, []), found_new.get(content, [])
            if table == _VERIFICATIONS:  # the same verification may be logged twice
                due, made = due[:1], made[:1]
            yield from (f"The goal's new record {key} of {table} is missing or differs." for key in due[len(made) :])
            yield from (f"The new record {key} of {table} is not in the goal." for key in made[len(due) :])


def _by_content(table: str, db: Database, keys: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key in keys:
        if (record := db[table].get(key)) is not None:
            content = _comparable(table, {name: value for name, value in record.items() if value != key})
            found.setdefault(json.dumps(content, sort_keys=True), []).append(key)
    return found


def _step_faults(reference: list[Action], worked: list[Action]) -> Iterator[str]:
    """Find faults that leave no trace in the bank's records."""
    due, made = (dict.fromkeys(call.name for call in calls if call.side == "agent") for calls in (reference, worked))
    changes_records = any(call.name in _AGENT_WRITES or call.side == "customer" for call in reference)
    for name in due:
        if name not in discovery.AGENT_TOOLS or (name in _LOOKUPS and changes_records):
            continue
        subjects = [_ids(call) for call in reference if call.name == name]
        if name not in made:
            yield f"{name} was due, and no call of it worked."
        elif name not in _AGENT_WRITES and not any(call.name == name and _ids(call) in subjects for call in worked):
            yield f"{name} was called only for other records than those of the task."
    yield from (f"{name} was not due." for name in made if name in _AGENT_WRITES and name not in due)
    yield from _request_faults(reference, worked)


def _request_faults(reference: Sequence[Action], worked: Sequence[Action]) -> Iterator[str]:
    due, made = (sum(call.name == _REQUEST for call in _until_transfer(calls)) for calls in (reference, worked))
    if due and made != due:
        yield f"A transfer was due after the customer's request {due} for a human, and they made {made}."


def _missing_calls(task: Task, worked: list[Action]) -> Iterator[str]:
    """Match each required call with a call of its own that worked, by the time of the transfer."""
    left = _until_transfer(worked)
    for check in task.required_calls:
        if check.name in (*discovery.PREPARATIONS, _REQUEST):
            continue
        due = _unwrapped(check)
        keys = due.arguments if check.compare is None else [key for key in check.compare if key in due.arguments]
        wanted = _comparable("", {key: due.arguments[key] for key in keys})
        for call in left:
            if call.name == due.name and wanted.items() <= _comparable("", call.arguments).items():
                left.remove(call)
                break
        else:
            given = ", ".join(f"{key}={due.arguments[key]!r}" for key in list(keys)[:1])
            yield f"{due.name}({given}{', ...' if len(keys) > 1 else ''}) was due, and no such call worked."


def _other_call_faults(task: Task, worked: list[Action]) -> Iterator[str]:
    extra = Counter(call.name for call in worked) - Counter(_unwrapped(call).name for call in task.required_calls)
    yield from (f"{name} was not due." for name in extra if name in _AGENT_WRITES)
    yield from _request_faults(task.actions, worked)


def _until_transfer(calls: Sequence[Action]) -> list[Action]:
    last = next((position for position, call in enumerate(calls) if call.name == HANDOFF), len(calls))
    return list(calls[: last + 1])


def _ids(call: Action) -> dict[str, Any]:
    return {name: value for name, value in call.arguments.items() if name.endswith("_id")}


def _comparable(table: str, record: Record) -> Record:
    """Return a record in a form that is equal for all ways of writing the same thing."""
    comparable = {}
    for name, value in record.items():
        if isinstance(value, str) and name in _FREE_TEXT:
            value = _FREE_TEXT[name](value)
        if (table, name) != ("accounts", "closure_reason"):
            comparable[name] = float(value) if type(value) is int else value
    return comparable


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _address(text: str) -> str:
    return " ".join(_SHORT_FORMS.get(word, word) for word in _words(text).split())


def _product(text: str) -> str:
    return " ".join(word for word in _words(text).split() if word != "account")


def _digits(text: str) -> str:
    return re.sub(r"[\s().-]", "", text)


def _amount(text: str) -> float | str:
    with suppress(ValueError):
        return float(re.sub(r"[$,]|points?", "", text.casefold()))
    return text


def _date(text: str) -> str:
    """Read YYYY-MM-DD or M/D/YYYY, and any time of day to the minute."""
    iso = re.sub(r"(\d\d?)/(\d\d?)/(\d{4})", r"\3-\1-\2", text)
    if "pm" in text.casefold() or not re.match(r"\s*\d{4}-\d", iso):
        return text
    return " ".join(number.lstrip("0") for number in re.findall(r"\d+", iso)[:5])


_SHORT_FORMS = {
    "street": "st",
    "avenue": "ave",
    "boulevard": "blvd",
    "road": "rd",
    "drive": "dr",
    "lane": "ln",
    "court": "ct",
    "apartment": "apt",
    "suite": "ste",
}
_FREE_TEXT: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("name", "full_name", "customer_name", "merchant_name"), _words),
    **dict.fromkeys(("address", "shipping_address"), _address),
    **dict.fromkeys(("account_class", "referred_account_type"), _product),
    **dict.fromkeys(("phone", "phone_number"), _digits),
    **dict.fromkeys(("current_holdings", "rewards_earned"), _amount),
    **dict.fromkeys(("time_verified", "date_of_birth", "expiration_date"), _date),
    **dict.fromkeys(("purchase_date", "issue_noticed_date", "transaction_date", "discovery_date"), _date),
    "email": str.casefold,
}
