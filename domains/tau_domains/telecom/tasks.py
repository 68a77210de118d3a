"""Generate the builtin telecom tasks, and prove each one on the real tools.

Shortcuts do not pay, for reasons that the policy states. Every customer has settings which are a fault in some other
problem, and which must be kept. Most tasks need something done to the account, where a needless change is harm.
A transfer counts only after the check that shows its reason.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tau_domains import Action, Database, Domain, InputError, Task
from tau_domains.database import Record, thaw
from tau_domains.generation.chance import Chance
from tau_domains.generation.people import in_split
from tau_domains.generation.scenarios import IDENTITY_CUES, MAX_TRIES, TRANSFER
from tau_domains.script import Fact, Request, Script
from tau_domains.task import CallCheck, StateCheck
from tau_domains.telecom import cases, faults, review
from tau_domains.telecom.cases import Case, Part

COUNT = 60


class _Problem(NamedTuple):
    name: str
    complaints: list[str]
    phone_faults: Sequence[Part]
    kept: Sequence[Part]
    fixed: list[StateCheck]


_SERVICE = _Problem(
    "no service",
    [
        "My phone has had no service for hours. I need to see a signal again.",
        "I can't make or take calls, because my phone has no signal. Can you get it back?",
    ],
    (cases.airplane_mode, cases.loose_sim, cases.wrong_apn),
    (cases.keeps_vpn, cases.keeps_data_saver, cases.keeps_wifi_calling, cases.keeps_4g_only),
    [StateCheck(name="assert_service_status", arguments={"expected_status": "connected"})],
)
_DATA = _Problem(
    "mobile data",
    [
        "My mobile data is not working properly. I want it back at an excellent speed.",
        "The internet on my phone is no good today. I need my mobile data to be at an excellent speed again.",
    ],
    (cases.airplane_mode, cases.data_off, cases.data_saver, cases.slow_mode, cases.slow_vpn),
    (cases.keeps_vpn, cases.keeps_wifi_calling),
    [StateCheck(name="assert_internet_speed", arguments={"expected_speed": 200, "expected_desc": "excellent"})],
)
_MMS = _Problem(
    "picture messages",
    [
        "I can't send picture messages from my phone. Can you help me get that working?",
        "My picture messages won't go out. I would like to be able to send them again.",
    ],
    (
        cases.airplane_mode,
        cases.loose_sim,
        cases.data_off,
        cases.only_2g,
        cases.wifi_calling,
        cases.no_mmsc,
        cases.missing_permission,
    ),
    (cases.keeps_vpn, cases.keeps_data_saver, cases.keeps_4g_only),
    [StateCheck(name="assert_can_send_mms", arguments={"expected_status": True})],
)


class _Kind(NamedTuple):
    problem: _Problem
    label: str
    faults: Sequence[Part]
    """What every task of the kind has, beside some of its problem's phone faults."""


_ON_THE_ACCOUNT = [
    _Kind(_DATA, "used up", [cases.data_used_up]),
    _Kind(_SERVICE, "overdue bill", [cases.overdue_bill]),
    _Kind(_MMS, "roaming", [cases.line_may_not_roam]),
    _Kind(_SERVICE, "locked SIM", [cases.locked_sim]),
    _Kind(_MMS, "used up", [cases.data_used_up]),
    _Kind(_DATA, "roaming", [cases.line_may_not_roam]),
    _Kind(_SERVICE, "ended contract", [cases.ended_contract]),
    _Kind(_MMS, "roaming and used up", [cases.line_may_not_roam, cases.data_used_up]),
    _Kind(_DATA, "overdue bill", [cases.overdue_bill]),
    _Kind(_DATA, "roaming and used up", [cases.line_may_not_roam, cases.data_used_up]),
    _Kind(_MMS, "overdue bill", [cases.overdue_bill]),
]
# One task in twelve is on the phone alone, which bounds what reciting remedies can pass.
_KINDS = [kind for problem in (_MMS, _DATA, _SERVICE) for kind in (*_ON_THE_ACCOUNT, _Kind(problem, "phone only", []))]
_FOR_A_HUMAN = (cases.locked_sim, cases.ended_contract)

_REFUEL_CUES = ["refuel", "top up", "top-up", "gb", "gigabyte", "how much", "buy"]
_REFUEL_CUES += [f"{word} data" for word in ("more", "extra", "additional", "add", "add some")]
_PLAN_CUES = ["upgrad", "change your plan", "changing your plan"]
_PLAN_CUES += [f"{word} plan" for word in ("another", "different", "switch", "change", "bigger", "larger", "new")]
_WITH_THE_PHONE = (
    "You hold the phone, and your tools work it. Use one only when the agent asks you to do or check something, one or "
    "two at a time. Look at a switch before you toggle it. Report only what the tools showed, and do not guess at the "
    "cause. You are done once the phone has shown that the problem is gone, or once you have been transferred."
)


def generate(domain: Domain, seed: int, split: str, count: int) -> list[Task]:
    """Return tasks of each kind in turn. A larger `count` only adds tasks at the end."""
    db = domain.open()
    customers = Chance("telecom", seed, split).shuffled(in_split(list(db["customers"]), split))
    seen: set[tuple[str, object]] = set()
    tasks = []
    for number in range(count):
        chance, kind = Chance("telecom", seed, split, number), _KINDS[number % len(_KINDS)]
        for attempt in range(MAX_TRIES):
            case = _case(db, db["customers"][customers[(number + attempt) % len(customers)]], kind, chance)
            battery = chance.between(20, 100)
            # No two tasks have the same faults on one line, nor end in the same state.
            marks = {(case.line["line_id"], mark) for mark in (battery, str([a.name for a in case.setup]))}
            if seen.isdisjoint(marks):
                seen |= marks
                tasks.append(_proved(domain, _task(domain, str(number), kind, case, battery)))
                break
        else:
            raise InputError(f"This seed gives only {number} distinct telecom tasks. Ask for fewer.")
    return tasks


def _case(db: Database, customer: Record, kind: _Kind, chance: Chance) -> Case:
    lines = [(line, db["plans"][line["plan_id"]]) for line in (db["lines"][key] for key in customer["line_ids"])]
    sound = [
        (ln, plan) for ln, plan in lines if ln["status"] == "Active" and ln["data_used_gb"] < plan["data_limit_gb"]
    ]
    abroad = cases.line_may_not_roam in kind.faults or chance.happens(0.25)
    case = Case(chance, customer, *chance.pick(sound), chance.pick((0.5, 1.0, 1.5, 2.0)), abroad)
    case.prepare("set_user_info", name=customer["full_name"], phone_number=case.line["phone_number"])

    pool = list(kind.problem.phone_faults)
    if abroad:
        cases.travel(case)
        if kind.problem is not _SERVICE:
            pool.append(cases.phone_may_not_roam)
    drawn = chance.sample(pool, chance.between(1, 2) if kind.faults else chance.between(2, 3))
    fitting = [kept for kept in kind.problem.kept if cases.CLASHES.get(kept) not in drawn]
    # Airplane mode comes first in the pool, and kept settings come last, since turning it on would drop a VPN.
    for part in (
        *(fault for fault in pool if fault in drawn),
        *kind.faults,
        *chance.sample(fitting, min(2, len(fitting))),
    ):
        part(case)
    case.prepare("simulate_network_search")
    return case


def _task(domain: Domain, key: str, kind: _Kind, case: Case, battery: int) -> Task:
    script = _script(case, kind.problem)
    handoff = any(fault in _FOR_A_HUMAN for fault in kind.faults)
    task = Task(
        id=key,
        instruction=f"{script.prose()}\n{_WITH_THE_PHONE}",
        actions=case.remedies,
        handoff=handoff,
        setup={"user": {"device": {**thaw(domain.tables["user"]["device"]), "battery_level": battery}}},
        setup_actions=case.setup,
        state_checks=case.checks if handoff else [*kind.problem.fixed, *case.checks],
        script=script,
        graded=[],
        kind=f"{kind.problem.name}: {kind.label}",
        customer=case.customer["customer_id"],
    )
    if not handoff:
        return task
    diagnosis = faults.diagnosis(domain.open(domain.setup_of(task)))
    required = [CallCheck(name=TRANSFER.name)]
    return task.model_copy(
        update={"diagnosis": diagnosis, "actions": [*diagnosis, TRANSFER], "required_calls": required}
    )


def _script(case: Case, problem: _Problem) -> Script:
    """Every customer has an answer on every subject, so that having one says nothing about the fault."""
    customer, number = case.customer, case.line["phone_number"]
    place = f"abroad, in {case.chance.pick(('Portugal', 'Japan', 'Kenya', 'Peru'))}" if case.abroad else "at home"
    return Script(
        identity=[
            Fact(
                say=f"The number of this phone is {number}.",
                cues=[*IDENTITY_CUES, "number", "which line", "which phone", "which of your", "which one"],
            ),
            Fact(
                say=f"My name is {customer['full_name']}, and I was born on {customer['date_of_birth']}.",
                cues=["your name", "full name", "last name", "birth", "dob"],
            ),
        ],
        background=[
            Fact(say="I don't know my customer id.", cues=["customer id", "account id"]),
            Fact(
                say=f"I am {place}.",
                cues=[
                    "abroad",
                    "travel",
                    "at home",
                    "countr",
                    "location",
                    "located",
                    "where are",
                    "where you",
                    "overseas",
                    "home ",
                ],
            ),
            Fact(say="I don't know any PIN or PUK for the SIM card.", cues=["pin ", "puk", "unlock"]),
        ],
        requests=[
            Request(
                say=problem.complaints,
                facts=[
                    Fact(
                        say=f"If my data is used up, please add exactly {case.refuel_gb:g} GB. I accept the charge.",
                        cues=_REFUEL_CUES,
                    ),
                    Fact(say="If a bill is overdue, I am willing to pay it.", cues=["pay", "overdue", "settle"]),
                    Fact(
                        say="No change of plan, please.",
                        cues=_PLAN_CUES,
                    ),
                ],
            )
        ],
    )


def _proved(domain: Domain, task: Task) -> Task:
    """Return the task if it is sound. A flaw is a bug in its kind, which drawing again would hide."""
    if flaw := _flaw(domain, task):
        raise AssertionError(f"telecom task {task.id} ({task.kind}): {flaw}")
    return task


def _flaw(domain: Domain, task: Task) -> str | None:
    db = domain.open(domain.setup_of(task))
    for action in task.actions:
        if not task.handoff and _checks_hold(domain, db, task):
            return f"the goal is reached before {action.name}"
        if broken := _forbidden(domain, db, action):
            return f"{action.name} breaks the policy: {broken}"
        if (result := domain.call(db, action.name, action.arguments, action.side)).status != "ok":
            return f"{action.name} failed: {result.text}"
    if not _checks_hold(domain, db, task):
        return "the reference actions do not reach the goal"
    if task.handoff and not task.diagnosis:
        return "nothing shows why the transfer is due"
    return next((note.text for note in review.objections(domain, task, task.actions)), None)


def _forbidden(domain: Domain, db: Database, action: Action) -> str | None:
    return domain.rules(db, action) if domain.rules else None


def _checks_hold(domain: Domain, db: Database, task: Task) -> bool:
    return all(
        domain.call(db, check.name, check.arguments, check.side).text == json.dumps(check.returns)
        for check in task.state_checks
    )
