"""Requests that change when the agent asks for a yes. An agent that acts without asking does the wrong thing."""

from tau_domains.generation.scenarios import require
from tau_domains.retail.tasks import insisting, knowing, writes
from tau_domains.retail.tasks.allowed import redirecting, replacing, returning
from tau_domains.retail.tasks.story import Story, name_method
from tau_domains.retail.tasks.wishes import wish
from tau_domains.script import Fact


def replace_fewer(story: Story) -> None:
    order = story.take("pending", "delivered", fits=lambda order: len(order["items"]) > 1)
    items = story.chance.sample(order["items"], 2)
    wishes = [wish(story, item) for item in items]
    still, dropped = story.chance.shuffled(wishes)
    method = story.card_or_paypal()
    name, what = story.name_items(order, items), [writes.wished(story, each) for each in wishes]
    known = [*knowing.the_items(story, order, items, name, writes.WISH_CUES), *writes.named_options(story, wishes)]
    fact = writes.wished(story, still)
    words = f"I will keep {story.name_item(dropped.item)} unchanged after all. {fact.say}"
    change = fact.model_copy(update={"say": words, "wrong": [dropped.item["name"]]})
    writes.replace(story, order, [still], method)
    story.ask(replacing(order, name), *what, writes.settle_with(story, method), change=change, background=known)


def replace_differently(story: Story) -> None:
    order = story.take("pending", "delivered")
    item = story.chance.pick(order["items"])
    first, second = wish(story, item), wish(story, item)
    require(first.variant is not second.variant)
    method = story.card_or_paypal()
    name, what, fact = story.name_items(order, [item]), writes.wished(story, first), writes.wished(story, second)
    known = [*knowing.the_items(story, order, [item], name), *writes.named_options(story, [first])]
    change = writes.reworded(
        fact, f"Forget the version I asked for, and start again from the one I ordered. {fact.say}"
    )
    writes.replace(story, order, [second], method)
    story.ask(replacing(order, name), what, writes.settle_with(story, method), change=change, background=known)


def return_more(story: Story) -> None:
    order = story.take("delivered", fits=lambda order: len(order["items"]) > 1)
    extra, *items = story.chance.sample(order["items"], story.chance.between(2, min(3, len(order["items"]))))
    method, where = writes.a_refund_method(story, order)
    writes.send_back(story, order, [*items, extra], method)
    words = f"I want to return {story.name_item(extra)} as well, with the refund going to the same place."
    name = story.name_items(order, items)
    known = knowing.the_items(story, order, items, name)
    story.ask(returning(name), where, change=Fact(say=words, cues=knowing.ITEM_CUES), background=known)


def refund_elsewhere(story: Story) -> None:
    order = story.take("delivered")
    first, second = story.chance.shuffled([story.paid_with(order), story.gift_card()])
    require(first is not second)
    items = story.some_items(order, 3)
    writes.send_back(story, order, items, second)
    change = writes.paying(story, second, f"The refund should go to {name_method(second)}, not {name_method(first)}.")
    name = story.name_items(order, items)
    known = knowing.the_return(story, order, items, name)
    story.ask(returning(name), writes.refund_to(story, first), change=change, background=known)


def ship_elsewhere(story: Story) -> None:
    order = story.take("pending")
    first, where = writes.an_address(story, order["address"])
    second, instead = writes.a_new_address(story)
    require(first != second)
    writes.redirect(story, order, second)
    change = writes.not_there_but(where, instead)
    name = story.name_order(order)
    story.ask(redirecting(name), where, change=change, **insisting.on_redirecting(story, order, name))


ALL = (*(replace_fewer, return_more, refund_elsewhere) * 2, replace_differently, ship_elsewhere)
"""Those that fit few customers are listed twice."""
