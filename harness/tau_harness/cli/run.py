"""The commands that make a run file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from tau_harness.config.settings import Settings
from tau_server.console import notice, print_text

if TYPE_CHECKING:
    from tau_harness.analysis.summary import Summary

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
    json: Annotated[bool, RESULT] = False,
    fail_under: Annotated[float | None, RESULT] = None,
    fail_k: Annotated[int | None, RESULT] = None,
) -> int:
    """Run an evaluation. This is the default command.

    Args:
        json: Print the summary as one JSON object.
        fail_under: Exit with 1 if pass^k is below this, from 0 to 1.
        fail_k: The k for --fail-under. The default is the run's.
    """
    from tau_harness.run import runner
    from tau_harness.run.request import Request
    from tau_server.sqlite import StorageError

    given = vars(flags)["given"] if flags else {}
    check_gate(fail_under, fail_k, given.get("k", None if "resume" in given else 1))
    request = Request.of(given)
    _allow_many_sockets()
    try:
        with _token_hidden():
            summary = runner.run(request)
    except StorageError as error:
        notice(str(error))
        return 3
    print_summary(summary, json)
    return exit_status(summary, fail_under, fail_k)


def replay(
    file: Path,
    /,
    *,
    server: str | None = None,
    suite: str | None = None,
    data: Path | None = None,
    split: str | None = None,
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
        seed: The seed of a recording made on the builtin suite.
        fresh_tasks: Grade against today's tasks, not those that the file embeds.
        out: The run file to create. The default is a new name under runs/.
        json: Print the summary as one JSON object.
    """
    from tau_harness.replay.regrade import agreement_text, replay

    given = {"server": server, "suite": suite, "data": data, "split": split, "seed": seed, "out": out}
    summary = replay(file, {name: value for name, value in given.items() if value is not None}, fresh_tasks)
    print_summary(summary, json)
    if not json:
        print_text(f"\n{agreement_text(summary)}")
    return exit_status(summary)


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


def check_gate(fail_under: float | None, fail_k: int | None, k: int | None) -> None:
    from tau_domains.errors import InputError

    if fail_under is not None and not 0 <= fail_under <= 1:
        raise InputError(f"--fail-under is {fail_under:g}. Give a fraction from 0 to 1, such as 0.6.")
    if fail_k is not None and (fail_under is None or not 1 <= fail_k <= (k or fail_k)):
        raise InputError(f"--fail-k is {fail_k}. It goes with --fail-under, and runs from 1 to the run's k.")


def exit_status(summary: "Summary", fail_under: float | None = None, fail_k: int | None = None) -> int:
    check_gate(fail_under, fail_k, summary.k)
    k = fail_k or summary.k
    if not summary.complete or (score := summary.pass_hat[k]) is None:
        return 3
    if fail_under is not None and score < fail_under - 1e-12:
        notice(f"pass^{k} is {score:.4f}, under --fail-under {fail_under:g}.")
        return 1
    return 0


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
