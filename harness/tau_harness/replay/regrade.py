"""Feed recorded conversations through our tools and grader, and see how far the recording agrees."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tau_domains.catalog import DOMAINS, find_source
from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.analysis.assess import Assessor
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.config import validate
from tau_harness.config.settings import Settings
from tau_harness.replay.read import Recorded, Recording, read_recording
from tau_harness.results.runfile import read_run
from tau_harness.results.types import Episode
from tau_harness.results.writer import save_whole_run
from tau_harness.suites.benchmark import Benchmark, load_tasks, source_of, warn_of_altered_data
from tau_server.console import notice, printable

SHOWN = 10


class Disagreement(BaseModel):
    task: str
    trial: int
    about: str
    """`reward`, or the name of the tool whose result differs."""
    recorded: str
    replayed: str


class Replay(Summary):
    rewards_agree: int
    observations: int
    observations_agree: int
    malformed_calls: int
    """Among the observations that agree: calls that break the schema, which both sides reject in their own words."""
    disagreements: list[Disagreement]
    unreadable: list[str]


def replay(path: Path, given: Mapping[str, Any], fresh_tasks: bool = False) -> Replay:
    recording = read_recording(path)
    settings = _settings(recording, given)
    source = source_of(settings)
    same_suite = recording.tables and (source.suite, source.declaration().name) == (recording.suite, recording.domain)
    own_data = same_suite and not fresh_tasks
    if own_data:
        if recording.settings and settings.seed != recording.settings.seed:
            raise InputError(f"{path} holds the data of its own seed. Leave --seed out, or add --fresh-tasks.")
        domain = replace(source.declaration(), policy=recording.policy or "", tables=recording.tables or {})
    else:
        domain = source.domain()
    if len(missed := _foreign_tools(recording, domain)) > 2:
        raise InputError(f"{path} calls {', '.join(sorted(missed)[:3])}, which {domain.name} lacks. Check --server.")
    tasks = _tasks(recording, domain, settings, fresh_tasks)
    episodes = [recorded for recorded in recording.episodes if recorded.episode.task in tasks]
    trials = _renumber([recorded.episode for recorded in episodes]) | recording.planned
    if len(episodes) < recording.announced:
        notice(f"The file announces {recording.announced} episodes and holds {len(episodes)}. Only those are graded.")
    if not own_data:
        warn_of_altered_data(settings)
    if recording.repeats:
        notice(f"{recording.repeats:,} of the file's entries are exact copies of others, and are left out.")

    assessor, suite = Assessor(domain), Benchmark(domain, tasks)
    identity = {**suite.identity, "agent": recording.agent, "user": recording.user, "seed": settings.seed}
    disagreements: list[Disagreement] = []
    compared: Counter[str] = Counter()
    floor = {task.id: assessor.grader.null_outcome(task) for task in tasks.values()}
    about = {"file": path.name, "fresh_tasks": fresh_tasks, "lost": _lost(recording, tasks)}
    for recorded in episodes:
        compared += _rerun(recorded, tasks[recorded.episode.task], assessor, disagreements)
    saved = save_whole_run(
        replace(settings, k=min(trials[task] for task in tasks)),
        f"{domain.name}-replay",
        domain,
        list(tasks.values()),
        trials,
        floor,
        [recorded.episode for recorded in episodes],
        identity=identity,
        replay=about,
    )
    with read_run(saved) as run:
        summary = summarise(run)
    if compared["different"] > compared.total() / 2:
        notice("Most observations differ. The recording was likely made on other data, so do not trust this score.")
    rewards = sum(disagreement.about == "reward" for disagreement in disagreements)
    return Replay(
        **dict(summary),
        rewards_agree=len(episodes) - rewards,
        observations=compared.total(),
        observations_agree=compared.total() - compared["different"],
        malformed_calls=compared["malformed"],
        disagreements=disagreements,
        unreadable=recording.unreadable,
    )


def agreement_text(result: Replay) -> str:
    count = result.malformed_calls
    reworded = f" In {count}, both sides reject a malformed call, each in its own words." if count else ""
    lines = [
        f"{result.rewards_agree:,} of {result.episodes:,} rewards agree with the recording.",
        f"{result.observations_agree:,} of {result.observations:,} observations agree.{reworded}",
        *result.unreadable,
    ]
    rewards = [d for d in result.disagreements if d.about == "reward"]
    results = [d for d in result.disagreements if d.about != "reward"]
    for d in rewards + results[:SHOWN]:
        same = next((i for i, (a, b) in enumerate(zip(d.recorded, d.replayed, strict=False)) if a != b), 0)
        start = max(same - 15, 0)
        shown = [
            f"{'…' * bool(start)}{text[start : start + 45]}{'…' * (len(text) > start + 45)}"
            for text in (d.recorded, d.replayed)
        ]
        lines.append(
            f"  task {d.task} trial {d.trial}, {d.about}: recorded {shown[0]} | replayed {shown[1]}".replace("\n", " ")
        )
    if len(results) > SHOWN:
        tools = ", ".join(f"{name} {count}" for name, count in Counter(d.about for d in results).most_common())
        lines.append(f"  ... and {len(results) - SHOWN} more, which --json lists. By tool: {tools}.")
    return printable("\n".join(lines))


def _settings(recording: Recording, given: Mapping[str, Any]) -> Settings:
    if (origin := recording.exported_from) and "suite" not in given:
        flags = f"--suite {origin} --fresh-tasks" + " --seed N" * (origin == "builtin")
        raise InputError(f"This is an export of a {origin} run. Replay the run file itself, or give {flags}.")
    inferred: dict[str, Any] = {"suite": recording.suite}
    if earlier := recording.settings:
        inferred |= {"server": earlier.domain or earlier.server, "seed": earlier.seed, "split": earlier.split}
        inferred |= {"task_file": earlier.task_file, "stop_on_fail": earlier.stop_on_fail, "data": earlier.data}
    elif "server" not in given:
        lacking = {name: len(_foreign_tools(recording, find_source(name).declaration())) for name in DOMAINS}
        fitting = [name for name, count in lacking.items() if count == min(lacking.values())]
        if not recording.domain and len(fitting) > 1:
            raise InputError("The recording does not show its domain. Give --server retail or --server airline.")
        inferred["server"] = recording.domain or fitting[0]
    settings = validate.checked(inferred | dict(given))
    if recording.domain in DOMAINS and settings.server in DOMAINS and settings.server != recording.domain:
        raise InputError(f"The recording is of {recording.domain}, not {settings.server}. Leave --server out.")
    return settings


def _foreign_tools(recording: Recording, domain: Domain) -> set[str]:
    """The tools of the recording's tasks and calls that belong to another built-in domain."""
    used = {action.name for task in recording.tasks.values() for action in task.actions}
    used |= {event.name for recorded in recording.episodes for event in recorded.episode.log}
    others = {tool.name for name in DOMAINS for tool in find_source(name).declaration().tools}
    return (used & others) - {tool.name for tool in domain.tools}


def _tasks(recording: Recording, domain: Domain, settings: Settings, fresh: bool) -> dict[str, Task]:
    played = {recorded.episode.task for recorded in recording.episodes} | recording.planned.keys()
    tasks = {} if fresh else {key: task for key, task in recording.tasks.items() if key in played}
    if missing := played - tasks.keys():  # a crashed episode embeds no task
        tasks |= {task.id: task for task in load_tasks(settings, domain) if task.id in missing}
    pairs = [(task.customer, tasks[key].customer) for key, task in recording.tasks.items() if key in tasks]
    if sum(bool(then and now) and then != now for then, now in pairs) > len(pairs) / 2:
        notice("Most of today's tasks are about other customers than the recording's. Check --split and --seed.")
    for recorded in recording.episodes:
        if (episode := recorded.episode).task not in tasks and episode.log[:-1]:
            raise InputError(
                f"There is no task {episode.task!r} to grade trial {episode.trial} against. Check --split."
            )
    return dict(sorted(tasks.items(), key=lambda item: (len(item[0]), item[0]) if item[0].isdigit() else (99, "")))


def _lost(recording: Recording, tasks: Mapping[str, Task]) -> int:
    """How many entries of the recording have no place in the run."""
    unplaced = sum(recorded.episode.task not in tasks for recorded in recording.episodes)
    return unplaced + recording.nameless


def _renumber(episodes: list[Episode]) -> dict[str, int]:
    """Number each task's trials from 0, since merged and resumed files skip and repeat them. Returns the counts."""
    counts: dict[str, int] = defaultdict(int)
    for episode in sorted(episodes, key=lambda episode: episode.trial):
        episode.trial = counts[episode.task]
        counts[episode.task] += 1
    return counts


def _rerun(recorded: Recorded, task: Task, assessor: Assessor, disagreements: list[Disagreement]) -> Counter[str]:
    """Put our results into the episode's log and grade it. Returns how its observations compare."""
    episode, domain = recorded.episode, assessor.domain
    db, compared = domain.open(task.setup), Counter[str]()

    def differ(about: str, theirs: str, ours: str) -> None:
        disagreements.append(
            Disagreement(task=task.id, trial=episode.trial, about=about, recorded=theirs, replayed=ours)
        )

    for position, event in enumerate(episode.log):
        if event.kind == "call" and position in recorded.unanswered:
            event.status = "invalid"  # the episode was cut off before it ran, or tau1 dropped it
        elif event.kind == "call" and event.arguments is not None:
            text, event.status = domain.call(db, event.name, event.arguments)
            if text == event.text:
                compared["same"] += 1
            elif event.status == "invalid" and event.text.startswith("Error: "):
                compared["malformed"] += 1  # upstream's text is whichever exception its Python happened to raise
            else:
                compared["different"] += 1
                differ(event.name, event.text, text)
            event.text = text
    # A recorded judge's answers are input to grading, but only if they answer this task's assertions.
    if sorted(judgement.assertion for judgement in episode.judgements or ()) != sorted(task.assertions):
        episode.judgements = None
    assessor.assess(task, episode)
    theirs = {True: "passed", False: "failed", None: "unscored"}[recorded.passed]
    if episode.outcome != theirs:
        differ("reward", theirs, episode.outcome)
    return compared
