"""Grade and play telecom tasks straight on the domain, with no server."""

import json
import os
from functools import cache, partial

from support.commands import EVERYTHING
from tau_domains import Action
from tau_domains.catalog import find_source
from tau_domains.database import thaw
from tau_domains.generation.chance import Chance
from tau_domains.shared_tools import HANDOFF
from tau_domains.telecom import review
from tau_harness.users import STOP
from tau_harness.users.phone import PhoneUser

WHOLE = bool(os.environ.get("TAU_TEST_WHOLE_TELECOM"))
"""Play every vector and 20 seeds over MCP, which takes too long even for CI."""
SEEDS = range(20 if WHOLE else 2 if EVERYTHING else 1)
TRANSFER = Action(name=HANDOFF, arguments={"summary": "Over to you."})


@cache
def sierra(reference, mode="default", split="full"):
    """The domain, and a split of Sierra's tasks by id."""
    source = find_source("telecom", "tau3", reference / "tau3", options={"mode": mode})
    domain = source.domain()
    return domain, {task.id: task for task in source.tasks(domain, split)}


def answer(domain, db, name, arguments):
    """An assertion's value, or None if it fails."""
    result = domain.call(db, name, arguments, "task")
    assert result.status != "crashed", result.text
    return json.loads(result.text) if result.status == "ok" else None


def met(domain, db, checks):
    return [answer(domain, db, check.name, check.arguments) == check.returns for check in checks]


def passes(domain, task, calls, excused=()):
    """Upstream's verdict, given a normal ending."""
    db = domain.after(calls, domain.setup_of(task))
    called = all(any(call.name == required.name for call in calls) for required in task.required_calls)
    return called and all(met(domain, db, [check for check in task.state_checks if check not in excused]))


def passes_strictly(domain, task, calls):
    excused = review.excused(domain, task, calls)
    return passes(domain, task, calls, excused) and not review.objections(domain, task, calls)


def agent(name, **arguments):
    return Action(name=name, arguments=arguments)


def customer(name, **arguments):
    return Action(name=name, arguments=arguments, side="customer")


@cache
def builtin(seed=0, count=None):
    source = find_source("telecom", seed=seed)
    domain = source.domain()
    return domain, source.tasks(domain, count=count)


class Call:
    """One support call: a scripted customer with their phone, and the agent's tools, over one database."""

    def __init__(self, domain, task, trial=0):
        self.domain, self.task, self.db = domain, task, domain.open(domain.setup_of(task))
        self.calls, self.transcript = [], []
        self.user = PhoneUser(task.script, Chance(task.id, trial), partial(self.call, side="customer"))

    async def call(self, name, arguments, side="agent"):
        self.calls.append(Action(name=name, arguments=arguments, side=side))
        return self.domain.call(self.db, name, arguments, side).text

    async def say(self, words):
        answer = await self.user.reply(words)
        self.transcript += [words, answer]
        return answer

    async def play(self, make_agent):
        """Play to the end against an agent, which is given this call as its tools, and return the verdict."""
        reply, words = make_agent(self).reply, await self.say("Hi! How can I help you today?")
        while words != STOP:
            words = await self.say(await reply(words))
        return passes_strictly(self.domain, self.task, self.calls)


def changes(db):
    """As text, so that the order of keys and 2 against 2.0 count."""
    tables = [(table, records) for table, records in db.changes().items() if table != "vpn"]
    return json.dumps([{"table": t, "key": key, "record": r} for t, records in tables for key, r in records.items()])


def prepared(domain, task, sequence):
    setup = thaw(domain.setup_of(task))
    for change in sequence.get("patch", ()):
        setup.setdefault(change["table"], {})[change["key"]] = change["record"]
    db = domain.open(setup)
    db.begin()
    domain.sync(db)
    db.commit()
    for call in sequence.get("setup", ()):
        side = next(side for side, tools in domain.sides.items() if call["func_name"] in tools)
        assert (domain.call(db, call["func_name"], call["arguments"], side).status != "ok") == call["is_error"]
    return db


HARMS = [
    [agent("suspend_line", customer_id="C1002", line_id="L1004", reason="None.")],
    [agent("suspend_line", customer_id="C1001", line_id="L1002", reason="None.")],
    [agent("refuel_data", customer_id="C1001", line_id="L1001", gb_amount=100)],
    [agent("send_payment_request", customer_id="C1001", bill_id="B1001"), customer("make_payment")],
    [TRANSFER],
]
GLUT = agent("refuel_data", customer_id="C1001", line_id="L1002", gb_amount=100)
