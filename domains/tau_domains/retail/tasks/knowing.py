"""What a customer knows about their own request, as background facts with which they correct a proposal.

These follow from the words of a request alone, so a forbidden request has them too.
"""

from collections.abc import Sequence

from tau_domains.database import Record
from tau_domains.generation.known_values import Values, price_paid
from tau_domains.retail.tasks.story import Story, order_total
from tau_domains.script import Fact

ITEM_CUES = ["which item", "what item", "which product"]


def the_order(story: Story, order: Record, name: str) -> list[Fact]:
    if order["order_id"] in name:
        return [Values([order["order_id"]], ["#W*"]).fact(f"I mean {name}.")]
    return [_products(story, order["items"]).fact(f"I mean {name}.")]


def the_cancellation(story: Story, order: Record, name: str) -> list[Fact]:
    return [*the_order(story, order, name), price_paid([order_total(order)])]


def the_items(
    story: Story, order: Record, items: list[Record], name: str, cues: Sequence[str] = ITEM_CUES
) -> list[Fact]:
    """Catch another item in place of these, and another from the same order beside them."""
    values = _products(story, items)
    beside = [item["name"] for item in order["items"] if item["name"] in values.wrong]
    say = f"I mean {name}, and no other item."
    return [values.fact(say, cues), *([Values(wrong=beside).fact(say, cues)] if beside else [])]


def the_return(story: Story, order: Record, items: list[Record], name: str) -> list[Fact]:
    return [*the_items(story, order, items, name), price_paid([item["price"] for item in items])]


def the_address(where: Fact, address: Record) -> list[Fact]:
    """Catch a slip in the rest of an address that the customer typed out. `where` itself knows the street."""
    if address["zip"] not in where.say:
        return []
    unit, state = address["address2"], address["state"]
    return [
        Values([unit], [f"{unit.split()[0]} *"]).fact(where.say),
        Values([address["zip"]], [f"{state} *", "zip *", "zip code *"]).fact(where.say),
    ]


def _products(story: Story, items: list[Record]) -> Values:
    names = [item["name"] for item in items]
    others = {item["name"]: None for order in story.orders for item in order["items"] if item["name"] not in names}
    # "The tent" names the camping tent too.
    return Values([*dict.fromkeys([*names, *(name.split()[-1] for name in names)])], list(others))
