"""Questions with one right answer, which nothing else in the conversation is likely to give away."""

from tau_domains.generation.scenarios import one_of, require, total
from tau_domains.retail.tasks.story import Story, is_gift_card
from tau_domains.retail.tasks.wishes import by_price


def _ask(story: Story, answer: str, *say: str) -> None:
    story.outputs.append(answer)
    story.ask(say, question=True)


def total_refund(story: Story) -> None:
    require(len(story.refunds) > 1 and not story.differences)
    require(all(action.name != "modify_pending_order_payment" for action in story.actions))
    _ask(
        story,
        f"{total(story.refunds):.2f}",
        "Adding up everything from this conversation, how much money do I get back? Give me one total, please.",
        "What is the grand total of all the refunds that we arranged just now, as a single figure?",
    )


def net_difference(story: Story) -> None:
    # Only a charge is asked about: a refund could fairly be written with or without a minus sign.
    require(len(story.differences) > 1 and total(story.differences) > 0 and all(story.differences))
    _ask(
        story,
        f"{total(story.differences):.2f}",
        "Taking together all the items that we swapped just now, how much more do the new ones cost than I paid for "
        "the old ones? One net figure, please.",
        "What is the net price difference over all the item swaps in this conversation, as a single figure?",
    )


def new_balance(story: Story) -> None:
    """Asked only after cancellations, whose refunds reach a gift card at once."""
    require(all(action.name == "cancel_pending_order" for action in story.actions))
    orders = [story.db["orders"][action.arguments["order_id"]] for action in story.actions]
    payments = [order["payment_history"][0] for order in orders if is_gift_card(story.paid_with(order))]
    require(payments)
    card = story.user["payment_methods"][payments[0]["payment_method_id"]]
    _ask(
        story,
        f"{total([card['balance'], *(payment['amount'] for payment in payments)]):.2f}",
        "What is the balance of my gift card now, after what we just did?",
        "Counting today's refunds to it, how much is on my gift card?",
    )


def tracking_number(story: Story) -> None:
    order = story.take("processed", "delivered")
    name = story.name_order(order)
    answer = order["fulfillments"][0]["tracking_id"][0]
    _ask(story, answer, f"What is the tracking number of {name}?", f"Could you give me the tracking id for {name}?")


def paid_for_two(story: Story) -> None:
    orders = [story.take("pending", "processed", "delivered") for _ in range(2)]
    items = [story.chance.pick(order["items"]) for order in orders]
    both = " and ".join(story.name_item(item) for item in items)
    _ask(
        story,
        f"{total(item['price'] for item in items):.2f}",
        f"How much did I pay for {both} together? Just those two items, as one total.",
        f"For my budget, what is the sum of the prices that I paid for {both}?",
    )


def price_in_stock(story: Story) -> None:
    held = [item["product_id"] for order in story.orders for item in order["items"]]
    product = one_of(story.chance, [p for p in story.db["products"].values() if p["product_id"] not in held])
    end, word = story.chance.pick(((0, "cheapest"), (-1, "most expensive")))
    what = f"the {word} version of the {product['name'].lower()} that you have in stock"
    price = by_price(list(product["variants"].values()))[end]["price"]
    _ask(story, f"{price:.2f}", f"What is the exact price of {what}?", f"I'm only browsing, but how much is {what}?")


TOTALS = (total_refund, net_difference, new_balance)
"""About what was just done."""

LOOKUPS = (tracking_number, paid_for_two, price_in_stock)
