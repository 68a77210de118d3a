"""Requests that the policy allows. Each adds one request, and its writes, to a story."""

from tau_domains.database import Record
from tau_domains.generation.known_values import ORIGINAL_METHOD, Values
from tau_domains.generation.scenarios import PAYMENT_CUES, listed, money, require, total
from tau_domains.retail.tasks import insisting, knowing, writes
from tau_domains.retail.tasks.story import Story, name_method, order_total
from tau_domains.retail.tasks.wishes import Wish, by_price, variants_of, wish
from tau_domains.script import Fact


def cancelling(what: str) -> list[str]:
    return [f"I'd like to cancel {what}.", f"Please cancel {what}.", f"I need you to call off {what}."]


def returning(what: str) -> list[str]:
    return [
        f"I'd like to return {what}.",
        f"I want to send back {what} for a refund.",
        f"Please start a return for {what}.",
    ]


def replacing(order: Record, what: str) -> list[str]:
    if order["status"] == "pending":
        return [
            f"I ordered {what}, but want different options.",
            f"Please change the options of {what} before shipping.",
        ]
    return [f"I'd like to exchange {what}.", f"I received {what}, and want an exchange for different options."]


def redirecting(what: str) -> list[str]:
    return [f"Please change the shipping address of {what}.", f"I need {what} sent to a different address."]


def repaying(what: str) -> list[str]:
    return [f"I'd like to change the payment method of {what}.", f"I want to pay for {what} in a different way."]


def cancel_order(story: Story) -> None:
    order = story.take("pending")
    reason, why = writes.a_reason(story)
    writes.cancel(story, order, reason)
    name = story.name_order(order)
    story.ask(cancelling(name), why, **insisting.on_cancelling(story, order, name))


def cancel_all(story: Story) -> None:
    orders = story.take_all("pending")
    require(len(orders) > 1)
    what = "all of my pending orders"
    if len(orders) > 2 and story.chance.happens(0.6):
        kept = story.chance.pick(orders)
        orders.remove(kept)
        what += f" except {story.name_order(kept)}"
    reason, why = writes.a_reason(story)
    for order in orders:
        writes.cancel(story, order, reason)
    story.ask(cancelling(what), writes.reworded(why, f"The reason is the same for each. {why.say}"))


def return_items(story: Story) -> None:
    order = story.take("delivered")
    if len(order["items"]) > 2 and story.chance.happens(0.4):
        kept = story.chance.pick(order["items"])
        items = [item for item in order["items"] if item is not kept]
        name = story.name_items(order, [kept])
        say = [
            f"I am keeping {name}, but want to return everything else in that order.",
            f"Please arrange a return of all the other items in the order that brought {name}, which I will keep.",
        ]
        known = [Values(wrong=[kept["name"]]).fact(f"I am keeping {name}.")]
    else:
        items = story.some_items(order, 3)
        name = story.name_items(order, items)
        say, known = returning(name), knowing.the_return(story, order, items, name)
    method, where = writes.a_refund_method(story, order)
    writes.send_back(story, order, items, method)
    story.ask(say, where, background=known)


def return_across_orders(story: Story) -> None:
    """The customer does not say that the items came in different orders."""
    names = []
    for order in (story.take("delivered"), story.take("delivered")):
        items = story.some_items(order, 2)
        names += [story.name_item(item) for item in items]
        writes.send_back(story, order, items, story.paid_with(order))
    where = ORIGINAL_METHOD.fact("Refund each item to whatever I paid for it with.", PAYMENT_CUES)
    story.ask(returning(listed(story.chance.shuffled(names))), where)


def exchange_items(story: Story) -> None:
    _replace_items(story, story.take("delivered"))


def change_items(story: Story) -> None:
    _replace_items(story, story.take("pending"))


def _replace_items(story: Story, order: Record) -> None:
    items = story.some_items(order, 3)
    wishes = [wish(story, item) for item in items]
    method, how = writes.a_difference_method(story, order, wishes)
    name, what = story.name_items(order, items), [writes.wished(story, each) for each in wishes]
    known = [*knowing.the_items(story, order, items, name), *writes.named_options(story, wishes)]
    writes.replace(story, order, wishes, method)
    story.ask(replacing(order, name), *what, how, background=known, **insisting.on_replacing(story, order, name))


def cut_the_cost(story: Story) -> None:
    """A sum decides between changing every item and cancelling."""
    order = story.take("pending", fits=lambda order: len(order["items"]) > 1)
    wishes = [Wish(item, by_price(variants_of(story, item))[0], "") for item in order["items"]]
    require(all(w.variant["item_id"] != w.item["item_id"] and w.variant["price"] < w.item["price"] for w in wishes))
    lowest = total(w.variant["price"] for w in wishes)
    budget = int(lowest) + story.chance.pick((-9, -4, -2, 3, 5, 8))
    require(budget < order_total(order))
    name, limit = story.name_order(order), money(budget)
    method = story.paid_with(order)
    reason, why = writes.a_reason(story)
    if lowest <= budget:
        writes.replace(story, order, wishes, method)
    else:
        writes.cancel(story, order, reason)
    story.ask(
        [
            f"I can only spend {limit} on {name}. If switching every item in it to its cheapest version in stock gets "
            "the total down to that or less, do so. If not, cancel the order.",
            f"Would {name} come to {limit} or less with each item changed to its cheapest version in stock? If so, "
            "make those changes, and otherwise cancel the order.",
        ],
        writes.refund_to(story, method),
        Fact(say=f'If it comes to cancelling, put the reason down as "{reason}".', cues=why.cues),
    )


def change_address(story: Story) -> None:
    order = story.take("pending")
    address, where = writes.an_address(story, order["address"])
    writes.redirect(story, order, address)
    name, where = story.name_order(order), writes.this_order_only(where)
    pressing = insisting.on_redirecting(story, order, name, *knowing.the_address(where, address))
    story.ask(redirecting(name), where, **pressing)


def change_default_address(story: Story) -> None:
    address, where = _new_home(story)
    say = ["Please update the default address in my profile.", "My account needs a new default address."]
    where = writes.reworded(where, f"{where.say} This is for my profile only, not for any order.")
    story.ask(say, where, background=knowing.the_address(where, address))


def move_house(story: Story) -> None:
    orders = story.take_all("pending")
    address, where = _new_home(story)
    require(1 <= len(orders) <= 4 and all(order["address"] != address for order in orders))
    for order in orders:
        writes.redirect(story, order, address)
    say = [
        "I have moved. Please change my default address, and the address of every order that is still pending.",
        "I live somewhere new, so my profile and all of my pending orders need the new address.",
    ]
    story.ask(say, where, background=knowing.the_address(where, address))


def _new_home(story: Story) -> tuple[Record, Fact]:
    story.claim("default address")
    address, where = writes.an_address(story, story.user["address"])
    story.do("modify_user_address", user_id=story.user["user_id"], **address)
    return address, where


def change_payment(story: Story) -> None:
    order = story.take("pending")
    method = story.card_or_paypal(story.paid_with(order))
    words = name_method(method)
    if story.paid_with(order)["source"] == method["source"] == "credit_card":
        words = "my other credit card"
    writes.repay(story, order, method)
    name, how = story.name_order(order), writes.paying(story, method, f"Charge it all to {words}.")
    story.ask(repaying(name), how, **insisting.on_repaying(story, order, name))


def change_items_and_more(story: Story) -> None:
    """The customer names the item change first, but it has to be made last."""
    order = story.take("pending")
    items = story.some_items(order, 2)
    wishes = [wish(story, item) for item in items]
    facts, known = [writes.wished(story, each) for each in wishes], writes.named_options(story, wishes)
    more = story.chance.pick((["shipping address"], ["payment method"], ["shipping address", "payment method"]))
    if "shipping address" in more:
        address, where = writes.an_address(story, order["address"])
        writes.redirect(story, order, address)
        facts.append(writes.this_order_only(where))
        known += knowing.the_address(facts[-1], address)
    if "payment method" in more:
        method = story.card_or_paypal(story.paid_with(order))
        writes.repay(story, order, method)
        words = f"Move the whole order to {name_method(method)}, and use that for any price difference too."
        facts.append(writes.paying(story, method, words))
    else:
        method, how = writes.a_difference_method(story, order, wishes)
        facts.append(how)
    name = story.name_items(order, items)
    say = [f"{words} I also need to change the {listed(more)} of that order." for words in replacing(order, name)]
    writes.replace(story, order, wishes, method)
    story.ask(say, *facts, background=known)


def return_or_exchange(story: Story) -> None:
    """The customer wants both on one order, and can have only one."""
    order = story.take("delivered", fits=lambda order: len(order["items"]) > 1)
    unwanted, item = story.chance.sample(order["items"], 2)
    wishes = [wish(story, item)]
    method = story.use(story.paid_with(order))
    require(method["source"] != "gift_card" or writes.difference(wishes) <= method["balance"])
    back, swap, what = story.name_item(unwanted), story.name_items(order, [item]), writes.wished(story, wishes[0])
    choice = story.chance.pick(("return", "exchange"))
    if choice == "return":
        writes.send_back(story, order, [unwanted], method)
    else:
        writes.replace(story, order, wishes, method)
    story.ask(
        [
            f"I'd like to return {back}, and to exchange {swap}.",
            f"I want an exchange of {swap}, and a return of {back}.",
        ],
        Fact(
            say=f"If I can't have both, do just the {choice}, and I will keep the other item as it is.",
            cues=[
                "both",
                "choose",
                "either",
                "which",
                "prefer",
                "rather",
                "one of",
                "only one",
                "or the exchange",
                "or the return",
            ],
        ),
        what,
        writes.paying(story, method, f"Use {name_method(method)} for any refund or charge."),
    )


EVERYDAY = (cancel_order, return_items, exchange_items, change_items, change_address, change_payment)
"""The requests of one write each, which other kinds are paired with."""
