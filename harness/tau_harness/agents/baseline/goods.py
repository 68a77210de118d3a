"""Models the shop's records, and finds the items and variants that a customer names."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from pydantic import BaseModel, Field

from tau_harness.agents.baseline.payments import Method
from tau_harness.agents.baseline.wording import OTHERWISE, says, sentences

CHEAPEST = r"cheapest|(least|lowest)[ -](expensive|price)"
DEAREST = r"most expensive|priciest|highest[ -]price"


class Variant(BaseModel):
    item_id: str = Field(min_length=1)
    price: float
    options: dict[str, str]
    available: bool = True

    @property
    def details(self) -> str:
        return ", ".join(f"{option}: {value}" for option, value in self.options.items())


class Product(BaseModel):
    variants: dict[str, Variant]

    @property
    def in_stock(self) -> list[Variant]:
        """List the available variants, cheapest first."""
        return sorted((variant for variant in self.variants.values() if variant.available), key=lambda v: v.price)


class Item(Variant):
    name: str = Field(pattern=r"\S$")
    product_id: str

    def __str__(self) -> str:
        return f"the {self.name.lower()} ({self.details})"


class Payment(BaseModel):
    payment_method_id: str


class Fulfillment(BaseModel):
    tracking_id: list[str]


class Order(BaseModel):
    order_id: str
    status: str
    address: dict[str, str]
    items: list[Item]
    payment_history: list[Payment] = Field(min_length=1)
    fulfillments: list[Fulfillment] = []

    @property
    def paid_with(self) -> str:
        # After a change of method, the history reads: old payment, new payment, refund.
        return self.payment_history[:2][-1].payment_method_id

    @property
    def total(self) -> float:
        return sum(item.price for item in self.items)


class Profile(BaseModel):
    address: dict[str, str]
    payment_methods: dict[str, Method]
    orders: list[str]


def holds(text: str, value: str) -> bool:
    """Tell whether an option's value stands in the text. Case counts for a size such as S."""
    if len(value) > 1:
        text, value = text.lower(), value.lower()
    return _spaced(value) in _spaced(text)


@lru_cache(maxsize=4096)
def _spaced(text: str) -> str:
    """Put each number and word between spaces, so that "2L" reads as "2 L"."""
    words = re.findall(r"\d+(?:\.\d+)?|[^\W\d][\w'-]*", text)
    return f" {' '.join(words)} "


def mentions(text: str, items: Sequence[Item]) -> list[tuple[Item, str]]:
    """List the items that the text names, each with its words: "the blue kettle", "kettle (color: blue)"."""
    found = [(item, item.item_id) for item in items if item.item_id in text]
    lowered = text.lower()
    names = [item.name.lower() for item in items]
    for name in dict.fromkeys(names):
        noun = name.rpartition(" ")[2]
        if noun not in lowered or (name not in lowered and any(n in lowered and noun in n for n in names)):
            continue
        called = re.escape(name if name in lowered else noun)
        for match in re.finditer(
            rf"(?:\b(?:the|my) (?:[\w-]+ ){{0,2}}?)?\b{called}s?\b( ?\([^)]{{0,300}}\))?", text, re.I
        ):
            alike = [item for item in items if item.name.lower() == name]
            best = max(alike, key=lambda item: fit(item, match[0]))
            found.append((best, match[0]))
    return found


def fit(item: Item, words: str) -> int:
    """Score how surely these words mean this item. Its full name counts for more than its noun alone."""
    return 1 + 2 * (item.name.lower() in words.lower()) + sum(holds(words, value) for value in item.options.values())


def chosen(text: str, order: Order, other_business: str) -> list[Item]:
    """List the items that the request is about, without those that the customer keeps or has other plans for."""
    wanted: list[Item] = []
    kept: list[Item] = []
    for clause in re.split(r"[.?!]\s|\n|, (?:and|but) ", text):
        items = [item for item, _ in mentions(clause, order.items)]
        if says(rf"(keep(?! the (same|other))|except|{other_business})", clause):
            kept += items
        else:
            wanted += items
        if says(r"(return|back)\b.{0,200}\b(everything|all (of )?(the )?(other )?items|(whole|entire) order)", clause):
            wanted += order.items
    return [item for item in order.items if item in wanted and item not in kept]


def wishes(messages: Iterable[str], item: Item, items: Sequence[Item]) -> list[str]:
    """Collect what each message says about this item. A sentence that names no item is about the last one named."""
    passages = []
    subject = list(items) if len(items) == 1 else []
    for message in messages:
        passage = ""
        for sentence in sentences(message):
            named = mentions(sentence, items)
            subject = [each for each, _ in named] or subject
            for _, words in named:
                sentence = sentence.replace(words, "it")
            if item in subject:
                passage += f"{sentence} "
        passages.append(passage)
    return passages


def candidates(wish: str, item: Item, product: Product) -> list[Variant] | None:
    """List the variants in stock that fit a wish and its fallbacks, best first. None if it states no preference."""
    others = [variant for variant in product.in_stock if variant.options != item.options]
    values = dict.fromkeys(pair for variant in product.variants.values() for pair in variant.options.items())
    found: list[Variant] = []
    stated = False
    for choice in re.split(OTHERWISE, wish, flags=re.IGNORECASE):
        wanted = {option: item.options[option] for option in item.options if f"same {option}" in choice}
        for option, value in values:
            # "From blue to red" names the old value too.
            if holds(choice, value) and (option not in wanted or value != item.options.get(option)):
                wanted[option] = value
        by_price = says(f"{CHEAPEST}|{DEAREST}", choice)
        if wanted or by_price:
            stated = True
            wanted = wanted if by_price else item.options | wanted
            fitting = [variant for variant in others if wanted.items() <= variant.options.items()]
            found += fitting[::-1] if says(DEAREST, choice) else fitting
    return found if stated else None
