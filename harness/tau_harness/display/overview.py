"""What `show` adds to a run's summary: where to look next."""

from collections import Counter, defaultdict

from pydantic import BaseModel, Field

from tau_domains.errors import InputError
from tau_harness.analysis import stats
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.display.transcript import words
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode
from tau_server.console import printable
from tau_server.shell import quote

SHOWN = 20


class Failing(BaseModel):
    task: str
    scored: int
    failed_trials: list[int]
    causes: dict[str, int]


class Split(BaseModel):
    """An episode that one verdict passes and the other fails."""

    task: str
    trial: int
    outcome: str
    """By upstream's verdict."""
    why: list[str]


class Restart(BaseModel):
    """An episode that was played again from its start."""

    task: str
    trial: int
    earlier: list[str]
    """What ended each earlier attempt."""


class Diagnoses(BaseModel):
    """One model's labels."""

    episodes: int
    faults: dict[str, int]
    ratings: dict[str, float]
    """The mean of each, from 1 to 5."""


class Overview(Summary):
    failing: list[Failing]
    """The worst first."""
    verdicts_differ: list[Split]
    restarts: list[Restart]
    diagnoses: dict[str, Diagnoses]
    """By model."""
    short_ids: dict[str, str] = Field(default={}, exclude=True)

    def named(self, task: str) -> str:
        return self.short_ids.get(task, task)


def overview(run: RunReader) -> Overview:
    scored: dict[str, list[Episode]] = defaultdict(list)
    for episode in run.episodes(logs=False):
        if episode.outcome != "unscored":
            scored[episode.task].append(episode)
    failing = [
        Failing(
            task=task,
            scored=len(trials),
            failed_trials=[episode.trial for episode in failed],
            causes=dict(Counter(episode.cause.kind for episode in failed if episode.cause).most_common()),
        )
        for task, trials in scored.items()
        if (failed := [episode for episode in trials if episode.outcome == "failed"])
    ]
    episodes = [episode for trials in scored.values() for episode in trials]
    return Overview(
        **dict(summarise(run)),
        failing=sorted(failing, key=lambda entry: -len(entry.failed_trials) / entry.scored),
        verdicts_differ=[
            Split(task=e.task, trial=e.trial, outcome=e.outcome, why=e.disagreement) for e in episodes if e.disagreement
        ],
        restarts=[_restart(run, episode) for episode in run.episodes(logs=False) if episode.restarts],
        diagnoses=diagnoses(episodes),
        short_ids={task.id: task.short_id for task in run.tasks.values() if task.short_id},
    )


def _restart(run: RunReader, episode: Episode) -> Restart:
    known = [one.episode.log[-1].text for one in run.attempts(episode.task, episode.trial) if one.episode]
    lost = ["It was lost when its process was killed."] * (episode.restarts - len(known))
    return Restart(task=episode.task, trial=episode.trial, earlier=known + lost)


def diagnoses(episodes: list[Episode]) -> dict[str, Diagnoses]:
    views, result = [episode.diagnosis for episode in episodes if episode.diagnosis], {}
    for model in dict.fromkeys(view.model for view in views):
        own = [view for view in views if view.model == model]
        names = dict.fromkeys(name for view in own for name in view.ratings)
        result[model] = Diagnoses(
            episodes=len(own),
            faults=dict(Counter(view.fault for view in own if view.fault).most_common()),
            ratings={name: stats.mean([v.ratings[name] for v in own if name in v.ratings]) for name in names},
        )
    return result


def chosen_episodes(run: RunReader, task: str, trial: int | None) -> list[Episode]:
    """Return the episodes of the task with this id or short id, or the one of that trial."""
    trials = run.trials
    if task not in trials:
        task = next((one.id for one in run.tasks.values() if one.short_id == task), task)
    if task not in trials:
        ids = [one.short_id or one.id for one in run.tasks.values()]
        some = ", ".join(ids) if len(ids) < 8 else f"{', '.join(ids[:3])}, ... {ids[-1]}"
        raise InputError(f"{run.path} has no task {task!r}. Choose from: {some}.")
    if trial is not None and not 0 <= trial < trials[task]:
        raise InputError(f"Task {task} has no trial {trial}. Give a number from 0 to {trials[task] - 1}.")
    found = [run.episode(task, number) for number in (range(trials[task]) if trial is None else [trial])]
    if not (episodes := [episode for episode in found if episode]):
        which = f"Task {task}" if trial is None else f"Trial {trial} of task {task}"
        raise InputError(f"{which} has not been played. Choose another, or complete the run with --resume.")
    return episodes


def overview_text(view: Overview, full: bool) -> str:
    """Write what follows the summary, which is nothing when all is well."""
    sections = [_failing(view, full), _splits(view, full), _restarts(view, full), diagnoses_lines(view.diagnoses)]
    if tasks := [entry.task for entry in view.failing] or [split.task for split in view.verdicts_differ]:
        sections.append([f"To read a conversation: {show_command(view.run, view.named(tasks[0]))}"])
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def show_command(run: object, task: str, trial: object = "") -> str:
    return f"tau-harness show {quote(run)} {quote(task)} {trial}".rstrip()


def diagnoses_lines(by_model: dict[str, Diagnoses]) -> list[str]:
    lines = []
    for model, labels in by_model.items():
        lines.append(f"Model-labelled by {model}, on {labels.episodes:,} episode{'s' * (labels.episodes != 1)}:")
        if labels.faults:
            lines.append(f"  At fault in the failures: {', '.join(f'{who} {n}' for who, n in labels.faults.items())}.")
        lines.append(
            f"  Mean ratings of 5: {', '.join(f'{name} {mean:.1f}' for name, mean in labels.ratings.items())}."
        )
    return lines


def _failing(view: Overview, full: bool) -> list[str]:
    if not (shown := view.failing if full else view.failing[:SHOWN]):
        return []
    width = max(len("task"), *(len(view.named(entry.task)) for entry in shown))
    lines = [f"Tasks with a failure: {len(view.failing)} of {view.tasks}.", f"  {'task':<{width}}  failed  causes"]
    for entry in shown:
        causes = ", ".join(f"{words(kind)}{f' {n}' if entry.scored > 1 else ''}" for kind, n in entry.causes.items())
        failed = f"{len(entry.failed_trials)}/{entry.scored}"
        lines.append(f"  {view.named(entry.task):<{width}}  {failed:>6}  {causes}".rstrip())
    return lines + _more(len(view.failing) - len(shown))


def _splits(view: Overview, full: bool) -> list[str]:
    if not (shown := view.verdicts_differ if full else view.verdicts_differ[:SHOWN]):
        return []
    lines = ["Where the two verdicts differ:"]
    for split in shown:
        strictly = "failed" if split.outcome == "passed" else "passed"
        lines.append(f"  task {view.named(split.task)}, trial {split.trial}: {split.outcome}, but strictly {strictly}.")
        lines += [f"    {' '.join(reason.split())}" for reason in split.why]
    return lines + _more(len(view.verdicts_differ) - len(shown))


def _restarts(view: Overview, full: bool) -> list[str]:
    if not (shown := view.restarts if full else view.restarts[:SHOWN]):
        return []
    lines = [f"Restarted, that is, played again from the start: {len(view.restarts)}."]
    for one in shown:
        attempts = f"{len(one.earlier)} earlier attempt{'' if len(one.earlier) == 1 else 's'}"
        lines.append(
            f"  task {view.named(one.task)}, trial {one.trial}: {attempts}. {' '.join(one.earlier[-1].split())}"
        )
    return lines + _more(len(view.restarts) - len(shown))


def _more(count: int) -> list[str]:
    return [f"  ... and {count} more, which --full shows."] if count else []
