"""What a run's episodes say about its tasks."""

import json
from collections.abc import Iterator
from itertools import groupby

from tau_harness.authoring.check.findings import Flaw
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode
from tau_server.console import counted
from tau_server.log import NORMAL_ENDINGS


def run_flaws(run: RunReader) -> Iterator[Flaw]:
    for task, episodes in groupby(run.episodes(logs=False), key=lambda episode: episode.task):
        scored = [episode for episode in episodes if episode.outcome != "unscored"]
        failed = [episode for episode in scored if episode.outcome == "failed"]
        if failed and len(failed) == len(scored):
            yield Flaw("never_passed", task=task)
        agreeing = _largest_agreement(failed)
        if len(agreeing) >= 2 and len(agreeing) > len(failed) / 2:
            first, *rest = agreeing[0].verdict.differences
            values = [json.dumps(value, ensure_ascii=False)[:60] for value in (first.actual, first.expected)]
            more = f", and {counted(len(rest), 'more difference')}" if rest else ""
            trials = ", ".join(str(episode.trial) for episode in agreeing)
            detail = f"Of {len(scored)} trials, {len(agreeing)} ({trials}) end with {first.place} {values[0]}"
            yield Flaw("other_outcome", f"{detail}, not {values[1]}{more}.", task)


def _largest_agreement(failed: list[Episode]) -> list[Episode]:
    """An episode that was cut short chose no outcome."""
    groups: dict[str, list[Episode]] = {}
    for episode in failed:
        if episode.ending in NORMAL_ENDINGS and episode.verdict.differences:
            groups.setdefault(repr(episode.verdict.differences), []).append(episode)
    return max(groups.values(), key=len, default=[])
