"""Households of two customers, and the case notes that support staff have left on their accounts."""

from typing import Any

from tau_domains.database import Database, Record
from tau_domains.errors import Refusal
from tau_domains.generation import difficulty, people
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import TODAY, age, ago
from tau_domains.tools import tool

CUSTOMERS = 160
MANAGER = "duty manager"

_CARD_BRANDS = ("visa", "mastercard")
_STAFF = ("support agent", "senior support agent", "team coach")
_SMALL_TALK = (
    "Caller could not sign in. Sent a password reset link.",
    "Caller asked for fewer marketing emails. Preference updated.",
    "Caller asked for a copy of a receipt. Sent by email.",
    "Caller complained about the wait on the phone. Apologised; nothing was offered.",
    "Caller asked whether fees are ever waived. Explained that it depends on the case.",
    "Call dropped before the caller could say what it was about.",
)


def customers(chance: Chance) -> dict[str, Record]:
    """Return the start of each user record. Partners stand two apart, which puts them in the same split."""
    users = people.customers(chance, CUSTOMERS)
    endings = chance.sample(range(1000, 10000), 2 * CUSTOMERS)  # no two cards end alike, since notes name them so
    for position, user in enumerate(users):
        cards = [people.credit_card(chance, brand) | {"last_four": str(endings.pop())} for brand in _CARD_BRANDS]
        user.update(account_type="personal", household=[users[position ^ 2]["user_id"]])
        user["payment_methods"] = {card["id"]: card for card in cards}
    return {user["user_id"]: user for user in users}


def household(db: Database, user_id: str) -> list[Record]:
    users = db["users"]
    return [users[key] for key in (user_id, *users[user_id]["household"])]


class CaseNotes:
    """Writes the table `cases`. Beside its text, a note keeps its meaning for the rules, which no tool shows."""

    def __init__(self, chance: Chance, users: dict[str, Record]) -> None:
        self._chance = chance
        self.table: dict[str, Record] = {key: {"user_id": key, "notes": []} for key in users}
        for user in users.values():
            for text in chance.sample(_SMALL_TALK, 3):
                self.add(user, chance.between(1, 300), text)

    def add(self, user: Record, days_ago: int, text: str, kind: str = "", about: str = "", value: Any = True) -> Record:
        """File a note about `user` under whichever member of the household called."""
        caller = user["household"][0] if self._chance.happens(difficulty.HOUSEHOLD_NOTE_RATE) else user["user_id"]
        note = {"date": ago(days_ago), "by": self._chance.pick(_STAFF), "text": text}
        note.update(kind=kind, about=about, value=value)
        self.table[caller]["notes"].append(note)
        return note

    def promise(self, user: Record, about: str, what: str, since: str) -> None:
        """File a promise to waive a fee. It may come from the wrong person, have run out, or be taken back."""
        if age(since) < 4:
            return
        chance = self._chance
        made = chance.between(3, min(age(since), 30))
        until = ago(chance.between(1, 2) if chance.happens(0.2) else -chance.between(0, 20))
        note = self.add(user, made, f"Promised to waive {what}, up to and including {until}.", "promise", about, until)
        if chance.happens(0.7):
            note["by"] = MANAGER
        if chance.happens(0.25):
            text = f"Reviewed the promise to waive {what}. It was made in error and is taken back."
            self.add(user, chance.between(1, made - 1), text, "taken back", about)["by"] = MANAGER


def notes(db: Database, user_id: str, about: str) -> dict[str, Record]:
    """Return the household's latest note of each kind about one thing."""
    found = (note for note in all_notes(db, user_id) if note["about"] == about and note["kind"])
    return {note["kind"]: note for note in sorted(found, key=lambda note: note["date"])}


def all_notes(db: Database, user_id: str) -> list[Record]:
    return [note for member in household(db, user_id) for note in db["cases"][member["user_id"]]["notes"]]


def promised(found: dict[str, Record]) -> bool:
    """Tell whether these notes hold a promise that binds."""
    promise = found.get("promise")
    return bool(promise and promise["by"] == MANAGER and promise["value"] >= TODAY and "taken back" not in found)


@tool
def get_case_notes(db: Database, user_id: str) -> list[Record]:
    """Read the notes that staff made on a customer's earlier calls, oldest first.

    Args:
        user_id: For example 'ada_byron_1815'.
    """
    if user_id not in db["cases"]:
        raise Refusal("User not found")
    filed = sorted(db["cases"][user_id]["notes"], key=lambda note: (note["date"], note["text"]))
    return [{key: note[key] for key in ("date", "by", "text")} for note in filed]
