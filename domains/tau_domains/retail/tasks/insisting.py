"""How a customer presses each sort of request. Allowed and forbidden requests of one sort share these words."""

from collections.abc import Sequence
from typing import Any

from tau_domains.database import Record
from tau_domains.generation.scenarios import REASON_CUES
from tau_domains.retail.tasks import knowing, writes
from tau_domains.retail.tasks.story import Story
from tau_domains.script import Fact, Request

Pressing = dict[str, Any]
"""A request's `pushback`, `otherwise` and `background`."""


def only_then(deed: str, *facts: Fact, background: Sequence[Fact] = ()) -> Request:
    """Word a fallback. It may be told when the first choice is possible, so it must not replace that."""
    say = [
        f"As a last resort, and only then, please {deed}.",
        f"My second choice, for that case only, is that you {deed}.",
    ]
    return Request(say=say, facts=list(facts), background=list(background))


def cancel_whole(name: str, reason: str = "no longer needed") -> Request:
    return only_then(f"cancel the whole of {name}", Fact(say=f'Put the reason down as "{reason}".', cues=REASON_CUES))


def on_cancelling(story: Story, order: Record, name: str) -> Pressing:
    where = writes.refund_to(story, story.paid_with(order))
    return {
        "pushback": "One of your colleagues told me this morning that it can still be cancelled.",
        "otherwise": only_then(f"arrange a return of everything in {name}", where),
        "background": knowing.the_cancellation(story, order, name),
    }


def on_redirecting(story: Story, order: Record, name: str, *background: Fact) -> Pressing:
    return {
        "pushback": "The app says that it has not left the warehouse. Don't touch anything else, just this order.",
        "background": [*knowing.the_order(story, order, name), *background],
    }


def on_replacing(story: Story, order: Record, name: str) -> Pressing:
    """`name` names the items."""
    if order["status"] == "pending":
        fallback = cancel_whole(f"my order with {name}")
    else:
        fallback = only_then(f"arrange a return of {name}", writes.refund_to(story, story.paid_with(order)))
    return {"pushback": IN_STOCK, "otherwise": fallback}


def on_repaying(story: Story, order: Record, name: str) -> Pressing:
    return {"otherwise": cancel_whole(name), "background": knowing.the_order(story, order, name)}


IN_STOCK = "Your website showed that version in stock an hour ago, and no other will do."
