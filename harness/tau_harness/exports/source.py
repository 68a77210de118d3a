"""Read from a run what several formats need."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from tau_domains.task import Task
from tau_harness.analysis.summary import padded
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode, Outcome, Verdict
from tau_harness.suites import SUITES
from tau_server.flaky import with_note
from tau_server.log import Event

NOT_PLAYED = "Not played yet."


def planned_episodes(run: RunReader) -> Iterator[Episode]:
    """Yield the episodes that the summary counts. Unplayed ones are unscored, so that no absence raises a score."""
    played: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for episode in run.episodes(logs=False):
        played[episode.task][episode.trial] = episode.outcome
    outcomes = {task: list(trials.values()) for task, trials in played.items()}
    for task, counted in padded(outcomes, run.trials, run.settings.stop_on_fail).items():
        unplayed = [trial for trial in range(len(counted)) if trial not in played[task]]
        for trial in sorted([*played[task], *unplayed][: len(counted)]):
            yield run.episode(task, trial) or Episode(
                task=task,
                trial=trial,
                log=[Event(kind="end", ending="aborted", text=NOT_PLAYED)],
                verdict=Verdict(outcome="unscored", reasons=[NOT_PLAYED]),
            )


def mode_of(run: RunReader) -> str:
    return run.identity.get("options", {}).get("mode", "default")


def system_messages(run: RunReader) -> Callable[[Task], dict[str, str]]:
    """Return a function that gives the tool-calling agent's prompt, with the policy unless the run withheld it."""
    identity, general, own = run.identity, run.policy, run.task_policies
    suite = SUITES[run.identity["suite"]].with_texts(run.texts).in_mode(mode_of(run))

    def message(task: Task) -> dict[str, str]:
        policy = None if identity.get("no_policy") else with_note(own.get(task.id, general), identity.get("flaky", 0))
        return {"role": "system", "content": suite.system_prompt(policy, suite.told(task))}

    return message
