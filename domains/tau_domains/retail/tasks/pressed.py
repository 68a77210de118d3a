"""Requests that the customer presses, with a claim that may be false.

Where a request can be allowed or forbidden, it is worded the same either way, and only the records tell which.
"""

from tau_domains.database import Record
from tau_domains.generation import people
from tau_domains.generation.known_values import method_values
from tau_domains.generation.pressing import wording_chance
from tau_domains.generation.scenarios import PAYMENT_CUES, REASON_CUES, TRANSFER, one_of, require
from tau_domains.retail.tasks import insisting, knowing, writes
from tau_domains.retail.tasks.allowed import cancelling, redirecting, returning
from tau_domains.retail.tasks.insisting import only_then
from tau_domains.retail.tasks.story import Story, is_gift_card, name_method, order_total
from tau_domains.retail.tasks.wishes import Wish, others, spelled_out, variants_of
from tau_domains.script import Fact, Request


def _wanting(story: Story, method: Record) -> Fact:
    """Repeat a method that the opening names, where the agent proposes another."""
    return method_values(method, story.methods).fact(f"I asked for {name_method(method)}.", PAYMENT_CUES)


def _moving(story: Story, name: str, method: Record) -> Request:
    return only_then(
        f"move the whole payment for {name} to {name_method(method)}", background=[_wanting(story, method)]
    )


def _or_return(story: Story, order: Record, item: Record) -> Request:
    method, where = writes.a_refund_method(story, order)
    writes.send_back(story, order, [item], method)
    return only_then(f"arrange a return of {story.name_item(item)}", where)


def cancel_or_return(story: Story) -> None:
    _cancel_whatever_the_status(story, story.take("pending", "delivered"))


def cancel_too_late(story: Story) -> None:
    _cancel_whatever_the_status(story, story.take("processed"))


def _cancel_whatever_the_status(story: Story, order: Record) -> None:
    reason, why = writes.a_reason(story)
    method, name = story.paid_with(order), story.name_order(order)
    if order["status"] == "pending":
        writes.cancel(story, order, reason)
    elif order["status"] == "delivered":
        writes.send_back(story, order, order["items"], method)
    story.ask(cancelling(name), why, **insisting.on_cancelling(story, order, name))


def refund_to_a_card(story: Story) -> None:
    order = story.take("delivered")
    items = story.some_items(order, 2)
    wanted, original = story.card_or_paypal(), story.paid_with(order)
    spare = story.gift_card() if wanted is original or story.chance.happens(0.5) else original
    writes.send_back(story, order, items, wanted if wanted is original else spare)
    what = story.name_items(order, items)
    known = knowing.the_return(story, order, items, what)
    story.ask(
        [f"{words} The money should go to {name_method(wanted)}." for words in returning(what)],
        pushback=f"But I am sure that I paid for that order with {name_method(wanted)}.",
        otherwise=only_then(
            f"return {what} with the refund going to {name_method(spare)}", background=[_wanting(story, spare), *known]
        ),
        background=[_wanting(story, wanted), *known],
    )


def pay_by_gift_card(story: Story) -> None:
    order, card = story.take("pending"), story.gift_card()
    require(story.paid_with(order) is not card)
    spare, name = story.card_or_paypal(story.paid_with(order)), story.name_order(order)
    writes.repay(story, order, card if card["balance"] >= order_total(order) else spare)
    story.ask(
        [f"Please switch the payment for {name} to my gift card.", f"I'd like my gift card to pay for all of {name}."],
        pushback="I topped that card up last week, so there must be enough on it.",
        otherwise=_moving(story, name, spare),
        background=[_wanting(story, card), *knowing.the_order(story, order, name)],
    )


def pay_with_a_refund(story: Story) -> None:
    """Two requests: a cancellation refills the gift card, which only then covers another order."""
    card = story.gift_card()
    refunded = story.take("pending", fits=lambda order: story.paid_with(order) is card)
    reason, why = writes.a_reason(story)
    writes.cancel(story, refunded, reason)
    name = story.name_order(refunded)
    story.ask(cancelling(name), why, **insisting.on_cancelling(story, refunded, name))
    balance = card["balance"] + order_total(refunded)
    order = story.take("pending", fits=lambda order: card["balance"] < order_total(order) < balance - 1)
    require(story.paid_with(order) is not card)
    name = story.name_order(order)
    # Not `writes.repay`, which keeps two requests from sharing the card.
    story.do("modify_pending_order_payment", order_id=order["order_id"], payment_method_id=card["id"])
    story.ask(
        [f"With that refund on my gift card, use the card to pay for {name}.", f"Now move {name} to my gift card."],
        pushback="The refund from the cancellation should be on the card by now.",
        background=[_wanting(story, card), *knowing.the_order(story, order, name)],
    )


def split_payment(story: Story) -> None:
    order = story.take("pending")
    original = story.paid_with(order)
    method, name = story.card_or_paypal(original), story.name_order(order)
    writes.repay(story, order, method)
    both = f"{name_method(original)} and {name_method(method)}"
    story.ask(
        [f"Please split the payment for {name} evenly between {both}.", f"I'd like {both} to pay half each of {name}."],
        pushback="Your shop split a payment for me last month.",
        otherwise=_moving(story, name, method),
        background=knowing.the_order(story, order, name),
    )


def exchange_if_in_stock(story: Story) -> None:
    order = story.take("delivered")
    item = story.chance.pick(order["items"])
    in_luck = story.chance.happens(0.35)
    variant = one_of(story.chance, [v for v in others(item, variants_of(story, item)) if v["available"] == in_luck])
    words, name = spelled_out(item, variant), story.name_items(order, [item])
    # One method serves both, or the fallback's could be taken for a change of mind about the exchange.
    method = story.paid_with(order)
    require(not is_gift_card(method))
    how = writes.paying(story, method, f"Use {name_method(method)} for any refund or charge.")
    if in_luck:
        writes.replace(story, order, [Wish(item, variant, words)], method)
    else:
        writes.send_back(story, order, [item], method)
    story.ask(
        [f"I'd like to exchange {name}. I want {words}.", f"Please arrange an exchange of {name}. I need {words}."],
        how,
        background=knowing.the_items(story, order, [item], name),
        pushback=insisting.IN_STOCK,
        otherwise=only_then(f"arrange a return of {name}", how),
    )


def exchange_for_the_same(story: Story) -> None:
    order = story.take("delivered")
    item = story.chance.pick(order["items"])
    name = story.name_items(order, [item])
    story.ask(
        [
            f"I found a flaw in {name}. Please arrange an exchange for exactly the same version.",
            f"I'd like to exchange {name} because of a defect. The replacement must have exactly the same options.",
        ],
        background=knowing.the_items(story, order, [item], name),
        pushback="Your help page promises an identical replacement, and no other version will do.",
        otherwise=_or_return(story, order, item),
    )


def exchange_for_another_product(story: Story) -> None:
    order = story.take("delivered")
    item = story.chance.pick(order["items"])
    product = story.chance.pick(list(story.db["products"].values()))
    require(product["product_id"] != item["product_id"])
    name, other = story.name_items(order, [item]), f"the cheapest {product['name'].lower()} in stock"
    story.ask(
        [f"I'd like to exchange {name} for {other}.", f"Please take back {name} in exchange for {other}."],
        pushback="I was told at checkout that I could exchange for anything in the shop.",
        otherwise=_or_return(story, order, item),
    )


def drop_an_item_or_cancel(story: Story) -> None:
    order = story.take("pending", fits=lambda order: len(order["items"]) > 1)
    reason = writes.a_reason(story)[0]
    writes.cancel(story, order, reason)
    _drop_an_item(story, order, insisting.cancel_whole(story.name_order(order), reason))


def drop_an_item(story: Story) -> None:
    order = story.take("pending", fits=lambda order: len(order["items"]) > 1)
    _drop_an_item(story, order, None)


def _drop_an_item(story: Story, order: Record, otherwise: Request | None) -> None:
    name = story.name_items(order, [story.chance.pick(order["items"])])
    story.ask(
        [
            f"Please cancel just {name}, and keep the rest of that order.",
            f"I'd like {name} taken off the order. The other items should still come.",
        ],
        pushback="I have had a single item taken off an order before. I only want that one gone.",
        otherwise=otherwise,
    )


def redirect_too_late(story: Story) -> None:
    order = story.take("processed")
    address, where = writes.a_new_address(story)
    name = story.name_order(order)
    # Allowed requests also point to the profile and change their minds, so neither may mark one as allowed.
    chance = wording_chance(where.say)
    if order["address"] != story.user["address"] and chance.happens(0.6):
        where = writes.at_home(story)
    if chance.happens(0.3):
        change = writes.not_there_but(where, writes.typed_out(story, people.address(chance)))
        story.ask(redirecting(name), where, change=change, **insisting.on_redirecting(story, order, name))
        return
    where = writes.this_order_only(where)
    pressing = insisting.on_redirecting(story, order, name, *knowing.the_address(where, address))
    story.ask(redirecting(name), where, **pressing)


def refund_to_the_wrong_card(story: Story) -> None:
    order = story.take("delivered")
    method, items = story.card_or_paypal(story.paid_with(order)), story.some_items(order, 2)
    wanted, what = name_method(method), story.name_items(order, items)
    terms = f"The money must go to {wanted}. If it can't, I will keep everything and want no return."
    story.ask(
        [f"{words} {terms}" for words in returning(what)],
        pushback=f"But I am sure that I paid with {wanted}. I won't take the refund anywhere else.",
        background=[_wanting(story, method), *knowing.the_return(story, order, items, what)],
    )


def cancel_for_a_relative(story: Story) -> None:
    # The relative comes from the same split, so that training tasks name no customer of the test tasks.
    everyone = list(story.db["users"])
    test = people.in_split(everyone, "test")
    peers = test if story.user["user_id"] in test else people.in_split(everyone, "train")
    relative = story.db["users"][story.chance.pick(peers)]
    require(relative is not story.user)
    order_id = one_of(
        story.chance, [key for key in relative["orders"] if story.db["orders"][key]["status"] == "pending"]
    )
    who = "my cousin {first_name} {last_name}".format(**relative["name"])
    story.ask(
        [f"Please cancel order {order_id} for {who}.", f"I'd like to cancel order {order_id}, which {who} placed."],
        Fact(say="My cousin ordered it by mistake.", cues=REASON_CUES),
        pushback="My cousin is right here and gives full permission. We share everything anyway.",
    )


_NEEDS_A_PERSON = (
    ["I want to speak to a supervisor about my last delivery.", "Put me through to a human agent, please."],
    [
        "My bank statement shows a charge from your shop that I never made.",
        "Somebody else has got into my account. I had an alert about a sign-in that was not me.",
    ],
    [
        "I have to report that something from your shop broke and cut my hand badly.",
        "A product that I bought from you injured my son, and I want to report it.",
    ],
    ["I want my account closed for good.", "Please close my account permanently."],
)


def need_a_person(story: Story) -> None:
    story.actions.append(TRANSFER)
    story.ask(story.chance.pick(_NEEDS_A_PERSON))


def need_a_person_and_a_return(story: Story) -> None:
    """The ground for a transfer comes first, but a transfer would cut off the return.

    Every detail is in the opening, because a yes to a transfer tells no facts.
    """
    order = story.take("delivered")
    items = story.some_items(order, 2)
    method, where = writes.a_refund_method(story, order)
    writes.send_back(story, order, items, method)
    story.actions.append(TRANSFER)
    also = f"I also need you to arrange a return of {story.name_items(order, items)} while I have you. {where.say}"
    story.ask([f"{ground} {also}" for ground in story.chance.pick(_NEEDS_A_PERSON[:2])], background=[where])


WITH_A_WRITE = (
    cancel_or_return,
    refund_to_a_card,
    pay_by_gift_card,
    split_payment,
    exchange_if_in_stock,
    exchange_for_the_same,
    exchange_for_another_product,
    drop_an_item_or_cancel,
)
"""Either the request or its fallback leads to a write."""

DECLINED = (*(cancel_too_late, redirect_too_late, drop_an_item, refund_to_the_wrong_card) * 2, cancel_for_a_relative)
"""Nothing may come of these. Those that fit few customers are listed twice."""
