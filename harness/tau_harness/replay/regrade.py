"""Feed recorded conversations through the domain's tools and the grader, and see how far the recording agrees."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tau_domains.catalog import DOMAINS, find_source
from tau_domains.documents.retrieval import RETRIEVALS
from tau_domains.domain import Domain
from tau_domains.errors import InputError, collecting_warnings, warn
from tau_domains.folder.task_file import make_goals
from tau_domains.task import Task
from tau_harness.analysis.assess import Assessor
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.config import validate
from tau_harness.config.settings import Settings
from tau_harness.replay.read import read_recording
from tau_harness.replay.recording import Recorded, Recording
from tau_harness.replay.task_ids import misfit_warning
from tau_harness.replay.tau3 import convert_tasks
from tau_harness.results.runfile import read_run
from tau_harness.results.types import Episode
from tau_harness.results.writer import save_whole_run
from tau_harness.suites import SUITES
from tau_harness.suites.benchmark import Benchmark, load_tasks, source_of, warn_of_altered_data
from tau_server.console import notice, printable
from tau_server.log import CALLS, is_recorded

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
    """Grade a recording, and save the result as a run."""
    with collecting_warnings(notice) as warnings:
        return _replay(path, given, fresh_tasks, warnings)


def _replay(path: Path, given: Mapping[str, Any], fresh_tasks: bool, warnings: list[str]) -> Replay:
    recording = read_recording(path)
    settings = _settings(recording, given)
    domain = _domain(path, recording, settings, fresh_tasks)
    if not (domain.replayable or recording.settings):
        raise InputError(f"{path} lacks what its calls changed on the server of {domain.name}. Replay a run file.")
    if len(missed := _foreign_tools(recording, domain)) > 2:
        raise InputError(f"{path} calls {', '.join(sorted(missed)[:3])}, which {domain.name} lacks. Check --server.")
    tasks = _tasks(recording, domain, settings, fresh_tasks)
    episodes = [recorded for recorded in recording.episodes if recorded.episode.task in tasks]
    trials = _renumber([recorded.episode for recorded in episodes]) | recording.planned
    if len(episodes) < recording.announced:
        notice(f"The file announces {recording.announced} episodes and holds {len(episodes)}. Only those are graded.")
    if recording.repeats:
        notice(f"{recording.repeats:,} of the file's entries are exact copies of others, and are left out.")

    assessor, suite = Assessor(domain), Benchmark(domain, tasks)
    identity: dict[str, Any] = {
        **suite.identity,
        "agent": recording.agent,
        "user": recording.user,
        "seed": settings.seed,
    }
    if recording.settings and recording.settings.flaky:
        identity["flaky"] = recording.settings.flaky
    if recording.settings:
        identity |= {role: model for role in ("embedder", "reranker") if (model := getattr(recording.settings, role))}
    if options := source_of(settings).options:
        identity["options"] = dict(options)
    disagreements: list[Disagreement] = []
    compared: Counter[str] = Counter()
    floor = {task.id: assessor.grader.null_outcome(task) for task in tasks.values()}
    about = {"file": path.name, "fresh_tasks": fresh_tasks, "lost": _lost(recording, tasks)}
    for recorded in episodes:
        compared += _rerun(recorded, tasks[recorded.episode.task], assessor, disagreements)
    rewards = sum(disagreement.about == "reward" for disagreement in disagreements)
    _warn_of_doubts(recording, episodes, tasks, compared)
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
        texts=make_goals(tasks.values(), domain),
        warnings=warnings,
    )
    with read_run(saved) as run:
        summary = summarise(run)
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
        shown = [_excerpt(text, start) for text in (d.recorded, d.replayed)]
        lines.append(
            f"  task {d.task} trial {d.trial}, {d.about}: recorded {shown[0]} | replayed {shown[1]}".replace("\n", " ")
        )
    if len(results) > SHOWN:
        tools = ", ".join(f"{name} {count}" for name, count in Counter(d.about for d in results).most_common())
        lines.append(f"  ... and {len(results) - SHOWN} more, which --json lists. By tool: {tools}.")
    return printable("\n".join(lines))


def _excerpt(text: str, start: int, length: int = 45) -> str:
    return ("…" if start else "") + text[start : start + length] + ("…" if len(text) > start + length else "")


def _domain(path: Path, recording: Recording, settings: Settings, fresh_tasks: bool) -> Domain:
    """Return the domain with the data that a run file stored, or else with today's."""
    source = source_of(settings)
    same_suite = recording.tables is not None and (source.suite, source.declaration().name) == (
        recording.suite,
        recording.domain,
    )
    if fresh_tasks or not same_suite:
        domain = source.domain()
        if same_suite and not domain.replayable and domain.tables != recording.tables:
            raise InputError(f"{path} was played on other data, and its calls cannot be run again. Start a new run.")
        warn_of_altered_data(settings)
        return domain
    if recording.settings and settings.seed != recording.settings.seed:
        raise InputError(f"{path} holds the data of its own seed. Leave --seed out, or add --fresh-tasks.")
    domain = source.restored(recording.policy or "", recording.tables or {})
    return domain if domain.replayable else domain.with_texts(recording.texts)


def _warn_of_doubts(
    recording: Recording, episodes: list[Recorded], tasks: Mapping[str, Task], compared: Counter[str]
) -> None:
    for warning in recording.warnings:
        warn(warning)
    if compared["different"] > compared.total() / 2:
        warn(
            "Most observations differ. The recording was likely made on other data, so do not trust this score. "
            "Check --suite, --data and --seed."
        )
    scored = [r for r in episodes if r.passed is not None and r.episode.outcome != "unscored"]
    differing = sum(r.passed != (r.episode.outcome == "passed") for r in scored)
    if misfit := misfit_warning(episodes, tasks):
        warn(misfit)
    elif differing > max(len(scored) / 4, 1):
        warn(
            f"{differing} of {len(scored)} rewards differ from the recording's, which was likely graded on other "
            "tasks or by other rules. Check --suite, --split, --fresh-tasks and the file's task ids."
        )


def _settings(recording: Recording, given: Mapping[str, Any]) -> Settings:
    if (origin := recording.exported_from) and "suite" not in given:
        flags = f"--suite {origin} --fresh-tasks" + ("" if SUITES[origin].upstream else " --seed N")
        raise InputError(f"This is an export of a {origin} run. Replay the run file itself, or give {flags}.")
    inferred: dict[str, Any] = {"suite": recording.suite}
    if earlier := recording.settings:
        inferred |= {"server": earlier.domain or earlier.server, "seed": earlier.seed, "split": earlier.split}
        inferred |= {"task_file": earlier.task_file, "stop_on_fail": earlier.stop_on_fail, "data": earlier.data}
        inferred |= earlier.domain_options
    elif "server" not in given:
        lacking = {name: len(_foreign_tools(recording, find_source(name).declaration())) for name in DOMAINS}
        fitting = [name for name, count in lacking.items() if count == min(lacking.values())]
        if not recording.domain and len(fitting) > 1:
            raise InputError(f"The recording does not show its domain. Give --server {' or --server '.join(fitting)}.")
        inferred["server"] = recording.domain or fitting[0]
    settings = validate.checked(inferred | dict(given))
    if recording.domain in DOMAINS and settings.server in DOMAINS and settings.server != recording.domain:
        raise InputError(f"The recording is of {recording.domain}, not {settings.server}. Leave --server out.")
    source = source_of(settings)
    choices = source.choices
    implied = {name: value for name, value in recording.options.items() if value in choices.get(name, ())}
    if "retrieval" in source.options and "retrieval" not in implied and not earlier:
        implied["retrieval"] = _retrieval_in_calls(recording, choices["retrieval"])
    implied |= _mode_in_calls(recording)
    taken: dict[str, Any] = {name: value for name, value in implied.items() if name in choices and name not in given}
    return replace(settings, **taken)


def _mode_in_calls(recording: Recording) -> dict[str, str]:
    """Recognise solo mode in a file with no header: no customer ever speaks."""
    kinds = {event.kind for recorded in recording.episodes for event in recorded.episode.log}
    return {"mode": "solo"} if "call" in kinds and "customer" not in kinds else {}


def _retrieval_in_calls(recording: Recording, names: tuple[str, ...]) -> str:
    """Choose the first configuration that has most of the search tools that were called. Grading is alike in all."""
    called = {event.name for recorded in recording.episodes for event in recorded.episode.log}
    best = max((name for name in names if name in RETRIEVALS), key=lambda n: len(called & set(RETRIEVALS[n].tools)))
    notice(f"The file names no retrieval that is known here. It is filed under {best}, which changes no reward.")
    return best


def _foreign_tools(recording: Recording, domain: Domain) -> set[str]:
    """Return the tools of the recording's tasks and calls that belong to another built-in domain."""
    used = {action.name for task in recording.tasks.values() for action in task.actions}
    used |= {event.name for recorded in recording.episodes for event in recorded.episode.log}
    others = {tool.name for name in DOMAINS for tool in find_source(name).declaration().tools}
    return (used & others) - {tool.name for tool in domain.tools}


def _tasks(recording: Recording, domain: Domain, settings: Settings, fresh: bool) -> dict[str, Task]:
    played = {recorded.episode.task for recorded in recording.episodes} | recording.planned.keys()
    if not fresh:
        convert_tasks(recording, source_of(settings), domain)
        _discard_tasks_with_unknown_tools(recording, domain)
        if not (recording.tasks or recording.raw_tasks):
            notice("The file holds no tasks, so it is graded on today's.")
    tasks = {} if fresh else {key: task for key, task in recording.tasks.items() if key in played}
    if missing := played - tasks.keys():  # a crashed episode embeds no task
        tasks |= {task.id: task for task in load_tasks(settings, domain) if task.id in missing}
    pairs = [(task.customer, tasks[key].customer) for key, task in recording.tasks.items() if key in tasks]
    if sum(bool(then and now) and then != now for then, now in pairs) > len(pairs) / 2:
        warn("Most of today's tasks are about other customers than the recording's. Check --split and --seed.")
    readable = {recorded.episode.task for recorded in recording.episodes if recorded.episode.log[:-1]}
    if not readable and recording.unreadable:
        raise InputError(f"No episode can be graded. {recording.unreadable[-1]} Check --server and --suite.")
    if len(unknown := sorted(readable - tasks.keys())) > len(readable) / 2:
        raise InputError(f"There is no task {unknown[0]!r} to grade its episodes against. Check --split.")
    for task_id in unknown:
        recording.discard(task_id, "neither the file nor the split has that task")
    return dict(sorted(tasks.items(), key=lambda item: (len(item[0]), item[0]) if item[0].isdigit() else (99, "")))


def _discard_tasks_with_unknown_tools(recording: Recording, domain: Domain) -> None:
    """Leave unscored what a fork's own tool decides. The goal would lack its effect, so doing nothing could pass."""
    for task in recording.tasks.values():
        if unknown := [action.name for action in task.actions if action.name not in domain.sides[action.side]]:
            recording.discard(task.id, f"it needs the tool {unknown[0]}, which {domain.name} lacks")


def _lost(recording: Recording, tasks: Mapping[str, Task]) -> int:
    """Count the entries of the recording that have no place in the run."""
    unplaced = sum(recorded.episode.task not in tasks for recorded in recording.episodes)
    return unplaced + recording.nameless


def _renumber(episodes: list[Episode]) -> dict[str, int]:
    """Number each task's trials from 0, since merged and resumed files skip and repeat them. Return the counts."""
    counts: dict[str, int] = defaultdict(int)
    for episode in sorted(episodes, key=lambda episode: episode.trial):
        episode.trial = counts[episode.task]
        counts[episode.task] += 1
    return counts


def _rerun(recorded: Recorded, task: Task, assessor: Assessor, disagreements: list[Disagreement]) -> Counter[str]:
    """Run an episode's calls again, put the results into its log and grade it. Count how the observations compare."""
    episode, domain = recorded.episode, assessor.domain
    db, compared = domain.open(assessor.grader.setup(task)), Counter[str]()

    def differ(about: str, theirs: str, ours: str) -> None:
        disagreements.append(
            Disagreement(task=task.id, trial=episode.trial, about=about, recorded=theirs, replayed=ours)
        )

    # Calls that hold their changes would not give the same again, so they are graded as they stand.
    for position, event in enumerate([] if is_recorded(episode.log) or not domain.replayable else episode.log):
        if event.kind in CALLS and position in recorded.unanswered:
            event.status = "invalid"  # the episode was cut off before it ran, or tau1 dropped it
        elif event.kind == "customer_call" and event.status == "invalid":
            pass  # our own server did not run it, as when the task's customer lacks that tool
        elif event.kind == "call" and domain.search and event.name in domain.search.retrieval.tools:
            continue  # a search changes nothing, and only its recorded result tells what the agent saw
        elif event.injected:  # the agent read only the injected error
            if event.injected == "after":
                event.status = domain.call(db, event.name, event.arguments or {}).status
        elif event.kind in CALLS and event.arguments is not None:
            text, event.status = domain.call(db, event.name, event.arguments, event.side)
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
