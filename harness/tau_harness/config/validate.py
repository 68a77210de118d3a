"""Check the settings that an operator chose, and reconcile them with those of a run that is resumed."""

import json
import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from tau_domains.errors import InputError, unknown
from tau_domains.task import Task
from tau_harness.config.model import KEY_PREFIX, params_of
from tau_harness.config.secrets import redacted
from tau_harness.config.settings import Settings, flag

ROLES = ("agent", "user", "judge")
SETTINGS = TypeAdapter(Settings)

_AGENTS = ("baseline", "oracle", "null", "connect", "claude-code", "codex", "gemini", "opencode")
_RANGES = {
    "k": (1, 1_000),
    "limit": (1, math.inf),
    "max_steps": (1, 2_000),
    "concurrency": (1, 10_000),
    "attempts": (1, 100),
    "port": (0, 65_535),
    "max_cost": (0, 1e9),
    "request_timeout": (0.01, 1e9),
    "episode_timeout": (0.01, 1e9),
    **{f"{role}_temperature": (0, 2) for role in ROLES},
}
_SECRET = re.compile(
    r"api.?key|authorization|cookie|secret|password|credential|(?<!eos_)(?<!bos_)token$|(?:^|[-_])(?<!cache_)key$",
    re.IGNORECASE,
)
_KEY_ARGUMENT = re.compile(
    r"(?:api.?key|secret|password|[-_]token|bearer)[= ]+['\"]?(?!(?-i:[A-Z_]+)\b)\w[\w.-]{7}", re.I
)
_LOGIN = re.compile(r"://[^/\s]*@")
# How a run is carried out may change when it is resumed. What it measures may not.
_FREE = {"data", "domain", "resume", "concurrency", "max_cost", "attempts", "request_timeout", "episode_timeout"}
_FREE |= {"port", "ray", *(f"{role}_{part}" for role in ROLES for part in ("base_url", "key_var"))}


def checked(given: Mapping[str, Any]) -> Settings:
    """Settings from keywords, in the form that a run file stores."""
    names = [field.name for field in fields(Settings)]
    if strange := given.keys() - set(names):
        raise unknown("setting", min(strange), names)
    try:
        settings = SETTINGS.validate_python({name: _as_flag(name, value) for name, value in given.items()})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{flag(str(first['loc'][0]))} is {first['input']!r}. {first['msg']}.") from None
    for name, (low, high) in _RANGES.items():
        if (value := getattr(settings, name)) is not None and not low <= value <= high:
            span = f"of at least {low:g}" if high >= 1e9 else f"from {low:g} to {high:g}"
            raise InputError(f"{flag(name)} is {value:g}. Give a number {span}.")
    for role in ROLES:
        _check_no_key(role, settings)
    _check_no_key_elsewhere(settings)
    # Paths are absolute, so that the run can be resumed from any folder.
    paths = {name: Path(p).absolute() for name in ("data", "task_file", "examples") if (p := getattr(settings, name))}
    domains = {name: _domain(value) for name in ("server", "domain") if (value := getattr(settings, name))}
    lists = {"agent_arg": tuple(map(_in_full, settings.agent_arg)), "metric": tuple(map(_function, settings.metric))}
    changes: dict[str, Any] = {**paths, **domains, **lists}
    if settings.agent.lower() in _AGENTS:
        changes["agent"] = settings.agent.lower()
    elif settings.agent.startswith(("cmd:", "acp:")):
        changes["agent"] = settings.agent[:4] + _command(settings.agent[4:])
    elif settings.agent.startswith("py:"):
        changes["agent"] = "py:" + _function(settings.agent.removeprefix("py:"))
    return replace(settings, suite=settings.suite.lower(), **changes)


def resumed(stored: Settings, given: Mapping[str, Any], *, judged: bool) -> Settings:
    """The stored settings, with those of the given ones that may change."""
    wanted = checked(given)
    if wanted.out:
        raise InputError("--out cannot go with --resume, which goes on in the same file. Leave --out out.")
    changes = {name: getattr(wanted, name) for name in given}
    for name, value in changes.items():
        old = getattr(stored, name)
        if name in ("agent_arg", "metric"):
            old = tuple(old)
        moved = name == "server" and "://" in value and "://" in old
        if name == "k" and value < old:
            raise InputError(f"The run has -k {old}, which can be raised but not lowered. Leave -k out.")
        if value != old and not (name in _FREE or name == "k" or moved or (name.startswith("judge") and not judged)):
            raise InputError(
                f"{flag(name)} is {_shown(value)}, but the run has {_shown(old)}. Leave it out, or start a new run."
            )
    return replace(stored, **changes)


def select(tasks: list[Task], settings: Settings) -> list[Task]:
    """The tasks that --tasks and --limit pick, in the suite's order."""
    if settings.tasks is not None:
        known, wanted = dict.fromkeys(task.id for task in tasks), set()
        for task_id in _ids(settings.tasks, known):
            if task_id not in known:
                some = ", ".join(known) if len(known) < 8 else f"{', '.join(list(known)[:3])}, ... {tasks[-1].id}"
                raise InputError(f"There is no task {task_id!r}. Give --tasks ids from: {some}.")
            wanted.add(task_id)
        tasks = [task for task in tasks if task.id in wanted]
    if not tasks:
        raise InputError("No tasks were chosen. Give --tasks as a list such as 0,3,10-20.")
    return tasks[: settings.limit]


def _ids(text: str, known: Mapping[str, None]) -> Iterator[str]:
    for part in filter(None, map(str.strip, text.split(","))):
        if part not in known and (span := re.fullmatch(r"(\d{1,9})\s*[-–]\s*(\d{1,9})", part)):
            if int(span[1]) > int(span[2]):
                raise InputError(f"The range {part} in --tasks runs backwards. Write {span[2]}-{span[1]}.")
            yield from map(str, range(int(span[1]), int(span[2]) + 1))
        else:
            yield part


def _as_flag(name: str, value: Any) -> Any:
    """Python callers may pass what is natural to them where a flag takes text."""
    if name.endswith("_params") and isinstance(value, Mapping):
        return json.dumps(value)
    if name == "tasks" and isinstance(value, list | tuple | range):
        return ",".join(map(str, value))
    if name in ("metric", "agent_arg") and isinstance(value, str):
        return (value,)
    return str(value) if name in ("server", "domain", "tasks") and value is not None else value


def _domain(name: str) -> str:
    if "://" not in name and name.lower() not in ("retail", "airline") and Path(name, "tools.py").is_file():
        return str(Path(name).absolute())
    return name.lower() if name.isalpha() else name


def _function(spec: str) -> str:
    place, _, name = spec.rpartition(":")
    return f"{Path(place).absolute()}:{name}" if place.endswith(".py") else spec


def _command(line: str) -> str:
    try:
        return shlex.join(map(_in_full, shlex.split(line)))
    except ValueError as error:
        raise InputError(f"--agent cannot be split into words: {error}. Check its quotes.") from None


def _in_full(word: str) -> str:
    """A client runs in an empty folder, so a file that its command names here must be given in full."""
    return str(Path(word).absolute()) if re.search(r"[./]", word) and os.path.exists(word) else word  # noqa: PTH110


def _check_no_key_elsewhere(settings: Settings) -> None:
    if _LOGIN.search(settings.server):
        raise InputError("--server holds a login, which would be stored. Put the token in TAU_SERVER_TOKEN instead.")
    line = " ".join([settings.agent, *settings.agent_arg])
    if redacted(line) != line or _KEY_ARGUMENT.search(line) or _LOGIN.search(line):
        raise InputError(
            "The agent's command holds a key, which would be stored. Have the agent read it from the environment."
        )


def _shown(value: object) -> str:
    return "not set" if value is None or value == () else str(value)


def _check_no_key(role: str, settings: Settings) -> None:
    """Settings are stored, and people publish their run files."""
    if url := getattr(settings, f"{role}_base_url"):
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise InputError(f"--{role}-base-url is not a URL. Write it like http://localhost:8000/v1.")
        if "@" in parts.netloc or any(_SECRET.search(pair.partition("=")[0]) for pair in parts.query.split("&")):
            raise InputError(f"--{role}-base-url holds a key, which would be stored. Use --{role}-key-var instead.")
    if not re.fullmatch(r"[A-Za-z_]\w*", getattr(settings, f"{role}_key_var") or "unset"):
        raise InputError(f"--{role}-key-var takes the name of an environment variable, not the key itself.")
    pending: list[tuple[str, Any]] = [("", params_of(settings, role))]
    for name, value in pending:
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else [(name, item) for item in value]
        elif isinstance(value, str) and not value.startswith(KEY_PREFIX) and _is_key(name, value):
            raise InputError(
                f"--{role}-params holds {name}, which would be stored. Put it in an environment variable, "
                f'and give "{KEY_PREFIX}NAME" as the value.'
            )


def _is_key(name: str, value: str) -> bool:
    return bool(_SECRET.search(name) or _LOGIN.search(value)) or redacted(value) != value
