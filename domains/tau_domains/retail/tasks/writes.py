"""Each write as a reference action, and the facts with which a customer settles its arguments."""

from tau_domains.database import Record
from tau_domains.generation import people
from tau_domains.generation.scenarios import PAYMENT_CUES, REASON_CUES, require, total
from tau_domains.retail.tasks.story import Story, is_gift_card, name_method, order_total
from tau_domains.retail.tasks.wishes import Wish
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
    return reason, Fact(say=story.chance.pick(_REASONS[reason]), cues=REASON_CUES)


def wished(story: Story, wishes: list[Wish]) -> Fact:
    sentences = [f"For {story.name_item(wish.item)}, I want {wish.words}." for wish in wishes]
    return Fact(say=" ".join(sentences), cues=WISH_CUES)


def refund_to(words: str) -> Fact:
    return Fact(say=f"The refund should go to {words}.", cues=PAYMENT_CUES)


def settle_with(words: str) -> Fact:
    return Fact(say=f"For any price difference, either way, use {words}.", cues=PAYMENT_CUES)


def a_refund_method(story: Story, order: Record) -> tuple[Record, Fact]:
    gift = any(map(is_gift_card, story.methods)) and story.chance.happens(0.4)
    method = story.gift_card() if gift else story.paid_with(order)
    named = gift or story.chance.happens(0.3)
    return method, refund_to(name_method(method) if named else "whatever I paid for that order with")


def a_difference_method(story: Story, order: Record, wishes: list[Wish]) -> tuple[Record, Fact]:
    amount = difference(wishes)
    method = story.chance.pick(story.methods)
    if is_gift_card(method) and amount > 0:
        story.use(method)
        spare = story.card_or_paypal()
        words = f"Put the price difference on my gift card if that covers all of it, otherwise on {name_method(spare)}."
        return method if method["balance"] >= amount else spare, Fact(say=words, cues=PAYMENT_CUES)
    if method is story.paid_with(order) and story.chance.happens(0.5):
        return method, settle_with("whatever I paid for that order with")
    return method, settle_with(name_method(method))


def an_address(story: Story, current: Record) -> tuple[Record, Fact]:
    """An address other than `current`, given in full or by pointing to where the records have it."""
    home = story.user["address"]
    if current != home and story.chance.happens(0.6):
        story.claim("default address")
        return home, Fact(say="Use the default address in my profile.", cues=ADDRESS_CUES)

    def elsewhere(order: Record) -> bool:
        return order["address"] not in (current, home)

    if any(map(elsewhere, story.free("delivered", "processed"))) and story.chance.happens(0.8):
        order = story.take("delivered", "processed", fits=elsewhere)
        words = f"I'd rather not type the address out. It is the shipping address of {story.name_order(order)}."
        return order["address"], Fact(say=words, cues=ADDRESS_CUES)
    return a_new_address(story)


def a_new_address(story: Story) -> tuple[Record, Fact]:
    address = people.address(story.chance)
    require(all(address != record["address"] for record in (story.user, *story.orders)))
    words = "The new address is {address1}, {address2}, {city}, {state} {zip}, {country}.".format(**address)
    return address, Fact(say=words, cues=ADDRESS_CUES)
