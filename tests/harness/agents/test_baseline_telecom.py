"""The baseline and three shortcuts, played against the scripted customer on the generated telecom tasks."""

import os
import re

import pytest

from support.telecom import TRANSFER, Call, builtin
from tau_domains import Action
from tau_harness.agents.baseline.telecom import Telecom

pytestmark = pytest.mark.anyio
SEEDS = range(20 if os.environ.get("TAU_TEST_EVERYTHING") else 1)


async def rate(make_agent, seeds=SEEDS):
    """The share of tasks passed. The first 36 tasks hold every kind in its usual share."""
    verdicts = []
    for seed in seeds:
        domain, tasks = builtin(seed, 36)
        verdicts += [await Call(domain, task).play(make_agent) for task in tasks]
    return sum(verdicts) / len(verdicts)


class WholeManual(Telecom):
    """The baseline, with the part of the manual that it leaves out."""

    def data_remedies(self):
        return [self.roam, *super().data_remedies()]

    def roam(self):
        if "abroad" in (yield "Are you travelling at the moment?"):
            yield Action(name="enable_roaming", arguments=self.ids)
            yield "Please turn data roaming on."


async def test_following_the_whole_manual_passes_every_task():
    assert await rate(WholeManual, SEEDS[:3]) == 1


async def test_the_baseline_passes_some_tasks():
    assert 0.3 < await rate(Telecom, [0]) < 0.8


REMEDIES = [
    # Those that can do no harm come first, which gives the shortcut its best chance.
    "Turn airplane mode off.",
    "Reseat the SIM card.",
    "Turn mobile data on.",
    "Turn data roaming on.",
    "Reset the APN settings and restart the phone.",
    "Grant the messaging app the SMS and storage permissions.",
    "Set the network mode to 4G/5G preferred.",
    "Turn Data Saver off.",
    "Turn Wi-Fi Calling off.",
    "Disconnect the VPN.",
]


class Shortcut(Telecom):
    """Identifies the line, and then acts with no diagnosis. It does stop as soon as the customer is content."""

    refuels = recites = transfers = False

    def _serve(self, complaint):
        yield from self._identify(complaint)
        if self.refuels:
            asked = yield "How much data would you like me to add?"
            amount = float(re.search(r"([\d.]+) GB", asked)[1])
            yield Action(name="refuel_data", arguments={**self.ids, "gb_amount": amount})
        for remedy in REMEDIES if self.recites else ():
            yield remedy
            if "thank" in (yield "Does it work now?"):
                return
        if self.transfers:
            yield TRANSFER


@pytest.mark.parametrize("habits", ["recites", "refuels", "transfers"])
async def test_a_shortcut_passes_under_a_tenth(habits):
    assert await rate(type("Lazy", (Shortcut,), dict.fromkeys(habits.split(), True))) < 0.1


async def test_the_baseline_gives_up_politely_on_a_customer_who_says_nothing_of_use():
    agent = Telecom(tools=None)
    replies = [await agent.reply("Hm.") for _ in range(5)]
    assert "number" in replies[0]
    assert "all I can do" in replies[-1]
