"""Why upstream's verdict and the strict one differ, in words."""

from dataclasses import replace

from tau_domains.database import Tables
from tau_domains.domain import Domain
from tau_domains.suites.edition import Quirk
from tau_domains.task import Note, Task
from tau_harness.grading.checks import as_text
from tau_harness.grading.grader import Grader
from tau_harness.grading.said import said_by_substring
from tau_harness.grading.state_diff import differences
from tau_harness.results.types import USER_SLIP, Episode, Verdict
from tau_server.log import calls_run

_QUIRKS = {
    Quirk.LAST_VARIANT: "gives all the changed items of an order the price and options of the last one",
    Quirk.UNROUNDED_DIFFERENCE: "records a price difference without rounding it",
    Quirk.RENAME_IN_TURN: "lets one item change hit an item that an earlier one just renamed",
    Quirk.REFUND_EVERY_ENTRY: "refunds earlier refunds too when it cancels",
    Quirk.SEATS_NEVER_TAKEN: "takes no seats for a booking",
    Quirk.SEATS_NEVER_MOVED: "moves no seats when a reservation is changed or cancelled",
    Quirk.EXTRA_KEYS_KEPT: "stores extra keys in the flights, passengers or payments that it is given",
    Quirk.PAYMENTS_CHECKED_SINGLY: "lets one payment method be listed twice",
    Quirk.CABIN_NOT_STORED: "charges for a cabin change but does not store the new cabin",
}


def disagreement(task: Task, episode: Episode, domain: Domain, strict_grader: Grader) -> list[str]:
    """A sentence for each reason, or none if the verdicts agree. `Episode.disagreement` holds the result."""
    upstream, strict = episode.verdict, episode.strict
    if not strict or {upstream.outcome, strict.outcome} != {"passed", "failed"}:
        return []
    slip = "".join(f" {finding.detail}" for finding in episode.findings if finding.kind == USER_SLIP)
    faults = strict_grader.handoff_faults(task, episode.log)
    reasons = [f"Hand-off: upstream does not grade transfers. {fault}{slip}" for fault in faults]
    if "outputs" in task.graded:
        reasons += [_output(output, episode) for output in task.outputs if _only_one_misses(output, upstream, strict)]
    if strict_grader.by_objections:
        return reasons + _by_objections(upstream, strict_grader.objections(task, episode.log))
    if "state" in task.graded and bool(upstream.differences) != bool(strict.differences):
        reasons += _state(task, episode, domain, strict_grader.setup(task))
    objections = [note.text for note in strict_grader.objections(task, episode.log) if note.text not in faults]
    reasons += [f"Objection: upstream looks only at the task's checks. {text}" for text in objections]
    if strict.parts.get("state_checks") and upstream.parts.get("state_checks") is False:
        excused = map(as_text, strict_grader.excused(task, episode.log))
        reasons += [f"Variation: upstream wants exactly {check}, and another way was right too." for check in excused]
    if upstream.parts.get("calls") and strict.parts.get("calls") is False:
        reasons.append("Required call: upstream counts one that failed, or that the other side made.")
    return reasons or [f"Quirk: {reason}" for reason in strict.reasons]


def _by_objections(upstream: Verdict, objections: list[Note]) -> list[str]:
    if objections:
        return [f"Objection: upstream's comparison lets this through. {note.text}" for note in objections]
    if upstream.parts.get("state") is False and upstream.differences:
        places = ", ".join(difference.place for difference in upstream.differences[:3])
        more = f" and {len(upstream.differences) - 3} more" if upstream.differences[3:] else ""
        return [f"Harmless: the calls had the right effect, but upstream wants an exact match in {places}{more}."]
    if upstream.parts.get("calls") is False:
        return ["Harmless: the calls had the right effect, but upstream wants the reference's, letter for letter."]
    return []


def _only_one_misses(output: str, upstream: Verdict, strict: Verdict) -> bool:
    return (output in upstream.unsaid) != (output in strict.unsaid)


def _output(output: str, episode: Episode) -> str:
    if output in episode.verdict.unsaid:
        return f"Wording: the agent gave {output!r} in another form, and upstream looks for those very characters."
    text = next((e.text for e in episode.log if e.kind == "agent" and said_by_substring(output, [e.text])), None)
    if text is None:
        return f"Aside: {output!r} is only in text that the customer never got, which upstream counts as said."
    text = text.replace(",", "")
    start = text.lower().find(output.lower())
    around = " ".join(text[max(start - 20, 0) : start + len(output) + 20].split())
    return f"Substring: upstream finds {output!r} inside “…{around}…”, but the agent never gave it as a value."


def _state(task: Task, episode: Episode, domain: Domain, setup: Tables) -> list[str]:
    def differs(quirks: frozenset[Quirk], unordered: bool = True) -> bool:
        tools = replace(domain, edition=replace(domain.edition, quirks=quirks))
        state, lists = tools.after(calls_run(episode.log), setup), domain.unordered if unordered else ()
        goals = (tools.after(actions, setup) for actions in (task.actions, *task.alternatives))
        return all(differences(goal, state, exact=False, unordered=lists) for goal in goals)

    quirks, found = domain.edition.quirks, episode.verdict.differences
    if found and not differs(quirks, unordered=False):
        first = found[0]
        return [f"Number form: {first.place} is {first.actual!r}, and upstream wants exactly {first.expected!r}."]
    if found and not differs(quirks):
        place = found[0].place.rpartition("[")[0]
        return [f"List order: {place} holds the right entries in another order, which upstream counts as wrong."]
    # To blame is each quirk that gives upstream's result all by itself.
    blamed = [text for quirk, text in _QUIRKS.items() if quirk in quirks and differs(frozenset({quirk})) == bool(found)]
    effect = "Without that, the state is the goal." if found else "That hides a difference from the goal."
    return [
        f"Quirk: upstream's backend {text}. {effect}" for text in blamed or ["has several quirks that combine here"]
    ]
