"""Read, list and add the bank's records. They have no schema, and most money in them is text."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from tau_domains.database import Database, Record

TODAY = "11/14/2025"

FILE_TABLES = (
    "users",
    "accounts",
    "debit_cards",
    "referrals",
    "credit_card_applications",
    "verification_history",
    "credit_card_transaction_history",
    "cash_back_disputes",
    "bank_account_transaction_history",
    "credit_card_accounts",
    "transaction_disputes",
    "credit_card_orders",
    "debit_card_orders",
    "credit_card_closure_reasons",
    "credit_card_account_flags",
    "credit_limit_increase_requests",
    "payment_history",
)
"""The tables of upstream's `db.json`."""
CALLED, GIVEN, CUSTOMER_CALLS = "agent_discoverable_tools", "user_discoverable_tools", "user_discoverable_tool_calls"
TRANSFER_REQUESTS = "human_transfer_requests"
TABLES = (*FILE_TABLES, "debit_card_disputes", TRANSFER_REQUESTS, "task_config", CALLED, GIVEN, CUSTOMER_CALLS)
"""The 23 tables that upstream grades."""

UNLOCKED = "_unlocked"
"""The tools that the agent has unlocked, by name."""
LOGGED_READS = "_logged_reads"
"""The read tools whose use this task grades, by name."""


def hashed(length: int, seed: str) -> str:
    """Return the first hex digits of a text's SHA-256, of which upstream makes its ids."""
    return hashlib.sha256(seed.encode()).hexdigest()[:length]


def hashed_digits(count: int, length: int, seed: str) -> str:
    return "".join(filter(str.isdigit, hashed(length, seed)))[:count].zfill(count)


def rows(db: Database, table: str, **fields: Any) -> Iterator[tuple[str, Record]]:
    """Yield the key and a read-only view of each record that has these values, in table order."""
    records = db[table]
    for key in records:
        record = records.peek(key)
        if record is not None and all(record.get(name) == value for name, value in fields.items()):
            yield key, record


def where(db: Database, table: str, **fields: Any) -> list[Record]:
    return [record for _, record in rows(db, table, **fields)]


def add(db: Database, table: str, key: str, record: Record) -> bool:
    """Store a new record. If the key is taken, keep the old one and return False."""
    if key in db[table]:
        return False
    db[table][key] = record
    return True


def listing(table: str, found: Iterable[tuple[str, Record]]) -> str:
    entries = [
        f"\n{number}. Record ID: {key}" + "".join(f"\n   {name}: {value}" for name, value in record.items()) + "\n"
        for number, (key, record) in enumerate(found, 1)
    ]
    if not entries:
        return f"No records found in '{table}'."
    return f"Found {len(entries)} record(s) in '{table}':\n" + "".join(entries)


def listing_by(db: Database, table: str, field: str, value: object, none: str | None = None) -> str:
    """List the records whose field is this value, read as text. `none` replaces the usual words for no match."""
    found = list(rows(db, table, **{field: str(value)}))
    return listing(table, found) if found or none is None else none


def money(record: Record, field: str = "current_holdings") -> float:
    return float(str(record.get(field, 0)).replace("$", "").replace(",", ""))


def moment(text: str) -> datetime:
    """Read MM/DD/YYYY, with or without HH:MM:SS."""
    return datetime.strptime(text, "%m/%d/%Y %H:%M:%S" if " " in text else "%m/%d/%Y")


def age(account: Record) -> int:
    return (moment(TODAY) - moment(account["date_opened"])).days


def is_open(account: Record) -> bool:
    return account.get("status") in ("OPEN", "ACTIVE")


def titled(name: str) -> str:
    return name.replace("_", " ").title()


def bullets(*lines: str) -> str:
    return "".join(f"\n  - {line}" for line in lines)


def executed(name: str, **arguments: object) -> str:
    """Return the lines with which some tools repeat their name and arguments."""
    return f"Executed: {name}" + (f"\nArguments: {json.dumps(arguments, indent=2)}" if arguments else "")
