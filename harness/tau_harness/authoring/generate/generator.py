"""Generate tasks from a seed, or have a model write tasks or records for any domain."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.folder.loader import TASK_FILES, data_files
from tau_domains.folder.task_file import stored
from tau_domains.folder.yaml_reader import is_json
from tau_domains.source import Source
from tau_domains.text_files import unused_path
from tau_harness.authoring.check.checker import tasks_as_written
from tau_harness.authoring.export_tasks import next_step, run_with, task_output
from tau_harness.authoring.generate.briefs import Brief, RecordBrief, TaskBrief
from tau_harness.authoring.generate.transcripts import TranscriptBrief, read_transcripts
from tau_harness.authoring.generate.writer import Drafting, Writing
from tau_harness.authoring.saving import Output
from tau_harness.config.model import ModelConfig
from tau_harness.display.summary_text import spending
from tau_harness.results.types import dollars
from tau_server.console import counted, first_cause, notice
from tau_server.shell import quote

MAX_COUNT = 30_000  # what fits in one task file
MODEL_COUNT = 10


@dataclass(frozen=True)
class Order:
    """What `generate` was asked for."""

    source: Source
    count: int | None
    out: Path | None
    overwrite: bool

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MAX_COUNT:
            raise InputError(f"--count is {self.count}. Give 1 to {MAX_COUNT}. For more, use several seeds.")


@dataclass(frozen=True)
class Generated:
    summary: dict[str, Any]
    text: str


def from_seed(order: Order, split: str | None) -> Generated:
    source = order.source
    if source.folder:
        raise InputError("Only the built-in domains generate tasks without a model. Add --writer PROVIDER/MODEL.")
    domain = source.domain()
    output = task_output(domain, order.out, order.overwrite)
    if (order.count or 0) > 2000:
        notice(f"Generating {order.count:,} tasks...")
    tasks = source.tasks(domain, split, order.count)
    note = f"Generated for the {(split or 'test').lower()} split. {run_with(source)}"
    output.save(stored(tasks, note))
    summary = {"out": str(output.path), "kept": len(tasks), "complete": True, "rejected": [], "dollars": 0.0}
    return Generated(
        summary, f"Wrote {counted(len(tasks), 'task')} to {output.path}.\n{next_step(source, output.path)}"
    )


def with_model(
    order: Order,
    role: ModelConfig,
    table: str | None,
    about: str | None,
    max_cost: float | None,
    transcripts: Path | None = None,
) -> Generated:
    if table and transcripts:
        raise InputError("--transcripts gives tasks, and --records gives records. Leave one out.")
    conversations = read_transcripts(transcripts) if transcripts else []
    source, domain = order.source, order.source.domain()
    if table and not domain.replayable:
        raise InputError(f"--records cannot write into the data of {domain.name}'s server. Add records to it yourself.")
    brief: Brief
    if table:
        brief, output = RecordBrief(domain, table, role.model), _record_output(order, domain)
    else:
        has_tasks = not source.folder or any((source.folder / name).exists() for name in TASK_FILES)
        existing = tasks_as_written(source, domain, None) if has_tasks else []
        note = f"Model-written by {role.model}. {run_with(source)}"
        kind = TranscriptBrief if conversations else TaskBrief
        brief, output = kind(domain, existing, role.model, note), task_output(domain, order.out, order.overwrite)
    if isinstance(brief, TranscriptBrief):
        count = min(order.count or MAX_COUNT, len(conversations))
        writing: Writing = Drafting(brief, output, count, source.seed, about, max_cost, transcripts=conversations)
    else:
        writing = Writing(brief, output, order.count or MODEL_COUNT, source.seed, about, max_cost)
    try:
        anyio.run(writing.run, role)
    except BaseException as raised:
        if isinstance(first_cause(raised), KeyboardInterrupt):
            notice(f"\nInterrupted. {_kept(writing)}")
        raise
    complete = writing.kept == writing.count
    if not complete:
        notice(f"Stopped at {writing.kept} of {writing.count}. {writing.stopped}")
    summary = {
        "out": str(output.path) if writing.kept else None,
        "kept": writing.kept,
        "complete": complete,
        "rejected": writing.rejections,
        "dollars": dollars(writing.usage.values()),
    }
    step = _next_step_for_records(source, output.path) if table else next_step(source, output.path)
    return Generated(summary, f"{_kept(writing)}\n{step}" if writing.kept else _kept(writing))


def writer_role(model: str, base_url: str | None, key_var: str | None, params: str | None) -> ModelConfig:
    try:
        given = dict(**json.loads(params or "{}"))
    except (ValueError, TypeError, RecursionError):
        example = quote('{"max_tokens": 8000}')
        raise InputError(f"--writer-params is not a JSON object. Write it like {example}.") from None
    if key_var and not key_var.isidentifier():
        raise InputError("--writer-key-var takes the name of an environment variable, not the key itself.")
    return ModelConfig("writer", model, base_url, key_var, given)


def _record_output(order: Order, domain: Domain) -> Output:
    folder = order.source.folder
    path = order.out or unused_path(folder or Path(), "data-model", ".json")
    if not is_json(path):
        raise InputError(f"--out is {path}, but records are stored as JSON. End the name in .json.")
    if folder and path.resolve() in [file.resolve() for file in data_files(folder)]:
        raise InputError(f"{path} holds data of {domain.name}, which new records may refer to. Choose another --out.")
    return Output(path, order.overwrite)


def _next_step_for_records(source: Source, path: Path) -> str:
    if not source.folder:
        return "Copy them into the setup of a task to use them."
    if path.resolve() in [file.resolve() for file in data_files(source.folder)]:
        return f"They are now part of the domain's data. Next: tau-harness check {quote(source.name)}"
    return f"To use them, move the file into {source.name} under a name such as data-more.json."


def _kept(writing: Writing) -> str:
    kept = counted(writing.kept, f"model-written {writing.brief.noun}")
    saved = f"Kept {kept} in {writing.output.path}" if writing.kept else "Kept nothing"
    return " · ".join([f"{saved}, and rejected {len(writing.rejections)}", *spending(writing.usage)])
