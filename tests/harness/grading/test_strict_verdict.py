from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

from support.commands import ROOT, builtin, episodes, harness
from support.staged_runs import AGREED, RED, SHOP, TRANSFER, agent, call, played, task
from tau_domains.catalog import find_source
from tau_domains.suites.edition import TAU1, TAU3
from tau_domains.suites.sierra_tasks import from_tau1
from tau_harness.grading.said import said_by_substring, said_by_value
from tau_server.log import Event

OFFICIAL = replace(SHOP, edition=TAU1)


@cache
def suite(reference, name, edition):
    source = find_source(name, edition, reference / edition)
    domain = source.domain()
    return domain, {task.id: task for task in source.tasks(domain)}


def verdicts(episode):
    """Upstream's outcome, the strict one, and the topic of each reason why they differ."""
    return episode.outcome, episode.strict.outcome, [reason.partition(":")[0] for reason in episode.disagreement]


@pytest.mark.parametrize(
    ("output", "message", "upstream", "strict"),
    [
        ("4", "Your flight is on 2024-05-20.", True, False),
        ("4", "It leaves on May 4 at 4:15.", True, False),
        ("4", "Flight HAT4X9.", True, False),
        ("10", "There are 100.", True, False),
        ("10", "It costs $10.50.", True, False),
        ("1000", "That is $1,000.00.", True, True),
        ("4", "You get **four** bags.", False, True),
        ("54.50", "That is $54.5.", False, True),
        ("IL", "It will arrive.", True, False),
        ("5 mg", "Take 2.5 mg.", True, False),
        ("5 mg", "Take 5.0mg.", False, True),
        ("5%", "The fee is 2.5%.", True, False),
        ("$2.50 off", "You get $2.5 off.", False, True),
        ("gate 5", "Go to gate 5.2.", True, False),
        ("gate 5", "Go to gate 5. It is open.", True, True),
        ("row 5 6", "Row 56.", False, False),
        ("O'Brien", "Ask for Dr O’Brien.", False, True),
        ("B-12", "It is in B\u201112.", False, True),
        ("2025-06-03", "It is on June 3rd, 2025.", False, True),
        ("2025-06-03", "It is on the 3rd of Jun.", False, True),
        ("2025-06-03", "It is on 2025-06-03T09:30:00.", True, True),
        ("2025-06-03", "It is on June 3, 2024, June 30 or 13 June.", False, False),
        ("09:30", "It starts at 9:30am.", False, True),
        ("09:30", "It starts at 09:30 p.m. or 19:30.", True, False),
        ("14:00", "It starts at 2 PM.", False, True),
        ("14:00", "It starts at 2:00 am or 12 pm.", False, False),
    ],
)
def test_an_output_counts_by_its_value_and_not_as_a_substring(output, message, upstream, strict):
    assert (said_by_substring(output, [message]), said_by_value(output, [message])) == (upstream, strict)


def test_builtin_has_one_verdict():
    episode = played(task(RED), *AGREED, RED)
    assert (episode.strict, episode.disagreement) == (None, [])


def test_a_disagreement_on_an_output_says_how_it_came_about():
    goal = task(outputs=["4"])
    inside = played(goal, agent("You fly in 2024."), domain=OFFICIAL)
    assert verdicts(inside) == ("passed", "failed", ["Substring"])
    assert "2024" in inside.disagreement[0]
    assert verdicts(played(goal, agent("Four bags."), domain=OFFICIAL)) == ("failed", "passed", ["Wording"])
    aside = Event(kind="turn", text="4 bags", calls=1), call("read", order="A")
    assert verdicts(played(goal, *aside, domain=replace(SHOP, edition=TAU3))) == ("passed", "failed", ["Aside"])


@pytest.mark.parametrize(
    ("scenario", "writes", "required"),
    [
        ("You want a cancellation undone.", [], True),
        ("You want it red, and then ask for a human agent.", [RED], True),
        ("You do not want to pay. If refused, ask to be transferred.", [], True),
        ("You want a refund. You do not want to be transferred.", [], False),
        ("You want it red.", [RED], False),
    ],
)
def test_a_references_transfer_is_required_where_the_scenario_gives_ground_for_it(scenario, writes, required):
    actions = [{"name": action.name, "kwargs": action.arguments} for action in (*writes, TRANSFER)]
    read = from_tau1(0, {"user_id": "", "instruction": scenario, "actions": actions, "outputs": []})
    goal = task(*writes, TRANSFER, handoff=read.handoff)
    without = played(goal, *AGREED, *writes, domain=OFFICIAL)
    assert verdicts(without) == (("passed", "failed", ["Hand-off"]) if required else ("passed", "passed", []))
    assert verdicts(played(goal, *AGREED, *writes, TRANSFER, domain=OFFICIAL)) == ("passed", "passed", [])


def test_a_change_outside_the_expected_records_is_in_both_differences():
    episode = played(task(RED), *AGREED, RED, call("close", order="Z"), domain=OFFICIAL)
    for verdict in (episode.verdict, episode.strict):
        assert (verdict.outcome, [d.place for d in verdict.differences]) == ("failed", ["orders[Z].status"])


def changed(action, **arguments):
    return call(action.name, **{**action.arguments, **arguments})


def airline_write(name, wanted):
    domain, tasks = builtin("airline")
    found = (
        task(a, setup=t.setup) for t in tasks for a in t.actions[:1] if a.name == name and wanted(domain, a.arguments)
    )
    return domain, next(found)


def test_payments_may_come_in_any_order_but_flights_may_not():
    domain, goal = airline_write("book_reservation", lambda _, a: a["payment_methods"][1:] and a["flights"][1:])
    domain, booking = replace(domain, edition=TAU3), goal.actions[0]
    swapped = played(goal, changed(booking, payment_methods=booking.arguments["payment_methods"][::-1]), domain=domain)
    assert verdicts(swapped) == ("failed", "passed", ["List order"])
    assert (swapped.cause.kind, "payment_methods" in swapped.cause.detail) == ("wrong_argument", True)
    backwards = played(goal, changed(booking, flights=booking.arguments["flights"][::-1]), domain=domain)
    assert verdicts(backwards) == ("failed", "failed", [])


def test_extra_keys_are_to_blame_only_where_the_backend_keeps_them():
    domain, goal = airline_write("book_reservation", lambda *_: True)
    booking = goal.actions[0]
    wordy = changed(booking, passengers=[{**passenger, "seat": "1A"} for passenger in booking.arguments["passengers"]])
    kept = played(goal, wordy, domain=replace(domain, edition=TAU1))
    assert (*verdicts(kept), kept.cause.kind) == ("failed", "passed", ["Quirk"], "wrong_argument")
    more = task(booking, call("cancel_reservation", reservation_id="HATHAT"), setup=goal.setup)
    assert played(more, wordy, domain=domain).cause.kind == "partly_resolved"


def test_a_whole_float_is_the_same_number():
    domain, goal = airline_write("book_reservation", lambda *_: True)
    floats = changed(goal.actions[0], total_baggages=float(goal.actions[0].arguments["total_baggages"]))
    assert verdicts(played(goal, floats, domain=replace(domain, edition=TAU1))) == ("failed", "passed", ["Number form"])


def test_the_quirk_that_fails_a_right_answer_is_named(reference):
    domain, tasks = suite(reference, "retail", "tau3")
    goal = tasks["36"]
    write = goal.actions[-1]
    pairs = {name: write.arguments[name][::-1] for name in ("item_ids", "new_item_ids")}
    plain = played(goal.model_copy(update={"graded": ["state"]}), changed(write, **pairs), domain=domain)
    assert verdicts(plain) == ("failed", "passed", ["Quirk"])
    assert "price and options of the last one" in plain.disagreement[0]


RECORDINGS = {
    "tau1/historical_trajectories/gpt-4o-airline.json": "tau1",
    "trajectories/tau1-retail.json": "tau1",
    "trajectories/tau3-airline.json": "tau3",
    "trajectories/tau3-retail.json": "tau3",
}


def test_the_manual_gives_the_figures_of_the_recorded_conversations(reference):
    columns = []
    for number, (file, edition) in enumerate(RECORDINGS.items()):
        harness("replay", reference / file, "--data", reference / edition, "--out", f"{number}.db")
        counts = Counter()
        for episode in episodes(f"{number}.db"):
            counts.update(["Episodes", *(f"`{f.kind}`" for f in filter(None, [episode.cause, *episode.findings]))])
            counts.update(["Failed"] * (episode.outcome == "failed") + ["Verdicts differ"] * bool(episode.disagreement))
        columns.append(counts)
    manual = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    for name, total in sum(columns, Counter()).items():
        assert f"| {name} | {' | '.join(str(counts[name]) for counts in columns)} | {total} |" in manual
