"""Write the requests of the shop's hard tasks."""

from itertools import product as combinations

from tau_domains.database import Record
from tau_domains.domain import Domain
from tau_domains.generation import difficulty
from tau_domains.generation.days import age, spoken
from tau_domains.generation.handbook import figure
from tau_domains.generation.long_story import LIMIT_STANDS, Plot, Ruling, Story, call
from tau_domains.generation.scenarios import IDENTITY_CUES, generate_tasks, listed, money, one_of, require
from tau_domains.retail.hard import rules, terms
from tau_domains.script import Fact
from tau_domains.task import Task

COUNT = 100

_RECENT = 100  # days; returns and price drops are about newer orders, and warranty claims about older ones
_FEWEST_CHOICES = 3.5  # for each item under a budget, on average
_FAULTS = ("a fault has shown up in", "something has come apart on", "a part has failed in normal use on")


def returns(story: Story) -> None:
    """Return items of several orders, each of which changes the allowance, level or basket for the next."""
    chance, db, told = story.chance, story.db, []
    corrects, change = chance.happens(difficulty.LATE_CHANGE_RATE), None
    require(len(_items(story, recent=True)) >= difficulty.RECORDS_PER_REQUEST)
    for _ in range(difficulty.RECORDS_PER_REQUEST):
        old = _items(story, recent=False) if chance.happens(0.05) else []
        options = [(order, item, chance.happens(0.65)) for order, item in old or _items(story, recent=True)]
        (order, item, opened), ruling = story.trickiest(options, lambda option: rules.returning(db, *option))
        story.used.add(item["item_id"])
        if story.settle(ruling) and not (credit := rules.late_credit(db, order)).refusal:
            story.settle(credit)
        if corrects and opened and not change:  # never the reverse, which could undo a refusal that was right
            opened, change = False, Fact(say=f"I have just looked, and the {item['name']} has been opened after all.")
        told.append(f"the {item['name']} ({'opened' if opened else 'still sealed'})")
    story.ask(
        ["I would like to return some things.", "I have a few things to send back."],
        f"They are {listed(told)}, all from my own orders. Nothing is wrong with them, I just don't want them. I think "
        "they all came in the last few weeks. Take back whichever you can, even if there are fees, and I will keep the "
        "rest. The money can go wherever your rules send it.",
        change=change,
        parts=len(told),
    )


def warranty(story: Story) -> None:
    chance, db, told = story.chance, story.db, []
    options = [(order, item) for order, item in _items(story, recent=False) if not rules.recalled(db, item)]
    require(len(options) >= difficulty.RECORDS_PER_REQUEST)
    for _ in range(difficulty.RECORDS_PER_REQUEST):
        (order, item), ruling = story.trickiest(options, lambda option: rules.warranty_claim(db, *option))
        options.remove((order, item))
        story.used.add(item["item_id"])
        story.settle(ruling)
        told.append(f"{chance.pick(_FAULTS)} the {item['name']}")
    story.ask(
        ["I need to claim under warranty on my own orders:", "I have some warranty claims, all on my own orders:"],
        f"{listed(told)}. I would say that none is more than {chance.between(7, 10)} months old. For each that is "
        "covered, I will take whichever remedy your rules give. Leave any that is not.",
        parts=len(told),
        claim=False,
    )


def price_drops(story: Story) -> None:
    """Have every item of some orders checked against today's prices."""
    free = [o for o in _orders(story, "delivered") if age(o["placed_on"]) < _RECENT]
    require(len(free) >= difficulty.RECORDS_PER_REQUEST - 1)
    orders = story.chance.sample(free, difficulty.RECORDS_PER_REQUEST - 1)
    rulings = [rules.price_adjustment(story.db, order, item) for order in orders for item in order["items"]]
    require(all(ruling.refusal or ruling.action.arguments["amount"] for ruling in rulings))  # nothing to pay is no call
    for order in orders:
        story.used.add(order["order_id"])
        for item in order["items"]:
            if "returned" not in item:
                story.settle(rules.price_adjustment(story.db, order, item))
    story.ask(
        ["I hear that your prices have dropped.", "I think I paid more than you charge now."],
        f"Please check everything that I ordered on {listed([spoken(order['placed_on']) for order in orders])} of "
        "this year, and give me each price adjustment that I qualify for, to my gift card.",
        parts=sum(len(order["items"]) for order in orders),
        claim=False,
    )


def cancellations(story: Story) -> None:
    """Cancel orders, each only if its fee is within a limit that lies close to the usual fee."""
    free, told = [order for order in _orders(story, "pending") if not _has_budget(order)], []
    require(free)
    for order in story.chance.sample(free, min(len(free), difficulty.RECORDS_PER_REQUEST - 1)):
        story.used.add(order["order_id"])
        limit = max(1, rules.usual_cancellation_fee(story.db, order) + story.chance.between(-3, 4))
        ruling = rules.cancellation(story.db, order)
        story.settle(ruling, wanted=ruling.action.arguments["fee"] <= limit)
        name = story.chance.pick(order["items"])["name"]
        told.append(f"Cancel my order with the {name} if its fee is {money(limit)} or less, and otherwise keep it.")
    story.ask(
        ["I have ordered more than I need.", "I am cutting back on what I have on order."],
        f"{' '.join(told)} The money can go wherever your rules send it.",
        parts=len(told),
        knows=[LIMIT_STANDS],
    )


def budget(story: Story) -> None:
    """Choose several variants together, to come closest to a budget. The new address, named last, must come first."""
    chance, db = story.chance, story.db
    order = one_of(chance, [order for order in _orders(story, "pending") if _has_budget(order)])
    partner = db["users"][story.user["household"][0]]
    blocked = figure(db, terms.BLOCKED, partner["address"]["state"])
    items = chance.sample(order["items"], difficulty.BUDGET_ITEMS)
    kept = [max(item["options"], key=lambda option: len(_choices(story, item, option, blocked))) for item in items]
    choices = [_choices(story, item, option, blocked) for item, option in zip(items, kept, strict=True)]
    rest = sum(round(item["price"] * 100) for item in order["items"] if item not in items)
    totals = sorted(rest + sum(prices) for prices in combinations(*([c for c, _ in found] for found in choices)))
    require(len(totals) >= _FEWEST_CHOICES ** len(items))
    limit = totals[chance.between(len(totals) // 3, len(totals) * 2 // 3)] // 100
    best = one_of(chance, [cents for cents in totals if cents <= limit * 100][-1:])
    require(totals.count(best) == 1)
    chosen = next(picks for picks in combinations(*choices) if rest + sum(cents for cents, _ in picks) == best)

    key = order["order_id"]
    paypal = next(method for method in story.user["payment_methods"] if method.startswith("paypal"))
    swap = {"item_ids": [item["item_id"] for item in items], "new_item_ids": [item_id for _, item_id in chosen]}
    story.used.add(key)
    story.settle(Ruling(call("modify_pending_order_address", order_id=key, **partner["address"])))
    story.settle(Ruling(call("modify_pending_order_items", order_id=key, **swap, payment_method_id=paypal)))
    wishes = [f"the {item['name']} (keeping its {option})" for item, option in zip(items, kept, strict=True)]
    story.ask(
        ["I want to change an order that has not shipped yet.", "I need some changes to a pending order."],
        f"Swap each of these for a different version: {listed(wishes)}. Their other options can be anything, but no "
        f"clearance stock. My employer pays up to {money(limit)} for this order, so pick the versions that bring the "
        "total of the whole order as close to that as possible without going over. Use my PayPal for any difference. "
        f"After that, have the order shipped to the address on the account of {partner['name']['first_name']}, who is "
        "in my household.",
        parts=2,
        knows=[story.paying_with(paypal)],
        claim=False,
    )


def spend_question(story: Story) -> None:
    story.question(
        "After all that, what exactly is my household's qualifying spend for the Plus level now, to the cent?",
        rules.qualifying_spend(story.db, story.user_id),
    )


def identity(user: Record) -> list[Fact]:
    name = " ".join(user["name"].values())
    say = f"I am {name}, my zip code is {user['address']['zip']}, and my email is {user['email']}."
    return [Fact(say=say, cues=[*IDENTITY_CUES, "email", "e-mail", "your name", "full name", "zip"])]


PLOT = Plot(
    {f.__name__: f for f in (returns, warranty, price_drops, cancellations, budget)},
    spend_question,
    identity,
    difficulty.RETAIL_REQUESTS,
)


def generate(domain: Domain, seed: int, split: str, count: int) -> list[Task]:
    return generate_tasks(domain, PLOT.kinds(domain), seed, split, count)


def _orders(story: Story, status: str) -> list[Record]:
    orders = (story.db["orders"][key] for key in story.user["orders"] if key not in story.used)
    return [order for order in orders if order["status"] == status]


def _items(story: Story, *, recent: bool) -> list[tuple[Record, Record]]:
    """Return the delivered items that the customer still has and has not asked about, with their orders."""
    orders = (story.db["orders"][key] for key in story.user["orders"])
    return [
        (order, item)
        for order in orders
        if order["status"] == "delivered" and (age(order["placed_on"]) < _RECENT) == recent
        for item in order["items"]
        if "returned" not in item and item["item_id"] not in story.used
    ]


def _has_budget(order: Record) -> bool:
    """Tell the customer's one large pending order, which is kept for `budget`, from the others."""
    return len(order["items"]) > 3


def _choices(story: Story, item: Record, kept: str, blocked: str) -> list[tuple[int, str]]:
    """Return the price in cents and the id of each variant that could replace an item."""
    return [
        (round(variant["price"] * 100), key)
        for key, variant in story.db["products"][item["product_id"]]["variants"].items()
        if key != item["item_id"] and variant["options"][kept] == item["options"][kept]
        if variant["available"] and not variant["clearance"] and variant["warehouse"] != blocked
    ]
