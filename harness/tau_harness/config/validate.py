"""Check the settings that were given, and put them in the form that a run file stores."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tau_domains.catalog import is_ours
from tau_domains.errors import InputError, unknown
from tau_harness.config.key_checks import refuse_keys
from tau_harness.config.settings import RULES, Settings, flag
from tau_server.public_url import checked_public_url

SETTINGS = TypeAdapter(Settings)


def checked(given: Mapping[str, Any]) -> Settings:
    """Return the settings for these keywords, or raise `InputError`."""
    if strange := given.keys() - RULES.keys():
        raise unknown("setting", min(strange), RULES)
    try:
        settings = SETTINGS.validate_python({name: _as_flag(name, value) for name, value in given.items()})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{flag(str(first['loc'][0]))} is {first['input']!r}. {first['msg']}.") from None
    for name, rule in RULES.items():
        value, high = getattr(settings, name), min(rule.high, 1e9)
        if rule.low is not None and value is not None and not rule.low <= value <= high:
            span = f"of at least {rule.low:g}" if high == 1e9 else f"from {rule.low:g} to {high:g}"
            raise InputError(f"{flag(name)} is {value:g}. Give a number {span}.")
    refuse_keys(settings)
    # Paths are absolute, so that the run can be resumed from any folder.
    paths = {name: value for name, value in vars(settings).items() if isinstance(value, Path)}
    changes: dict[str, Any] = {name: path.absolute() for name, path in paths.items() if name not in ("out", "resume")}
    changes |= {name: _domain(value) for name in ("server", "domain") if (value := getattr(settings, name))}
    changes |= {
        "kind": tuple(settings.kind),
        "agent_arg": tuple(map(_in_full, settings.agent_arg)),
        "metric": tuple(map(function_in_full, settings.metric)),
    }
    if settings.ray and (settings.public_url or not settings.is_default("port")):
        raise InputError("--ray cannot go with --port or --public-url: each worker holds its own server. Remove one.")
    if settings.public_url is not None:
        changes["public_url"] = checked_public_url(settings.public_url)
    return replace(settings, suite=settings.suite and settings.suite.lower(), **changes)


def _as_flag(name: str, value: Any) -> Any:
    """Convert what is natural in Python to the text that a flag takes."""
    if name.endswith("_params") and isinstance(value, Mapping):
        return json.dumps(value, default=str)
    if name == "tasks" and isinstance(value, list | tuple | range):
        return ",".join(map(str, value))
    if isinstance(getattr(Settings, name), tuple) and isinstance(value, str):
        return (value,)
    return str(value) if name in ("server", "domain", "tasks") and value is not None else value


def _domain(name: str) -> str:
    if "://" not in name and not is_ours(name) and Path(name, "tools.py").is_file():
        return str(Path(name).absolute())
    return name.lower() if name.isalpha() else name


def function_in_full(spec: str) -> str:
    """Make the file in FILE.py:NAME absolute."""
    place, _, name = spec.rpartition(":")
    return f"{Path(place).absolute()}:{name}" if place.endswith(".py") else spec


def command_in_full(line: str) -> str:
    """Make the files in a command absolute."""
    try:
        return shlex.join(map(_in_full, shlex.split(line)))
    except ValueError as error:
        raise InputError(f"--agent cannot be split into words: {error}. Check its quotes.") from None


def _in_full(word: str) -> str:
    # A client runs in an empty folder, so it would not find a file by a relative path.
    return str(Path(word).absolute()) if re.search(r"[./]", word) and os.path.exists(word) else word  # noqa: PTH110
