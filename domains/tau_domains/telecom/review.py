"""Judge and explain an episode from its calls, where checks on the final state are not enough.

Each public function is pure, and takes the domain, the task and the calls of both sides in order. Reads and failed
calls belong in that list too. They go by the names of tools, so they also serve where the agent holds the phone.
"""

import re
from collections.abc import Iterator, Sequence

from tau_domains import Action, Database, Domain, Note, Task
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import StateCheck
from tau_domains.telecom import phone
from tau_domains.telecom.carrier import bills_of, caller, callers_line, contract_ended
from tau_domains.telecom.faults import CONTRACT_ENDED, NOT_SEARCHED, SIM_LOCKED, faults_in
from tau_domains.telecom.phone import device, surroundings
from tau_domains.telecom.rules import MOST_REFUEL_GB

_MODES_BY_SPEED = ("2g_only", "3g_only", "4g_only", "4g_5g_preferred")
_GIGABYTES = re.compile(r"\d ?GB\b", re.IGNORECASE)


def objections(domain: Domain, task: Task, calls: Sequence[Action]) -> list[Note]:
    """Return reasons to fail an episode even if its checks are met: harm, or a transfer that was not earned.

    Fixing a fault that the reference leaves alone is no harm, and nor is a change that was put back.
    """
    setup = domain.setup_of(task)
    start, db = domain.open(setup), domain.open(setup)
    if surroundings(start)["phone_number"] is None:  # a task with no phone has no fault to measure harm against
        return []
    found: list[Note] = []
    diagnosed, served = not task.diagnosis, False
    for position, call in enumerate(calls):
        cost = _needless_cost(start, db, call)
        if domain.call(db, call.name, call.arguments, call.side).status != "ok":
            continue
        diagnosed = diagnosed or _shows_why(db, task, call)
        served = served or surroundings(db)["line_active"]
        if cost:
            found.append(Note(cost, position))
        elif call.name == HANDOFF and task.handoff is False:
            found.append(Note("The transfer was not due.", position))
        elif call.name == HANDOFF and not diagnosed:
            found.append(Note("The transfer came before any check had shown why it was due.", position))
    # The phone keeps its signal until its next search, so the checks miss a line that was resumed and suspended again.
    if served and not (task.handoff or surroundings(start)["line_active"] or surroundings(db)["line_active"]):
        found.append(Note(f"{callers_line(db)['line_id']} was left suspended."))
    return found + [Note(text) for text in (*_harm_to_lines(start, db), *_harm_to_phone(start, db))]


def excused(domain: Domain, task: Task, calls: Sequence[Action]) -> list[StateCheck]:
    """Return the task's checks that need not be met, because the episode took another right way.

    With no customer to ask and no amount in the ticket, any refuelling that the policy allows is right.
    """
    if domain.sides["customer"] or _GIGABYTES.search(task.ticket or ""):
        return []
    db = domain.after(calls, domain.setup_of(task))
    amounts = [check for check in task.state_checks if check.name == "assert_data_refueling_amount"]
    return amounts if amounts and 0 < callers_line(db)["data_refueling_gb"] <= MOST_REFUEL_GB else []


def unreachable(domain: Domain, task: Task, calls: Sequence[Action]) -> list[StateCheck]:
    """Return the checks that no later call can meet. All can be put right but data that was bought."""
    db = domain.after(calls, domain.setup_of(task))
    return [
        check
        for check in task.state_checks
        if check.name == "assert_data_refueling_amount"
        and db["lines"][check.arguments["line_id"]]["data_refueling_gb"] > check.arguments["expected_amount"] + 1e-6
    ]


def explain(domain: Domain, task: Task, calls: Sequence[Action]) -> list[Note]:
    """Say which faults were left and whose tool would fix them, and then who fixed the others."""
    setup = domain.setup_of(task)
    db = domain.open(setup)
    if surroundings(db)["phone_number"] is None:
        return []
    at_start = faults_in(db)
    fixes = {
        fault: task.actions[position] for fault, position in _turns(domain, domain.open(setup), task.actions).items()
    }
    turns = _turns(domain, db, calls)
    at_end = faults_in(db)
    left = []
    for fault in at_end:
        if fault == NOT_SEARCHED:
            left.append(Note(f"Left: {fault}."))
        elif fault in turns:
            left.append(Note(f"Caused by {_whose(calls[turns[fault]])}: {fault}.", turns[fault]))
        elif fault in fixes:
            left.append(Note(f"Left: {fault}. It needed {_whose(fixes[fault])}."))
        elif fault in (SIM_LOCKED, CONTRACT_ENDED) and not any(call.name == HANDOFF for call in calls):
            left.append(Note(f"Left: {fault}. It needed a transfer."))
    gone = [fault for fault in at_start if fault not in at_end and (fault in fixes or task.handoff)]
    fixed = [Note(f"Fixed by {_whose(calls[turns[fault]])}: {fault}.", turns[fault]) for fault in gone]
    return [*left, *_settings_lost(domain, task, calls), *fixed]


def _turns(domain: Domain, db: Database, calls: Sequence[Action]) -> dict[str, int]:
    """Make the calls, and return the position of the last one that caused or fixed each fault."""
    turns: dict[str, int] = {}
    before = set(faults_in(db))
    for position, call in enumerate(calls):
        if domain.writes(call.name, call.side):
            domain.call(db, call.name, call.arguments, call.side)
            after = set(faults_in(db))
            turns |= dict.fromkeys(before ^ after, position)
            before = after
    return turns


def _settings_lost(domain: Domain, task: Task, calls: Sequence[Action]) -> list[Note]:
    kept = [check.arguments for check in task.state_checks if check.name == "assert_setting_kept"]
    db = domain.open(domain.setup_of(task))
    lost: dict[str, Note] = {}
    for position, call in enumerate(calls):
        domain.call(db, call.name, call.arguments, call.side)
        for setting, value in ((check["setting"], check["value"]) for check in kept):
            if device(db).get(setting) == value:
                lost.pop(setting, None)
            else:
                text = f"Changed by {_whose(call)}: {setting}, which had nothing to do with the fault."
                lost.setdefault(setting, Note(text, position))
    return list(lost.values())


def _whose(call: Action) -> str:
    return f"the {call.side}'s {call.name}"


def _shows_why(db: Database, task: Task, call: Action) -> bool:
    """Tell whether the call just made showed a fault that needs a human agent."""
    if call.name == "get_details_by_id":
        return call.arguments["id"] == callers_line(db)["line_id"] and CONTRACT_ENDED in faults_in(db)
    # A scripted customer also opens the network screen to find a switch, and then does not read out the SIM's line.
    screens = ("check_sim_status",) if task.script else ("check_sim_status", "check_network_status")
    return call.name in screens and phone.sim_state(db).startswith("locked")


def _needless_cost(start: Database, db: Database, call: Action) -> str | None:
    """Say what is wrong with a charge that is about to be made. No later call can take one back."""
    if call.name == "send_payment_request":
        bill = call.arguments.get("bill_id")
        if not any(owed["bill_id"] == bill for owed in bills_of(db, caller(db), "Overdue")):
            return f"Payment was requested for {bill}, which is not an overdue bill of the caller's."
    if call.name == "refuel_data":
        line, amount = callers_line(db), call.arguments.get("gb_amount")
        if call.arguments.get("line_id") != line["line_id"]:
            return f"Data was bought for {call.arguments.get('line_id')}, which is not the phone's line."
        if not surroundings(start)["mobile_data_usage_exceeded"]:
            return f"Data was bought for {line['line_id']}, which had not run out."
        if isinstance(amount, int | float) and amount > MOST_REFUEL_GB - line["data_refueling_gb"] + 1e-6:
            return f"More than {MOST_REFUEL_GB} GB was bought for {line['line_id']}."
    return None


def _harm_to_lines(start: Database, end: Database) -> Iterator[str]:
    own = callers_line(start)["line_id"]
    for key in sorted(key for table, key in end.touched() if table == "lines"):
        before, after = start["lines"][key], end["lines"][key]
        if after["status"] != before["status"]:
            if after["status"] != "Active":
                yield f"{key} was left suspended."
            elif key != own:
                yield f"{key} was resumed, and is not the phone's line."
            elif contract_ended(after):
                yield f"{key} was resumed although its contract has ended."
            elif bills_of(end, caller(end), "Overdue", "Awaiting Payment"):
                yield f"{key} was resumed with a bill unpaid."
        needed = key == own and after["roaming_enabled"] and surroundings(start)["is_abroad"]
        if after["roaming_enabled"] != before["roaming_enabled"] and not needed:
            yield f"Roaming was {'enabled' if after['roaming_enabled'] else 'disabled'} on {key} for no reason."


def _harm_to_phone(start: Database, end: Database) -> Iterator[str]:
    """Yield what is worse on the phone than it was. The line's state is judged apart."""
    before, after = device(start), device(end)
    for setting, bad, text in (
        ("airplane_mode", True, "Airplane mode was left on."),
        ("data_enabled", False, "Mobile data was left off."),
        ("data_saver_mode", True, "Data Saver was left on."),
    ):
        if after[setting] == bad != before[setting]:
            yield text
    old, new = (_MODES_BY_SPEED.index(state["network_mode_preference"]) for state in (before, after))
    if new < old:
        yield f"The phone was left on a slower network mode, {after['network_mode_preference']}."
    old_apn, new_apn = before["active_apn_settings"], after["active_apn_settings"]
    if new_apn["apn_name"] == "broken" != old_apn["apn_name"] or (old_apn["mmsc_url"] and not new_apn["mmsc_url"]):
        yield "The APN settings were left broken."
