"""Serves retail customers by rules that follow the shop's policy."""

import re

from tau_harness.agents.baseline import goods
from tau_harness.agents.baseline.clerk import Ask, Change, Clerk, Decline, Plan, failed, payer
from tau_harness.agents.baseline.goods import Item, Order, Product, Profile, Variant
from tau_harness.agents.baseline.payments import Method, named
from tau_harness.agents.baseline.wording import listing, money, says

# The repeats are bounded, so that no text takes more than linear time.
EMAIL = re.compile(r"\b[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]+)+")
_NAME = r"(?=\b([A-Z][\w'-]{1,40}) ([A-Z][\w'-]{1,40}))"
_INTRODUCTION = r"(?i)\b(?:name is|name's|I am|I'm|this is) ([\w'-]+) ([\w'-]+)"
ADDRESS = re.compile(
    r"\b(?P<address1>\d+ [\w .'-]{1,80}+), (?:(?P<address2>[\w #.]{0,40}\d\w{0,9}), )?(?P<city>[A-Za-z .'-]{1,60}), "
    r"(?P<state>[A-Z]{2}),? (?:USA,? )?(?P<zip>\d{5})"
)
_RETURN = r"return|(send|ship)\b.{0,40}\bback|money back"
_SWAP = r"exchang|swap|replace|(different|another|(change|modify)\b.{0,20}) (option|version|item|size|colou?r)"
_REASONS = {
    "ordered by mistake": r"mistake|accident|the wrong|error|never meant|didn't mean",
    "no longer needed": r"no longer|any ?more|(don't|do not) need|no use|do without|plans|elsewhere|changed my mind",
}


class Retail(Clerk):
    services = "cancellations, returns, exchanges, and changes to orders and addresses"
    emergencies = (
        r"charge\b.{0,40}\b(never|not|didn't) (made|make|recogni)|unauthori[sz]ed|fraud",
        r"hacked|(got|broke|broken|logged) into my account",
        r"injur|(cut|burned|burnt|hurt) (me|my)",
        r"(close|delete) my account",
    )
    _last_order = ""

    def topics(self) -> dict[Plan, str]:
        return {
            self._change_address: r"(?<!email )address",
            self._change_payment: r"(change|switch|move|split|update)\b.{0,40}\bpayment|to pay\b.{0,20}\border",
            self._cancel: r"cancel|call off|(taken?|remove)\b.{0,30}\b(off|from|out of) (the|my|that) order",
            self._swap: _SWAP,
            self._return: _RETURN,
        }

    async def identify(self) -> str:
        emails = EMAIL.findall(self.text)[-1:]
        zips = re.findall(r"(?i)\b(?:zip|postal)\D{0,30}(\d{5})\b", self.text) or re.findall(r"\b\d{5}\b", self.text)
        names = (re.findall(_INTRODUCTION, self.said[-1]) + re.findall(_NAME, self.text)[::-1])[:3]
        attempts = [("find_user_id_by_email", {"email": email}) for email in emails] + [
            ("find_user_id_by_name_zip", {"first_name": first, "last_name": last, "zip": code})
            for first, last in names
            for code in zips[-1:]
        ]
        for tool, arguments in attempts:
            if not failed(result := await self.look_up(tool, **arguments)):
                return result
        opening = "I could not find an account with those details." if attempts else "I'll be glad to help."
        raise Ask(f"{opening} Could you give me your email address, or your full name and zip code?")

    async def _profile(self) -> Profile:
        return await self.read(Profile, "get_user_details", user_id=self.user_id)

    async def _methods(self, order: Order) -> list[Method]:
        return named(self.said, (await self._profile()).payment_methods.values(), order.paid_with)

    async def _orders(self) -> list[Order]:
        """Read the orders that the customer quotes, or else all of theirs."""
        own = (await self._profile()).orders
        quoted = [f"#W{digits}" for digits in re.findall(r"(?i)\bW(\d{7})\b", self.text)]
        if quoted and quoted[-1] not in own:
            raise Decline(f"order {quoted[-1]} is not on your account, and I can only help with your own orders")
        return [await self.read(Order, "get_order_details", order_id=each) for each in quoted[-1:] or own]

    async def _order(self, *statuses: str) -> Order:
        """Find the order that the customer means. It must have one of these statuses, if any are given."""
        orders = await self._orders()
        if not orders:
            raise Decline("there are no orders on your account")

        def likelihood(order: Order) -> tuple[list[int], bool, bool]:
            fits = [sum(goods.fit(*pair) for pair in goods.mentions(words, order.items)) for words in self.said]
            spoken_of = order.order_id == self._last_order and says(r"(it|that order|same order)\b", self.said[0])
            return fits, spoken_of, order.status in statuses

        order, *rest = sorted(orders, key=likelihood, reverse=True)
        if rest and likelihood(rest[0]) == likelihood(order):
            raise Ask("Which order is this about? The order number or the items in it will do.")
        self._last_order = order.order_id
        if statuses and order.status not in statuses:
            needed = " or ".join(statuses)
            raise Decline(f"the status of order {order.order_id} is '{order.status}', and it would have to be {needed}")
        return order

    async def _pending(self) -> list[Order]:
        if not says(r"(all|every|each|both)\b.{0,20}\borders?\b", self.said[0]):
            return [await self._order("pending")]
        if orders := [order for order in await self._orders() if order.status == "pending"]:
            return orders
        raise Decline("you have no pending orders")

    async def _cancel(self) -> list[Change]:
        orders = await self._pending()
        if says(r"cancel (just|only)|the rest of|(?<!call )(off|from|out of) (the|my|that) order", self.said[0]):
            raise Decline("an order can only be cancelled whole, so single items cannot be taken out")
        reasons = [reason for words in self.said for reason, keywords in _REASONS.items() if says(keywords, words)]
        if not reasons:
            raise Ask("What is the reason for cancelling: is it no longer needed, or was it ordered by mistake?")
        return [
            Change(
                f"cancel order {order.order_id} as '{reasons[-1]}' and refund {money(order.total)}",
                f"Order {order.order_id} is cancelled, and {money(order.total)} goes back to the method that paid.",
                "cancel_pending_order",
                {"order_id": order.order_id, "reason": reasons[-1]},
                refund=order.total,
            )
            for order in orders
        ]

    async def _change_address(self) -> list[Change]:
        for_profile = says("default|profile|account", self.said[0])
        orders = await self._pending() if not for_profile or says("orders?", self.said[0].split("not ")[0]) else []
        if typed := list(ADDRESS.finditer(self.text)):
            address = {**typed[-1].groupdict(""), "country": "USA"}
        elif not for_profile and says("default|profile", self.text):
            address = (await self._profile()).address
        else:
            raise Ask("What is the new address? Please give the street, unit, city, two-letter state and zip code.")
        written = ", ".join(filter(None, map(address.get, ["address1", "address2", "city", "state", "zip"])))
        targets = [("your default address", "modify_user_address", {"user_id": self.user_id})] if for_profile else []
        targets += [
            (f"the address of order {order.order_id}", "modify_pending_order_address", {"order_id": order.order_id})
            for order in orders
        ]
        return [
            Change(f"change {what} to {written}", f"I have changed {what} to {written}.", tool, key | address)
            for what, tool, key in targets
        ]

    async def _change_payment(self) -> list[Change]:
        order = await self._order("pending")
        if says("split|half", self.said[0]):
            raise Decline("a payment cannot be split between methods")
        choices = [method for method in await self._methods(order) if method.id != order.paid_with]
        if not choices:
            raise Ask("Which other payment method from your profile would you like to use?")
        method = payer(choices, order.total)
        what = f"the payment of {money(order.total)} for order {order.order_id} to {method}"
        arguments = {"order_id": order.order_id, "payment_method_id": method.id}
        return [Change(f"move {what}", f"I have moved {what}.", "modify_pending_order_payment", arguments)]

    async def _return(self) -> list[Change]:
        order = await self._order("delivered")
        items = goods.chosen(self.text, order, other_business="exchang")
        if not items:
            raise Ask(f"Which items of order {order.order_id} would you like to return?")
        choices = await self._methods(order)
        if not choices:
            raise Ask("Which payment method should get the refund: the original one, or a gift card?")
        allowed = [method for method in choices if method.id == order.paid_with or method.source == "gift_card"]
        if not allowed:
            raise Decline("a refund can only go to the method that paid for the order, or to a gift card")
        refund = sum(item.price for item in items)
        return [
            Change(
                f"return {listing(map(str, items))} from order {order.order_id}, {allowed[0].settles(-refund)}. "
                "An order can have only one return, so this must be every item",
                f"I have requested the return, {allowed[0].settles(-refund)}. You will get instructions by email.",
                "return_delivered_order_items",
                {
                    "order_id": order.order_id,
                    "item_ids": [item.item_id for item in items],
                    "payment_method_id": allowed[0].id,
                },
                refund=refund,
            )
        ]

    async def _swap(self) -> list[Change]:
        order = await self._order("pending", "delivered")
        items = goods.chosen(self.text, order, other_business="return")
        if not items:
            raise Ask(f"Which items of order {order.order_id} would you like to change?")
        pairs = [(item, await self._replacement(item, items)) for item in items]
        difference = round(sum(new.price - old.price for old, new in pairs), 2)
        method = payer(await self._methods(order), difference)
        swaps = listing(f"{old} for the one with {new.details}" for old, new in pairs)
        return [
            Change(
                f"exchange {swaps} in order {order.order_id}, {method.settles(difference)}. "
                "This can be done only once for an order, so this must be every item",
                f"I have arranged the exchange in order {order.order_id}, {method.settles(difference)}.",
                "modify_pending_order_items" if order.status == "pending" else "exchange_delivered_order_items",
                {
                    "order_id": order.order_id,
                    "item_ids": [old.item_id for old, _ in pairs],
                    "new_item_ids": [new.item_id for _, new in pairs],
                    "payment_method_id": method.id,
                },
                refund=max(-difference, 0),
            )
        ]

    async def _replacement(self, item: Item, items: list[Item]) -> Variant:
        product = await self.read(Product, "get_product_details", product_id=item.product_id)
        for wish in reversed(goods.wishes(self.said, item, items)):
            if (found := goods.candidates(wish, item, product)) is not None:
                if not found:
                    raise Decline(f"that version of the {item.name.lower()} is not in stock")
                return found[0]
        if says("identical|exact(ly the)? same|same one", self.text):
            raise Decline("an item cannot be replaced by an identical one")
        raise Ask(f"Which options would you like for the new {item.name.lower()}?")

    async def answer(self) -> str:
        if says(f"{goods.CHEAPEST}|{goods.DEAREST}|in stock|available", self.text):
            return await self._describe_stock()
        if says("balance", self.text):
            cards = [card for card in (await self._profile()).payment_methods.values() if card.source == "gift_card"]
            return f"Your gift card balance is {money(sum(card.funds for card in cards))}."
        if not says("track|status|paid|pay|cost", self.text):
            raise Decline("I have no answer to that question")
        order = await self._order()
        if says("track|status", self.text):
            numbers = [number for parcel in order.fulfillments for number in parcel.tracking_id]
            tracking = f"Its tracking id is {listing(numbers)}." if numbers else "It has no tracking id."
            return f"The status of order {order.order_id} is '{order.status}'. {tracking}"
        items = [item for item, _ in goods.mentions(self.said[0], order.items)] or order.items
        return f"You paid {money(sum(item.price for item in items))} for {listing(map(str, items))}."

    async def _describe_stock(self) -> str:
        catalogue = await self.read(dict[str, str], "list_all_product_types")
        names = [name for name in catalogue if name.lower() in self.text.lower()]
        if not names:
            raise Ask("Which product do you mean?")
        name = max(names, key=len)
        stock = (await self.read(Product, "get_product_details", product_id=catalogue[name])).in_stock
        if not stock or says("how many", self.text):
            return f"We have {len(stock)} versions of the {name.lower()} in stock."
        word, variant = ("most expensive", stock[-1]) if says(goods.DEAREST, self.text) else ("cheapest", stock[0])
        return f"The {word} {name.lower()} in stock ({variant.details}) costs {money(variant.price)}."
