"""Read YAML and JSON that people wrote: within limits, guessing no types, and able to say where a value stands."""

import gc
import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import yaml

from tau_domains.errors import InputError
from tau_domains.text_files import MEGABYTE, read_text

MAX_SIZE = 100 * MEGABYTE
MAX_DEPTH = 40
MAX_REPEATED = 5 * MEGABYTE  # the text that all of a file's aliases may stand for

Place = Sequence[str | int]

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep. Flatten them."
_COMMENT = re.compile(r"""#(?<![^\s\[{,"']#)([\w-]*)""")
WORDINGS = "say"  # the one key that takes a list of sentences, in which commas are to be expected
_SPLIT_NUMBER = re.compile(r",\d{3}(?!\d)")


class Bare(str):
    """An unquoted YAML value. It stays text until the field that it is for asks for a number or a boolean."""

    __slots__ = ()


class FieldError(Exception):
    """A fault at one place within a value. The message goes on from the name of that place."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = list(place)

    def __str__(self) -> str:
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in self.place)
        return f"{steps.removeprefix('.') or 'the top level'} {self.args[0]}"


@contextmanager
def within(*place: str | int) -> Iterator[None]:
    try:
        yield
    except FieldError as misfit:
        misfit.place[:0] = place
        raise


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    value: Any

    def error(self, misfit: FieldError) -> InputError:
        return InputError(f"{self.where(misfit.place)}: {misfit}")

    def where(self, place: Place) -> str:
        """Lines are looked up only for an error, which keeps large files quick. YAML's parser reads JSON too."""
        line = None
        with suppress(yaml.YAMLError):
            for found, _, event in _places(self.text):
                if found == list(place[: len(found)]):
                    line = event.start_mark.line + 1
                    if len(found) == len(place):
                        break
        return f"{self.path}, line {line}" if line else str(self.path)


def read_document(path: Path) -> Document:
    """JSON if the name ends in .json, and else YAML."""
    # macOS may store an accent as a character of its own, which no agent would write.
    text = unicodedata.normalize("NFC", read_text(path, MAX_SIZE))
    if text.startswith("```"):
        raise InputError(f"{path}, line 1: ``` is Markdown, copied along with the text. Remove it, and the last one.")
    if not text.strip():
        raise InputError(f"{path} is empty. Fill it in, or name another file.")
    with uncollected():
        value = _json(path, text) if is_json(path) else _Yaml(path, text).read()
        if too_deep(value):
            raise InputError(f"{path}: {_TOO_DEEP}")
    return Document(path, text, value)


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        inner = (item for parent in level for item in (parent.values() if type(parent) is dict else parent))
        level = [item for item in inner if type(item) in (dict, list)]
    return bool(level)


def check_version(version: object, newest: int, where: str) -> None:
    """This comes before any other check, which would only stumble over what a later release added."""
    if not (number := re.fullmatch(r"([1-9]\d{0,5})(?:\.0)?", str(version))):
        raise InputError(f"{where}: the version is {str(version)[:20]!r}. Write {newest}.")
    if int(number[1]) > newest:
        raise InputError(f"{where}: this is version {version}, and this release reads {newest}. Upgrade tau-harness.")


@contextmanager
def uncollected() -> Iterator[None]:
    """Looking for cycles among millions of new objects, which have none, takes longer than making them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _json(path: Path, text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            raise _repeated_key(path, text, pairs)
        return mapping

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        fix = "JSON needs double quotes, commas between entries and none after the last, and has no comments."
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: {cause}. {fix}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except ValueError:
        raise InputError(f"{path} holds a number with thousands of digits. Put it in quotes.") from None


def _repeated_key(path: Path, text: str, pairs: list[tuple[str, Any]]) -> InputError:
    seen: set[Any] = set()
    with suppress(yaml.YAMLError):
        for place, is_key, event in _places(text):
            if is_key and tuple(place) in seen:
                return InputError(f"{path}, line {event.start_mark.line + 1}: {_twice(event.value)}")
            if is_key:
                seen.add(tuple(place))
    keys = sorted(key for key, _ in pairs)
    return InputError(f"{path}: {_twice(next(a for a, b in pairwise(keys) if a == b))}")


def _twice(key: str) -> str:
    return f"the key {key[:60]!r} is given twice. Rename or remove one."


def _places(text: str) -> Iterator[tuple[list[Any], bool, Any]]:
    """Each key and each entry of a list, with its place and whether it is a key."""
    place: list[Any] = []
    counts: list[int] = []
    in_mapping: list[bool] = []
    for event in yaml.parse(re.sub(r"(?m)^\t+", " ", text), _Parser):
        if isinstance(event, yaml.CollectionEndEvent):
            del place[-1], counts[-1], in_mapping[-1]
        elif isinstance(event, yaml.NodeEvent) and place:
            if not in_mapping[-1] or counts[-1] % 2 == 0:
                place[-1] = getattr(event, "value", "") if in_mapping[-1] else counts[-1]
                yield place, in_mapping[-1], event
            counts[-1] += 1
        if isinstance(event, yaml.CollectionStartEvent):
            place.append(None)
            counts.append(0)
            in_mapping.append(isinstance(event, yaml.MappingStartEvent))


class _Yaml:
    """Builds values from the parser's events, so that a limit is hit before the rest of the file is parsed."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._repeated = 0
        self._hashed: list[tuple[int, int]] = []  # the spans of the values that hold a #
        self._event: Any = None

    def read(self) -> Any:
        parser = _Parser(self._text)
        self._next: Callable[[], Any] = parser.get_event
        documents: list[Any] = []
        try:
            while event := self._next():
                start = event.start_mark.index
                if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) != "":
                    if documents:
                        self._fail(start, "a second document starts here. Remove the --- above.")
                    documents.append(value)
        except yaml.MarkedYAMLError as error:
            self._syntax_error(error)
        except yaml.YAMLError as error:
            character = chr(getattr(error, "character", 0))
            self._fail(self._text.find(character), f"the character {character!r} is not allowed. Remove it.")
        self._refuse_lost_text(len(self._text))
        return documents[0] if documents else Bare("")

    def _value(self, event: Any, depth: int) -> Any:
        self._event = event
        if type(event) is yaml.AliasEvent:
            return self._alias(event)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            self._fail(event.start_mark.index, "YAML tags are not read. Put text that starts with ! in quotes.")
        repeated = self._repeated
        kind = type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value if event.style or event.tag else Bare(event.value)
            if "#" in value:
                self._hashed.append((event.start_mark.index, event.end_mark.index))
        elif depth >= MAX_DEPTH:
            self._fail(event.start_mark.index, _TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = self._list(depth + 1, event.flow_style)
        if event.anchor:
            size = self._event.end_mark.index - event.start_mark.index + self._repeated - repeated
            self._anchors[event.anchor] = value, size
        return value

    def _list(self, depth: int, in_brackets: bool) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(item := self._value(event, depth))
            is_number = in_brackets and type(item) is Bare and item[-1:].isdigit()
            if is_number and (rest := _SPLIT_NUMBER.match(self._text, event.end_mark.index)):
                fix = "Put it in quotes, or put a space after the comma."
                self._fail(rest.start(), f"{item[-20:]}{rest[0]} would be read as two entries. {fix}")
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            if not isinstance(key, str):
                self._fail(event.start_mark.index, "a key must be text. Put it in quotes.")
            if key in mapping:
                self._fail(event.start_mark.index, _twice(key))
            value = mapping[str(key)] = self._value(start := self._next(), depth)
            if key == WORDINGS and type(start) is yaml.SequenceStartEvent and start.flow_style:
                self._refuse_split_sentence(value, event.start_mark.index)
        merged = mapping.get("<<")
        bases = merged if isinstance(merged, list) else [merged]
        if merged is not None and all(isinstance(base, dict) for base in bases):
            del mapping["<<"]
            return {key: value for base in (*reversed(bases), mapping) for key, value in base.items()}
        return mapping

    def _refuse_split_sentence(self, wordings: list[Any], index: int) -> None:
        if len(wordings) > 1 and any(type(wording) is Bare for wording in wordings):
            fix = "Put each wording in quotes, or on a line of its own after a dash."
            self._fail(index, f"the commas in these brackets make {len(wordings)} wordings. {fix}")

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            fix = "Define it above, or put text that starts with * in quotes."
            self._fail(event.start_mark.index, f"the alias *{event.anchor[:60]} stands for nothing. {fix}")
        value, size = self._anchors[event.anchor]
        self._repeated += size
        if self._repeated > MAX_REPEATED:
            limit = MAX_REPEATED // MEGABYTE
            self._fail(event.start_mark.index, f"aliases repeat more than {limit} MB of text. Use fewer.")
        return value

    def _refuse_lost_text(self, end: int) -> None:
        """To YAML, an unquoted #W123 starts a comment: it would drop the id and the rest of the line in silence."""
        comment_end = 0
        for found in _COMMENT.finditer(self._text, 0, end):
            start, word = found.start(), found[1]
            span = bisect_right(self._hashed, (start, len(self._text))) - 1
            if start < comment_end or (span >= 0 and start < self._hashed[span][1]):
                continue
            comment_end = self._text.find("\n", start) + 1 or end
            before = self._text[self._text.rfind("\n", 0, start) + 1 : start].rstrip()
            if (word and before) or re.search(r"\d", word):
                fix = f'Put the whole value in quotes, as in "#{word[:40]}". For a comment, put a space after the #.'
                self._fail(start, f"YAML takes the unquoted #{word[:40]} for a comment. {fix}", checked=True)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> NoReturn:
        mark = error.context_mark if "quoted" in (error.context or "") else error.problem_mark
        index = mark.index if mark else 0
        if "nesting" in (error.problem or ""):  # the parser looks ahead, and may reach a limit of its own first
            self._fail(index, _TOO_DEEP)
        line = self._text[self._text.rfind("\n", 0, index) + 1 :].partition("\n")[0]
        fix = "Check the indentation, and put text that holds : # [ { or a quote in quotes."
        fix = "Indent with spaces, not tabs." if re.match(r" *\t", line) else fix
        if space := re.search(r"(?m)(?:^ *|:|^ *-)\xa0", self._text[: index + len(line)]):
            self._fail(space.end(), "a no-break space, as copied from a web page, is no space to YAML. Retype it.")
        self._fail(index, f"this is not valid YAML ({error.problem}). {fix}")

    def _fail(self, index: int, message: str, *, checked: bool = False) -> NoReturn:
        if not checked:  # a lost # is often what broke the lines after it
            parsed = self._event.end_mark.index if self._event else 0
            quote = re.compile("[\"'|>]").search(self._text, parsed)
            self._refuse_lost_text(min(index, quote.start()) if quote else index)
        line = self._text.count("\n", 0, max(index, 0)) + 1
        raise InputError(f"{self._path}, line {line}: {message}") from None
