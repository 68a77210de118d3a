"""What every format reads from a run."""

from collections.abc import Iterator

from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode, Verdict
from tau_harness.suites import SUITES
from tau_server.log import Event

NOT_PLAYED = "Not played yet."


def planned_episodes(run: RunReader) -> Iterator[Episode]:
    """Those not yet played are among them as unscored, so that their absence cannot raise a score."""
    stopping = run.settings.stop_on_fail
    for task, count in run.trials.items():
        for trial in range(count):
            episode = run.episode(task, trial) or Episode(
                task=task,
                trial=trial,
                log=[Event(kind="end", ending="aborted", text=NOT_PLAYED)],
                verdict=Verdict(outcome="unscored", reasons=[NOT_PLAYED]),
            )
            yield episode
            if stopping and episode.outcome == "failed":
                break


def system_message(run: RunReader) -> dict[str, str]:
    """The prompt of our own tool-calling agent, which holds the policy unless the run withheld it."""
    policy = None if run.identity.get("no_policy") else run.policy
    return {"role": "system", "content": SUITES[run.identity["suite"]].with_texts(run.texts).system_prompt(policy)}
