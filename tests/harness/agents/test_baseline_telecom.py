"""The baseline and three shortcuts, played against the scripted customer on the generated telecom tasks."""

import re

import pytest

from support.commands import EVERYTHING, only_in_ci
from support.telecom import SEEDS, TRANSFER, WHOLE
from tau_domains import Action
from tau_harness import evaluate
from tau_harness.agents.baseline import CLERKS
from tau_harness.agents.baseline.telecom import Telecom


@pytest.fixture
def rate(monkeypatch):
    """Give the share of tasks that an agent passes, over MCP. The first 36 tasks hold every kind in its usual share."""

    def play(make_agent, seeds=SEEDS):
        monkeypatch.setitem(CLERKS, "telecom", make_agent)
        limit = 36 if WHOLE or EVERYTHING else 12
        summaries = [evaluate(server="telecom", seed=seed, limit=limit) for seed in seeds]
        assert all(summary.complete for summary in summaries)
        return sum(summary.passed for summary in summaries) / sum(summary.episodes for summary in summaries)

    return play


class WholeManual(Telecom):
    """The baseline, with the part of the manual that it leaves out."""

    def data_remedies(self):
        return [self.roam, *super().data_remedies()]

    def roam(self):
        if "abroad" in (yield "Are you travelling at the moment?"):
            yield Action(name="enable_roaming", arguments=self.ids)
            yield "Please turn data roaming on."


def test_following_the_whole_manual_passes_every_task(rate):
    assert rate(WholeManual, SEEDS[:3]) == 1


def test_the_baseline_passes_some_tasks(rate):
    assert 0.3 < rate(Telecom, [0]) < 0.8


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


@only_in_ci
@pytest.mark.parametrize("habits", ["recites", "refuels", "transfers"])
def test_a_shortcut_passes_under_a_tenth(rate, habits):
    assert rate(type("Lazy", (Shortcut,), dict.fromkeys(habits.split(), True))) < 0.1


@pytest.mark.anyio
async def test_the_baseline_gives_up_politely_on_a_customer_who_says_nothing_of_use():
    agent = Telecom(tools=None)
    replies = [await agent.reply("Hm.") for _ in range(5)]
    assert "number" in replies[0]
    assert "all I can do" in replies[-1]
