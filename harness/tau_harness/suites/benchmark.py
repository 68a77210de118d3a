"""What a run tests: a domain and the chosen tasks, loaded afresh or taken from a run file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tau_domains.catalog import find_source
from tau_domains.domain import Domain, digest
from tau_domains.errors import InputError, warn
from tau_domains.folder.task_file import make_goals, read_tasks
from tau_domains.source import Source
from tau_domains.suites.wording import Wording, choose_wording, worded, wording_of
from tau_domains.task import Task
from tau_harness.config.selection import select
from tau_harness.config.settings import Settings
from tau_harness.errors import Unscored
from tau_harness.results.runfile import RunReader, read_run
from tau_harness.results.types import Identity
from tau_harness.suites import SUITES
from tau_harness.suites.base import Suite
from tau_harness.suites.tool_cache import for_grading
from tau_server.flaky import with_note


@dataclass(frozen=True)
class Benchmark:
    domain: Domain
    tasks: dict[str, Task]
    texts: Mapping[str, str] = field(default_factory=dict)
    """The prompts and tool specifications that came with the suite's data."""
    has_assertions: bool = True
    """Whether any task has one, among those that were not chosen too."""
    graded: Domain | None = None
    """The domain as `for_grading` gives it, if that has already run the tasks' reference calls."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "domain", self.domain.with_texts(self.texts))

    @property
    def wording(self) -> Wording | None:
        """Whose words the models read, on a suite where there is a choice."""
        return wording_of(self.texts) if self.suite.upstream else None

    @cached_property
    def suite(self) -> Suite:
        return SUITES[self.domain.edition.name].with_texts(self.texts).in_mode(self.domain.mode)

    def policy(self, settings: Settings, task: Task | None = None) -> str | None:
        """Return the policy as the agent is given it in this task, or else in the first."""
        task = task or next(iter(self.tasks.values()), None)
        policy = self.domain.policy_for(task.setup if task else None)
        return None if settings.no_policy else with_note(policy, settings.flaky)

    @property
    def identity(self) -> Identity:
        return {
            "domain": self.domain.name,
            "suite": self.domain.edition.name,
            "domain_digest": self.domain.digest,
            "tasks_digest": digest([task.model_dump(exclude_defaults=True) for task in self.tasks.values()]),
        }


def load_benchmark(settings: Settings, *, calibration: bool = False) -> Benchmark:
    """Load the benchmark afresh. With `calibration` the agent reads nothing, so upstream's words are not needed."""
    source = source_of(replace(settings, wording=None))
    domain = source.domain()
    if not calibration:
        source.refuse_if_lacking()
    graded = for_grading(domain, settings.tool_timeout)
    try:
        tasks = load_tasks(settings, graded)
    except Unscored as error:
        raise InputError(f"A task's reference calls cannot be run. {error}") from None
    failed = _failed_in(settings.failed_in, tasks) if settings.failed_in else None
    chosen = {task.id: task for task in select(tasks, settings, failed)}
    with_words = choose_wording(source, settings.wording, optional=calibration)
    if warning := (source if calibration else with_words).altered():
        warn(warning)
    if domain.mode == "plan":
        warn(
            "With --mode plan the agent is given the answers, so this is not its own score. Compare it only with "
            "other plan runs, or leave --mode out."
        )
    texts = with_words.texts() | make_goals(chosen.values(), graded)
    return Benchmark(domain, chosen, texts, any(task.assertions for task in tasks), graded)


def _failed_in(path: Path, tasks: list[Task]) -> set[str]:
    """Return the ids of the tasks that failed in an earlier run."""
    with read_run(path) as run:
        failed = {episode.task for episode in run.episodes(logs=False) if episode.outcome == "failed"}
        then = run.tasks
    if not failed:
        raise InputError(f"No task failed in {path}. Remove --failed-in.")
    now = {task.id: task for task in tasks}
    for key in sorted(failed):
        if key not in now or (now[key].actions, now[key].outputs) != (then[key].actions, then[key].outputs):
            raise InputError(
                f"Task {key} of {path} is not among today's. Give that run's --server, --suite and --seed."
            )
    warn(
        f"These tasks were chosen for having failed in {path.name}, so the score is not the agent's on the suite, and "
        "it may rise by chance alone. Run all tasks before you quote it."
    )
    return failed


def load_tasks(settings: Settings, domain: Domain) -> list[Task]:
    if settings.task_file and settings.split:
        raise InputError("--split chooses among a suite's own tasks, which --task-file replaces. Leave one out.")
    if settings.task_file:
        return read_tasks(settings.task_file, domain, source_of(settings))
    return source_of(settings).tasks(domain, settings.split)


def warn_of_altered_data(settings: Settings) -> None:
    """Warn of changes to the data files. Those that hold only upstream's words are left out."""
    if warning := source_of(replace(settings, wording=None)).altered():
        warn(warning)


def stored_benchmark(run: RunReader, settings: Settings) -> Benchmark:
    """Return the benchmark as the run began with it. Only the tools are today's code."""
    return Benchmark(source_of(settings).restored(run.policy, run.tables()), run.tasks, run.texts)


def source_of(settings: Settings) -> Source:
    name = settings.domain if settings.remote else settings.server
    assert name, "a remote server has been asked for its domain"
    source = find_source(name, settings.suite, settings.data, settings.seed, settings.domain_options)
    return worded(source, settings.wording)
