"""The settings as Python callers give them: with wider types than flags have, and named as keywords in errors."""

# mypy: disable-error-code="assignment"

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any, ParamSpec, TypeVar

from tau_domains.errors import InputError
from tau_harness.config.settings import RULES, Settings, flag

P = ParamSpec("P")
R = TypeVar("R")
Place = str | PathLike[str]

_KEYWORDS = {flag(name): name for name in RULES}
# A whole command is left as it is. A flag takes the next word with it if that is a placeholder or a choice.
_FLAG = re.compile(
    r"tau-(?:harness|server) [^\n`]*?(?:\.\s|`|$)|(?<![\w-])(?P<flag>--[a-z-]+|-k\b)"
    r"(?: (?P<value>[A-Z]{3}[\w/:]*|\w+:[A-Z]+|oracle|human|connect|claude-code|few-shot|react|tau[13]|train))?"
)


@dataclass(frozen=True, kw_only=True)
class Keywords(Settings):
    """Only a signature, for editors and type checkers. It is never instantiated."""

    server: Place = Settings.server
    domain: Place | None = None
    data: Place | None = None
    task_file: Place | None = None
    tasks: str | int | Sequence[str | int] | None = None
    failed_in: Place | None = None
    trials: int = Settings.k
    """The same as `k`."""
    agent: str | Callable[[str, str], Any] = Settings.agent
    """Or a function of the MCP address and the instructions, which returns a function of a message."""
    examples: Place | None = None
    agent_params: str | Mapping[str, Any] | None = None
    user_params: str | Mapping[str, Any] | None = None
    judge_params: str | Mapping[str, Any] | None = None
    embedder_params: str | Mapping[str, Any] | None = None
    reranker_params: str | Mapping[str, Any] | None = None
    out: Place | None = None
    resume: Place | None = None
    metric: str | Callable[[Any], float | None] | Sequence[str | Callable[[Any], float | None]] = ()
    """Or a function of an `Episode`."""
    verbose: bool = False
    """Print progress and notices to standard error."""


def takes_keywords(signature: Callable[P, object]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give a function of `**keywords` the parameters of `signature`, for type checkers and for `help`."""

    def decorate(function: Any) -> Callable[P, R]:
        returned = inspect.signature(function).return_annotation
        function.__signature__ = inspect.signature(signature).replace(return_annotation=returned)
        decorated: Callable[P, R] = function
        return decorated

    return decorate


@contextmanager
def naming_keywords() -> Iterator[None]:
    """Reword an `InputError` from flags to keywords."""
    try:
        yield
    except InputError as error:
        error.args = (_FLAG.sub(_as_keyword, str(error)),)
        raise


def _as_keyword(found: re.Match[str]) -> str:
    if not (keyword := _KEYWORDS.get(found["flag"])):
        return found[0]
    return f'{keyword}="{found["value"]}"' if found["value"] else keyword
