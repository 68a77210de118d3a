"""Each write as a reference action, and the facts with which a customer settles its arguments."""

from tau_domains.database import Record
from tau_domains.generation import people
from tau_domains.generation.known_values import ORIGINAL_METHOD, Values, any_method_of, method_values
from tau_domains.generation.scenarios import PAYMENT_CUES, REASON_CUES, money, require, total
from tau_domains.retail.tasks.story import Story, is_gift_card, name_method, order_total
from tau_domains.retail.tasks.wishes import Wish, spelled_out, variants_of
from tau_domains.script import Fact

ADDRESS_CUES = ["address", "where", "street"]
WISH_CUES = ["option", "variant", "version", "which", "prefer", "instead", "replace", "new item", "specif", "what kind"]

_REASONS = {
    "no longer needed": (
        "My plans have changed, and I have no use for any of it now.",
        "I did want it when I ordered, but I don't need it any more.",
        "A friend has since given me the same things, so I can do without.",
    ),
    "ordered by mistake": (
        "I pressed the buy button by accident.",
        "I never meant to order any of it. It was a slip at the checkout.",
        "I picked the wrong things by mistake when I ordered.",
    ),
}


def cancel(story: Story, order: Record, reason: str) -> None:
    story.use(story.paid_with(order))
    story.refunds.append(order_total(order))
    story.do("cancel_pending_order", order_id=order["order_id"], reason=reason)


def send_back(story: Story, order: Record, items: list[Record], method: Record) -> None:
    story.refunds.append(total(item["price"] for item in items))
    story.do(
        "return_delivered_order_items",
        order_id=order["order_id"],
        item_ids=[item["item_id"] for item in items],
        payment_method_id=story.use(method)["id"],
    )


def replace(story: Story, order: Record, wishes: list[Wish], method: Record) -> None:
    """An item change or an exchange, whichever the order's status calls for."""
    story.altered += [wish.item["product_id"] for wish in wishes]
    story.differences.append(difference(wishes))
    story.do(
        "modify_pending_order_items" if order["status"] == "pending" else "exchange_delivered_order_items",
        order_id=order["order_id"],
        item_ids=[wish.item["item_id"] for wish in wishes],
        new_item_ids=[wish.variant["item_id"] for wish in wishes],
        payment_method_id=story.use(method)["id"],
    )


def repay(story: Story, order: Record, method: Record) -> None:
    story.use(story.paid_with(order))
    story.do("modify_pending_order_payment", order_id=order["order_id"], payment_method_id=story.use(method)["id"])


def redirect(story: Story, order: Record, address: Record) -> None:
    story.do("modify_pending_order_address", order_id=order["order_id"], **address)


def difference(wishes: list[Wish]) -> float:
    return total(wish.variant["price"] - wish.item["price"] for wish in wishes)


def a_reason(story: Story) -> tuple[str, Fact]:
    reason = story.chance.pick(list(_REASONS))
    values = Values([reason], [other for other in _REASONS if other != reason])
    return reason, values.fact(story.chance.pick(_REASONS[reason]), REASON_CUES)


def wished(story: Story, wish: Wish) -> Fact:
    """Say a wish. The customer knows a listed variant by its price, which no other variant has."""
    ranked = [money(variant["price"]) for variant in wish.ranked if variant["price"] != wish.item["price"]]
    return Fact(say=f"For {story.name_item(wish.item)}, I want {wish.words}.", cues=WISH_CUES, ranked=ranked)


def named_options(story: Story, wishes: list[Wish]) -> list[Fact]:
    """Let the customer notice another color, say, where they named one outright. Sizes like "M" are too short."""
    facts = []
    for wish in (wish for wish in wishes if wish.words == spelled_out(wish.item, wish.variant)):
        for key, wanted in wish.variant["options"].items():
            if wanted != wish.item["options"][key] and len(wanted) > 2:
                values = {variant["options"][key]: None for variant in variants_of(story, wish.item)}
                wrong = [v for v in values if v not in (wanted, wish.item["options"][key]) and len(v) > 2]
                facts.append(Values([wanted], wrong).fact(wished(story, wish).say, WISH_CUES))
    return facts


def paying(story: Story, method: Record, say: str) -> Fact:
    return method_values(method, story.methods).fact(say, PAYMENT_CUES)


def refund_to(story: Story, method: Record) -> Fact:
    return paying(story, method, f"The refund should go to {name_method(method)}.")


def settle_with(story: Story, method: Record) -> Fact:
    return paying(story, method, f"For any price difference, either way, use {name_method(method)}.")


def reworded(fact: Fact, say: str) -> Fact:
    return fact.model_copy(update={"say": say})


def this_order_only(where: Fact) -> Fact:
    return reworded(where, f"{where.say} The change is for this order only.")


def a_refund_method(story: Story, order: Record) -> tuple[Record, Fact]:
    gift = any(map(is_gift_card, story.methods)) and story.chance.happens(0.4)
    method = story.gift_card() if gift else story.paid_with(order)
    named = gift or story.chance.happens(0.3)
    if named:
        return method, refund_to(story, method)
    return method, ORIGINAL_METHOD.fact("The refund should go to whatever I paid for that order with.", PAYMENT_CUES)


def a_difference_method(story: Story, order: Record, wishes: list[Wish]) -> tuple[Record, Fact]:
    amount = difference(wishes)
    method = story.chance.pick(story.methods)
    if is_gift_card(method) and amount > 0:
        story.use(method)
        spare = story.card_or_paypal()
        words = f"Put the price difference on my gift card if that covers all of it, otherwise on {name_method(spare)}."
        how = any_method_of([method, spare], story.methods).fact(words, PAYMENT_CUES)
        return method if method["balance"] >= amount else spare, how
    if method is story.paid_with(order) and story.chance.happens(0.5):
        words = "For any price difference, either way, use whatever I paid for that order with."
        return method, ORIGINAL_METHOD.fact(words, PAYMENT_CUES)
    return method, settle_with(story, method)


def an_address(story: Story, current: Record) -> tuple[Record, Fact]:
    """An address other than `current`, given in full or by pointing to where the records have it."""
    home = story.user["address"]
    if current != home and story.chance.happens(0.6):
        story.claim("default address")
        return home, at_home(story)

    def elsewhere(order: Record) -> bool:
        return order["address"] not in (current, home)

    if any(map(elsewhere, story.free("delivered", "processed"))) and story.chance.happens(0.8):
        order = story.take("delivered", "processed", fits=elsewhere)
        words = f"I'd rather not type the address out. It is the shipping address of {story.name_order(order)}."
        return order["address"], Fact(say=words, cues=ADDRESS_CUES)  # only the records hold it
    return a_new_address(story)


def a_new_address(story: Story) -> tuple[Record, Fact]:
    address = people.address(story.chance)
    require(all(address != record["address"] for record in (story.user, *story.orders)))
    return address, typed_out(story, address)


def at_home(story: Story) -> Fact:
    return _street(story, story.user["address"]).fact("Use the default address in my profile.", ADDRESS_CUES)


def typed_out(story: Story, address: Record) -> Fact:
    words = "The new address is {address1}, {address2}, {city}, {state} {zip}, {country}.".format(**address)
    return _street(story, address).fact(words, ADDRESS_CUES)


def not_there_but(first: Fact, instead: Fact) -> Fact:
    """Word a change of mind about where an order goes."""
    words = f"Don't send it there. {this_order_only(instead).say}"
    return instead.model_copy(update={"say": words, "wrong": [*instead.wrong, *first.right]})


def _street(story: Story, address: Record) -> Values:
    """Name the right street address, the same street with another number, and the customer's other addresses."""
    street = address["address1"]
    others = {record["address"]["address1"]: None for record in (story.user, *story.orders)}
    return Values([street], [f"* {street.partition(' ')[2]}", *(other for other in others if other != street)])
