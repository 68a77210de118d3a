"""Ways to ask for another variant of an item. Each gives words that exactly one available variant answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tau_domains.database import Record
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import Unfit, listed, one_of, require
from tau_domains.retail.tasks.story import Story


class Wish(NamedTuple):
    item: Record
    variant: Record
    words: str
    """What follows "I want"."""
    ranked: Sequence[Record] = ()
    """The variants in stock that meet the words, best first."""


def wish(story: Story, item: Record) -> Wish:
    variants = variants_of(story, item)
    for way in story.chance.shuffled(_WAYS):
        try:
            ranked, words = way(story.chance, item, variants)
        except Unfit:
            continue
        # Where the best match is the item itself, an agent could fairly keep it or take the runner-up.
        if ranked[0]["item_id"] != item["item_id"]:
            return Wish(item, ranked[0], words, others(item, ranked))
    raise Unfit


def variants_of(story: Story, item: Record) -> list[Record]:
    return list(story.db["products"][item["product_id"]]["variants"].values())


def in_stock(variants: list[Record]) -> list[Record]:
    return [variant for variant in variants if variant["available"]]


def by_price(variants: list[Record]) -> list[Record]:
    """Those in stock, cheapest first."""
    ranked = sorted(in_stock(variants), key=lambda variant: variant["price"])
    require(ranked)
    return ranked


def others(item: Record, variants: list[Record]) -> list[Record]:
    return [variant for variant in variants if variant["item_id"] != item["item_id"]]


def spelled_out(item: Record, variant: Record) -> str:
    changes = [f"the {key} changed to {variant['options'][key]}" for key in _differing(item, variant)]
    rest = ", with the other options as they are now" if len(changes) < len(item["options"]) else ""
    return listed(changes) + rest


def _differing(item: Record, variant: Record) -> list[str]:
    return [key for key, value in item["options"].items() if variant["options"][key] != value]


def _having(variants: list[Record], key: str, value: str) -> list[Record]:
    return [variant for variant in variants if variant["options"][key] == value]


def _values(variants: list[Record], key: str) -> list[str]:
    return list(dict.fromkeys(variant["options"][key] for variant in variants))


def _exact(chance: Chance, item: Record, variants: list[Record]) -> tuple[list[Record], str]:
    variant = one_of(chance, [v for v in in_stock(variants) if len(_differing(item, v)) in (1, 2)])
    return [variant], spelled_out(item, variant)


def _second_choice(chance: Chance, item: Record, variants: list[Record]) -> tuple[list[Record], str]:
    near = [variant for variant in variants if len(_differing(item, variant)) in (1, 2)]
    in_luck = chance.happens(0.3)
    first = one_of(chance, [variant for variant in near if variant["available"] == in_luck])
    second = one_of(chance, others(first, in_stock(near)))
    # In full, or "the other options" could be read as those of the first choice.
    options = ", ".join(f"{key}: {value}" for key, value in second["options"].items())
    words = f"{spelled_out(item, first)}. Only if that is out of stock, I want this version ({options})"
    return in_stock([first, second]), words


def _extreme(chance: Chance, item: Record, variants: list[Record]) -> tuple[list[Record], str]:
    step, word = chance.pick(((1, "cheapest"), (-1, "most expensive")))
    key = chance.pick(list(item["options"]))
    if chance.happens(0.3):
        return by_price(variants)[::step], f"the {word} version in stock, whatever its options"
    ranked = by_price(_having(variants, key, item["options"][key]))[::step]
    return ranked, f"the {word} version in stock that has the same {key} as now. Its other options don't matter"


def _cheapest_preferred(chance: Chance, item: Record, variants: list[Record]) -> tuple[list[Record], str]:
    key = chance.pick(list(item["options"]))
    values = [value for value in chance.shuffled(_values(variants, key)) if value != item["options"][key]]
    require(len(values) > 1)
    # A value that is sold out goes first, or the fallback would hardly ever be needed.
    first, second = sorted(values, key=lambda value: bool(in_stock(_having(variants, key, value))))[:2]
    stock = by_price(variants)
    ranked = _having(stock, key, first) + _having(stock, key, second)
    require(ranked)
    return ranked, (
        f"the cheapest version in stock whose {key} is {first}, or if there is none, the cheapest whose {key} is "
        f"{second}. Its other options don't matter"
    )


def _largest(chance: Chance, item: Record, variants: list[Record]) -> tuple[list[Record], str]:
    key = one_of(chance, [key for key, value in item["options"].items() if value.split()[0].isdigit()])

    def measure(variant: Record) -> int:
        return int(variant["options"][key].split()[0])

    larger = [v for v in in_stock(variants) if _differing(item, v) == [key] and measure(v) > measure(item)]
    require(larger)
    ranked = sorted(larger, key=measure, reverse=True)
    return ranked, f"the greatest {key} that is in stock with the other options as they are now"


def _within_price(chance: Chance, item: Record, variants: list[Record]) -> tuple[list[Record], str]:
    ranked = by_price([v for v in others(item, variants) if v["price"] <= item["price"]])[::-1]
    return ranked, "a different version: the most expensive in stock that costs no more than I paid for mine"


_WAYS: tuple[Callable[[Chance, Record, list[Record]], tuple[list[Record], str]], ...] = (
    _exact,
    _exact,
    _second_choice,
    _second_choice,
    _extreme,
    _cheapest_preferred,
    _largest,
    _largest,
    _within_price,
)
