"""The commands that make a run file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from tau_harness.cli.gates import Gates
from tau_harness.config.settings import FIRST, MANY, Settings
from tau_server.console import notice, print_text

if TYPE_CHECKING:
    from tau_harness.analysis.summary import Summary
    from tau_harness.run.request import Request

RESULT = Parameter(group=Group("The result", sort_key=6))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags(Settings):
    """Settings that remember which flags were given: a resumed run takes all the others from its file."""

    def __new__(cls, **given: Any) -> "Flags":
        flags = super().__new__(cls)
        flags.__dict__["given"] = given
        return flags


def run(
    *,
    flags: Flags | None = None,
    config: Annotated[Path | None, FIRST] = None,
    estimate: Annotated[bool, FIRST] = False,
    estimate_from: Annotated[Path | None, RESULT] = None,
    json: Annotated[bool, RESULT] = False,
    fail_under: Annotated[float | None, RESULT] = None,
    fail_k: Annotated[int | None, RESULT] = None,
    fail_on: Annotated[Sequence[str], RESULT, MANY] = (),
) -> int:
    """Run an evaluation. This is the default command.

    Args:
        config: A TOML file of these flags, in which a list makes a sweep.
        estimate: Print the likely calls, tokens and cost, and run nothing.
        estimate_from: The same, going by this earlier run.
        json: Print the summary as one JSON object.
        fail_under: Exit with 1 if pass^k is below this, from 0 to 1.
        fail_k: The k for --fail-under. The default is the run's.
        fail_on: Exit with 1 if any episode has this finding, such as forbidden_write. May be repeated.
    """
    from tau_harness.run.request import Request
    from tau_server.sqlite import StorageError

    given = vars(flags)["given"] if flags else {}
    options = _Options(fail_under, fail_k, fail_on, json, estimate, estimate_from)
    if config:
        requests, options = _read_config(config, given, options)
    else:
        requests = [Request.of(given)]
    for request in requests:
        options.check(None if request.settings.resume and "k" not in request.given else request.settings.k)
    requests = [replace(request, findings=tuple(options.findings)) for request in requests]
    _allow_many_sockets()
    try:
        with _token_hidden():
            if options.estimate or options.estimate_from:
                return _estimate(requests, options)
            return (
                _sweep(config.stem, requests, options) if config and len(requests) > 1 else _run(requests[0], options)
            )
    except StorageError as error:
        notice(str(error))
        return 3


@dataclass(frozen=True)
class _Options(Gates):
    """The flags of `run` that are not settings of a run."""

    json: bool = False
    estimate: bool = False
    estimate_from: Path | None = None


def _read_config(path: Path, given: dict[str, Any], flags: _Options) -> tuple[list["Request"], _Options]:
    from pydantic import TypeAdapter, ValidationError

    from tau_domains.errors import InputError
    from tau_harness.config.file import ConfigFile
    from tau_harness.run.sweep import requests_of

    file = ConfigFile(path, vars(flags))
    values = dict(file.options)
    if isinstance(values.get("fail_on"), str):
        values["fail_on"] = [values["fail_on"]]
    if isinstance(values.get("estimate_from"), str):
        values["estimate_from"] = path.parent / values["estimate_from"]
    values |= {name: value for name, value in vars(flags).items() if value != getattr(_Options, name)}
    try:
        options = TypeAdapter(_Options).validate_python(values)
    except ValidationError as error:
        key, problem = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise InputError(f"{file.place(key)}: {key} is {values[key]!r}. {problem}.") from None
    return requests_of(file, given), options


def _run(request: "Request", options: _Options) -> int:
    from tau_harness.run import runner

    print_summary(summary := runner.run(request), options.json)
    return options.exit_status(summary)


def _sweep(name: str, requests: list["Request"], options: _Options) -> int:
    import json

    from tau_harness.display.sweep_text import sweep_text
    from tau_harness.run.sweep import run_sweep

    sweep = run_sweep(name, requests)
    if options.json:
        runs = [summary.model_dump(mode="json") for summary in sweep.runs]
        print_text(json.dumps({"folder": str(sweep.folder), "labels": sweep.labels, "runs": runs}))
    else:
        print_text(sweep_text(sweep.folder, sweep.labels, sweep.runs))
    return options.exit_status(*sweep.runs)


def _estimate(requests: list["Request"], options: _Options) -> int:
    import json

    from tau_harness.cli.estimate_text import estimate_text
    from tau_harness.run.estimate import estimate, total

    estimates = [estimate(request, options.estimate_from) for request in requests]
    runs = [one.model_dump(mode="json") for one in estimates]
    whole = {"episodes": sum(one.episodes for one in estimates), "dollars": total([one.dollars for one in estimates])}
    result = runs[0] if len(runs) == 1 else {**whole, "runs": runs}
    print_text(json.dumps(result) if options.json else estimate_text(estimates))
    return 0


def replay(
    file: Path,
    /,
    *,
    server: str | None = None,
    suite: str | None = None,
    data: Path | None = None,
    split: str | None = None,
    mode: str | None = None,
    policy: str | None = None,
    seed: int | None = None,
    fresh_tasks: bool = False,
    out: Path | None = None,
    json: bool = False,
) -> int:
    """Grade recorded conversations with our tools and grader, and compare with the recording.

    Args:
        file: A results file of tau1 or tau3, tau3's results folder, or one of our runs.
        server: The domain, if it cannot be inferred.
        suite: The suite, if it is not the one of the file's format.
        data: A checkout of Sierra's repository. Without it, the files are downloaded.
        split: The split that today's tasks come from.
        mode: On tau3's telecom, the mode, if the file does not show it.
        policy: On tau3's telecom, the policy, if the file does not show it.
        seed: The seed of a recording made on the builtin suite.
        fresh_tasks: Grade against today's tasks, not those that the file embeds.
        out: The run file to create. The default is a new name under runs/.
        json: Print the summary as one JSON object.
    """
    from tau_harness.replay.regrade import agreement_text, replay

    given = {"server": server, "suite": suite, "data": data, "split": split, "seed": seed, "out": out}
    given |= {"mode": mode, "policy": policy}
    summary = replay(file, {name: value for name, value in given.items() if value is not None}, fresh_tasks)
    print_summary(summary, json)
    if not json:
        print_text(f"\n{agreement_text(summary)}")
    return Gates().exit_status(summary)


def print_summary(summary: "Summary", as_json: bool) -> None:
    import json

    from tau_harness.display.summary_text import how_to_complete, summary_text

    if not as_json:
        print_text(summary_text(summary))
        return
    print_text(json.dumps(summary.model_dump(mode="json")))
    if not summary.complete:
        reason = next(iter(summary.unscored))
        notice(f"Incomplete: {summary.scored} of {summary.episodes} scored. {reason} {how_to_complete(summary)}")


@contextmanager
def _token_hidden() -> Iterator[None]:
    """Take the server's token out of the environment, where an agent in this process could read it."""
    from tau_server.control_client import TOKEN_VARIABLE

    token = os.environ.pop(TOKEN_VARIABLE, None)
    try:
        yield
    finally:
        if token is not None:
            os.environ[TOKEN_VARIABLE] = token


def _allow_many_sockets() -> None:
    """Raise the limit on open files. Every model call in flight is a socket, and the usual limit is 256 or 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
