"""How the suites' tools differ, as data. Every quirk of Sierra's releases that we keep on purpose is named here.

A new domain never meets any of this: it runs on `PLAIN`, which changes nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from tau_domains.errors import Refusal


class Quirk(Enum):
    """Behaviour that looks accidental, but on which published observations or rewards depend."""

    LAST_VARIANT = auto()
    """Modifying several items gives them all the price and options of the last one."""
    UNROUNDED_DIFFERENCE = auto()
    """The amount recorded for an item modification is a raw float sum, such as 12.340000000000032."""
    RENAME_IN_TURN = auto()
    """Item changes apply one after another, so a later one can hit an item that an earlier one just renamed."""
    REFUND_EVERY_ENTRY = auto()
    """Cancelling mirrors every entry of the payment history, earlier refunds included."""
    SEATS_NEVER_TAKEN = auto()
    """Booking leaves the seat counts as they were."""
    SEATS_NEVER_MOVED = auto()
    """Changing or cancelling a reservation leaves the seat counts as they were."""
    EXTRA_KEYS_KEPT = auto()
    """Passengers, payments and segments are stored as the caller wrote them, unknown keys and 250.0 included."""
    PAYMENTS_CHECKED_SINGLY = auto()
    """A gift card listed twice can go negative. A certificate listed twice fails halfway, keeping what was debited."""
    OVERNIGHT_WRONG_DAY = auto()
    """An overnight connection shows the first day's seats and prices, and a malformed date breaks the search."""
    CABIN_NOT_STORED = auto()
    """A cabin change is charged, but the reservation keeps its old cabin."""


@dataclass(frozen=True)
class Edition:
    """A suite's way with the tools. The defaults leave them as they are written."""

    name: str
    quirks: frozenset[Quirk] = frozenset()
    first_shapes: bool = False
    """Results have the keys and key order of the 2024 release."""
    same_item_allowed: bool = False
    """A pending item may be "modified" to itself."""
    open_after_item_change: bool = False
    """An order's address and payment can still change after its items did, though the policy says otherwise."""
    most_free_bags: int | None = None
    """The policy allows no passenger more free bags than this."""
    cabin_change_after_flying: bool = False
    """The policy lets the cabin change even once a flight has been flown."""
    without_tools: frozenset[str] = frozenset()
    shown_schemas: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Schema keywords shown to agents, by argument name. The tool itself answers a value that ignores them."""
    unknown_tool: str = "Error: Tool '{name}' not found."
    lower_case: bool = False
    """Refusals start in lower case."""
    wording: Mapping[str, str] = field(default_factory=dict)
    """Refusals that are worded otherwise, by our message or by `tool: message`."""

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.quirks

    def mended(self) -> "Edition":
        return replace(self, quirks=frozenset())

    def word(self, tool: str, refusal: Refusal) -> str:
        text = self.wording.get(f"{tool}: {refusal.template}") or self.wording.get(refusal.template, refusal.template)
        if self.lower_case:
            text = text[:1].lower() + text[1:]
        return "Error: " + (text.format(**refusal.values) if refusal.values else text)


_IN_BOTH = frozenset(
    {
        Quirk.UNROUNDED_DIFFERENCE,
        Quirk.RENAME_IN_TURN,
        Quirk.REFUND_EVERY_ENTRY,
        Quirk.SEATS_NEVER_MOVED,
        Quirk.PAYMENTS_CHECKED_SINGLY,
    }
)

PLAIN = Edition("builtin")

BUILTIN = replace(PLAIN, without_tools=frozenset({"think"}), shown_schemas={"amount": {"type": "integer"}})

TAU3 = replace(BUILTIN, name="tau3", quirks=_IN_BOTH | {Quirk.LAST_VARIANT}, open_after_item_change=True)

TAU1 = Edition(
    "tau1",
    quirks=_IN_BOTH
    | {Quirk.SEATS_NEVER_TAKEN, Quirk.EXTRA_KEYS_KEPT, Quirk.OVERNIGHT_WRONG_DAY, Quirk.CABIN_NOT_STORED},
    first_shapes=True,
    same_item_allowed=True,
    most_free_bags=3,
    cabin_change_after_flying=True,
    without_tools=frozenset({"get_item_details", "get_flight_status"}),
    shown_schemas={"reason": {"enum": ["no longer needed", "ordered by mistake"]}},
    unknown_tool="Unknown action {name}",
    lower_case=True,
    wording={
        "Number of {id} not found.": "{id} not found",
        "The number of items to be exchanged should match.": "the number of items to be exchanged should match",
        "Variant not found": "new item {new} not found or available",
        "Payment method should be the original payment method": (
            "payment method should be either the original payment method or a gift card"
        ),
        "User {id} not found": "user not found",
        "Reservation {id} not found": "reservation not found",
        "get_reservation_details: Reservation {id} not found": "user not found",
    },
)
