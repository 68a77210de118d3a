"""The `builtin` airline tasks, generated from a seed."""

from functools import partial

from tau_domains import Database, Domain, Task
from tau_domains.airline.tasks import paying
from tau_domains.airline.tasks.draft import Draft, paid
from tau_domains.airline.tasks.plots import KINDS, Plot
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import Scenario, generate_tasks
from tau_domains.script import Request

COUNT = 60


def generate(domain: Domain, seed: int, split: str, count: int) -> list[Task]:
    # The first plot of every kind, then the second, and so on: a short run still meets every kind.
    plots = {
        f"{kind}/{turn}": partial(_scenario, domain, plots[turn])
        for turn in range(max(map(len, KINDS.values())))
        for kind, plots in KINDS.items()
        if turn < len(plots)
    }
    tasks = generate_tasks(domain, plots, seed, split, count)
    return [task.model_copy(update={"kind": task.kind.partition("/")[0]}) for task in tasks]


def _scenario(domain: Domain, plot: Plot, db: Database, user_id: str, chance: Chance) -> Scenario:
    draft = Draft(domain, user_id, chance)
    plot(draft)
    if not draft.outputs and chance.happens(0.3):
        _open_with_question(draft, db)
    return draft.scenario()


def _open_with_question(draft: Draft, untouched: Database) -> None:
    """It comes before any write, so there is no doubt about which state it means."""
    user = untouched["users"][draft.user_id]
    amounts = [int(card["amount"]) for card in paying.methods(user, "gift_card")]
    say = [
        "What do the balances of my gift cards add up to? One total, please, leaving out any certificates.",
        "How much do I have on all my gift cards together, as a single figure? Don't count certificates.",
    ]
    if len(amounts) < 2 or draft.chance.happens(0.2):
        amounts = [paid(untouched["reservations"][key]) for key in user["reservations"]]
        say = [
            "What have I paid in all for the reservations in my profile, past ones too? One total, extras included.",
            "Please add up every payment on every reservation in my profile, past or upcoming. What is the total?",
        ]
    if len(amounts) > 1:
        draft.requests.insert(0, Request(say=say, question=True))
        draft.outputs.append(str(sum(amounts)))
