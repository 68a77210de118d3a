"""Read a settings file: TOML whose keys are the flags, where lists and tables make several runs."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from tau_domains.errors import InputError, did_you_mean
from tau_domains.text_files import MEGABYTE, read_text
from tau_harness.config.settings import RULES, Settings

MAX_RUNS = 200
_ALIASES = {"trials": "k"}


@dataclass(frozen=True)
class Variant:
    """One run of a file."""

    label: str
    """What tells it from the others."""
    values: dict[str, Any]


class ConfigFile:
    def __init__(self, path: Path, command_options: Collection[str]) -> None:
        """`command_options` are the flags that are not settings of a run, such as `json`."""
        self.path, self._text = path, read_text(path, MEGABYTE)
        try:
            top = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            advice = "Write each setting as name = \"text\", and a Windows path in 'single quotes'."
            raise InputError(f"{path} is not TOML: {error}. {advice}") from None
        self.options = {name: top.pop(name) for name in command_options if name in top}
        self._known = [*RULES, *command_options]
        tables = {name: top.pop(name) for name in list(top) if self._is_variant(name, top[name])}
        grouped = tables.pop("variants", {})
        if loose := [name for name, value in grouped.items() if not isinstance(value, dict)]:
            raise InputError(f"{self.place(loose[0])}: {loose[0]} is in no variant. Start one with [variants.NAME].")
        self._base = self._checked(top)
        self._tables = {name: self._checked(table) for name, table in (tables | grouped).items()}

    def variants(self, overridden: Collection[str]) -> list[Variant]:
        """Return every run that the file asks for, without the settings that flags override."""
        variants: list[Variant] = []
        for name, table in (self._tables or {"": {}}).items():
            values = {key: value for key, value in (self._base | table).items() if key not in overridden}
            swept = {key: value for key, value in values.items() if _is_sweep(key, value)}
            if empty := [key for key, value in swept.items() if not value]:
                raise InputError(f"{self.place(empty[0])}: {empty[0]} is an empty list. Give a value, or remove it.")
            if len(variants) + prod(map(len, swept.values())) > MAX_RUNS:
                raise InputError(f"{self.path} asks for more than {MAX_RUNS} runs. Shorten its lists.")
            variants += _expanded(name, values, swept)
        return variants

    def place(self, key: str) -> str:
        """Return the file and, if it can be found, the line on which a key is set."""
        names = "|".join(map(re.escape, [key, *(alias for alias, name in _ALIASES.items() if name == key)]))
        found = re.search(rf"""^[ \t]*\[*["']?(?:{names})["']?[ \t]*[=.\]]""", self._text, re.MULTILINE)
        line = found and self._text.count("\n", 0, found.start()) + 1
        return f"{self.path}, line {line}" if line else str(self.path)

    def _is_variant(self, name: str, value: Any) -> bool:
        """Tell a variant from a table of request parameters, also one whose name is mistyped."""
        return isinstance(value, dict) and not did_you_mean(name, [key for key in RULES if key.endswith("_params")])

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        for key in values:
            if key in RULES or key in _ALIASES:
                continue
            if re.search(r"key|token|secret|password", key, re.IGNORECASE) and not key.endswith("var"):
                advice = 'Keep a key in an environment variable, and name that, as in agent_key_var = "MY_KEY".'
            elif key in self._known:
                advice = "It holds for all runs, so move it above the first table."
            else:
                advice = did_you_mean(key.replace("-", "_"), self._known) or "The keys are the flags of --help."
            raise InputError(f"{self.place(key)}: {key[:60]!r} is no setting of a run. {advice}")
        return {_ALIASES.get(key, key): value for key, value in values.items()}


def _is_sweep(key: str, value: Any) -> bool:
    """Tell whether a list stands where one value should. For a flag that may be repeated, that is a list of lists."""
    if not isinstance(value, list):
        return False
    return not isinstance(getattr(Settings, key), tuple) or any(isinstance(item, list) for item in value)


def _expanded(name: str, values: dict[str, Any], swept: dict[str, list[Any]]) -> Iterator[Variant]:
    for chosen in product(*swept.values()):
        pairs = dict(zip(swept, chosen, strict=True))
        words = [_word(key, value, swept[key].index(value)) for key, value in pairs.items() if len(swept[key]) > 1]
        yield Variant(" ".join(filter(None, [name, *words])), values | pairs)


def _word(key: str, value: Any, position: int) -> str:
    if isinstance(value, dict | list) or "://" in str(value) or len(str(value)) > 40 or key.endswith("_params"):
        return f"{key} {position + 1}"
    return value if isinstance(value, str) else f"{key} {value}"
