"""The builtin retail tasks. A kind of task is a plan: the sorts of request that one customer makes, in order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from tau_domains.database import Database
from tau_domains.domain import Domain
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import TRANSFER, Scenario, Unfit, generate_tasks, require
from tau_domains.retail.tasks import allowed, pressed, questions, second_thoughts
from tau_domains.retail.tasks.allowed import EVERYDAY
from tau_domains.retail.tasks.story import Story
from tau_domains.task import Task

COUNT = 120
MAX_WRITES = 5

Step = Sequence[Callable[[Story], None]]
"""The requests from which one is drawn."""

_CANCEL = [allowed.cancel_order]
_RETURN = [allowed.return_items]
_EXCHANGE = [allowed.exchange_items]
_CHANGE = [allowed.change_items]
_ANY = (*EVERYDAY, allowed.change_default_address)

# Each kind's plans. A plan that needs more orders fits fewer customers, and so is drawn less often.
_PLANS: dict[str, list[list[Step]]] = {
    "cancel": [[[allowed.cancel_all]], [_CANCEL, _CANCEL], [_CANCEL, _RETURN], [[allowed.cancel_all], _RETURN]],
    "return": [[_RETURN, questions.LOOKUPS], [[allowed.return_across_orders]], [_RETURN, _RETURN], [_RETURN, _CANCEL]],
    "exchange": [[_EXCHANGE], [_EXCHANGE, _EXCHANGE], [_EXCHANGE, _CHANGE], [[allowed.return_or_exchange]]],
    "item change": [[_CHANGE], [_CHANGE, _CHANGE], [_CHANGE, _EXCHANGE], [[allowed.cut_the_cost]]],
    "address": [[[allowed.move_house]], [[allowed.change_address], _ANY], [[allowed.change_default_address], EVERYDAY]],
    "payment": [
        [[allowed.change_payment], _ANY],
        [[pressed.pay_by_gift_card]],
        [[pressed.pay_with_a_refund]],
        [[pressed.split_payment], EVERYDAY],
    ],
    "order of writes": [[[allowed.change_items_and_more]], [EVERYDAY, [allowed.change_items_and_more]]],
    "change of mind": [[second_thoughts.ALL], [second_thoughts.ALL, EVERYDAY]],
    "refusal": [[pressed.DECLINED, EVERYDAY], [EVERYDAY, pressed.DECLINED]],
    "fallback": [[pressed.WITH_A_WRITE], [pressed.WITH_A_WRITE, EVERYDAY]],
    "hand-off": [
        [EVERYDAY, [pressed.need_a_person]],
        [EVERYDAY, pressed.DECLINED, [pressed.need_a_person]],
        [EVERYDAY, questions.LOOKUPS, [pressed.need_a_person]],
        [[pressed.need_a_person_and_a_return]],
    ],
    "many matters": [
        [EVERYDAY, pressed.WITH_A_WRITE, _ANY],
        [EVERYDAY, second_thoughts.ALL, EVERYDAY, _ANY],
        [[allowed.change_items_and_more], EVERYDAY, _ANY],
        [[allowed.cancel_all, allowed.move_house], _EXCHANGE, _RETURN],
    ],
}


def generate(domain: Domain, seed: int, split: str, count: int) -> list[Task]:
    kinds = {kind: partial(_scenario, plans) for kind, plans in _PLANS.items()}
    return generate_tasks(domain, kinds, seed, split, count)


def _scenario(plans: list[list[Step]], db: Database, user_id: str, chance: Chance) -> Scenario:
    story = Story(db, user_id, chance)
    for step in chance.pick(plans):
        chance.pick(step)(story)
    require(sum(action is not TRANSFER for action in story.actions) <= MAX_WRITES)
    if story.actions[-1] is not TRANSFER and not story.outputs:
        _closing_question(story)
    return story.scenario()


def _closing_question(story: Story) -> None:
    if story.chance.happens(0.8):
        for question in story.chance.shuffled(questions.TOTALS):
            with suppress(Unfit):
                return question(story)
    if story.chance.happens(0.2):
        story.chance.pick(questions.LOOKUPS)(story)
    return None
