"""Read YAML and JSON that people wrote, within limits and without guessing types, and find the line of a value."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from tau_domains.errors import InputError
from tau_domains.text_files import MEGABYTE, read_text

MAX_SIZE = 100 * MEGABYTE
MAX_DEPTH = 40
MAX_REPEATED = 5 * MEGABYTE  # the text that all of a file's aliases may stand for
WORDINGS = "say"  # the one key that takes a list of sentences, in which commas are to be expected

Place = Sequence[str | int]

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep. Flatten them."
_COMMENT = re.compile(r"""#(?<![^\s\[{,"']#)([\w-]*)""")
_SPLIT_NUMBER = re.compile(r"(?<=\d),\d{3}(?!\d)")
_JSON_ONLY = re.compile(r"(?m)^\t+|(?<=\\u)[dD](?=[89a-fA-F])")  # tabs that indent, and escaped surrogates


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
    """Put these steps before the place of any `FieldError` that is raised inside."""
    try:
        yield
    except FieldError as error:
        error.place[:0] = place
        raise


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    value: Any

    def error(self, error: FieldError) -> InputError:
        return InputError(f"{self.where(error.place)}: {error}")

    def where(self, place: Place) -> str:
        """Return the file and line of a place. It parses the text again, so that no nodes are kept in memory."""
        line = None
        with suppress(yaml.YAMLError):
            node = _Reader(self.path, self.text).root()
            for step in place:
                if isinstance(node, yaml.MappingNode):
                    key, node = next((pair for pair in node.value if pair[0].value == step), (None, None))
                elif isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
                    key = node = node.value[step]
                else:
                    break
                line = key.start_mark.line + 1 if key else line
        return f"{self.path}, line {line}" if line else str(self.path)


def read_document(path: Path) -> Document:
    """Read a file as JSON if its name ends in .json, and otherwise as YAML."""
    # macOS may store an accent as a character of its own, which no agent would write.
    text = unicodedata.normalize("NFC", read_text(path, MAX_SIZE))
    if text.startswith("```"):
        raise InputError(f"{path}, line 1: ``` is Markdown, copied along with the text. Remove it, and the last one.")
    if not text.strip():
        raise InputError(f"{path} is empty. Fill it in, or name another file.")
    value = _json(path, text) if is_json(path) else _Reader(path, text).read()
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


def check_version(version: object, newest: int, where: str) -> int:
    """Return a file's version, or refuse it. Call this first, since other checks would trip over newer keys."""
    if not (number := re.fullmatch(r"([1-9]\d{0,5})(?:\.0)?", str(version))):
        raise InputError(f"{where}: the version is {str(version)[:20]!r}. Write {newest}.")
    if int(number[1]) > newest:
        raise InputError(f"{where}: this is version {version}, and this release reads {newest}. Upgrade tau-harness.")
    return int(number[1])


def _json(path: Path, text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            with suppress(yaml.YAMLError):
                _Reader(path, text).root()  # raises the same error with its line
            raise InputError(f"{path}: {_twice(Counter(key for key, _ in pairs).most_common(1)[0][0])}")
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


def _twice(key: str) -> str:
    return f"the key {key[:60]!r} is given twice. Merge the two, or rename or remove one."


class _Reader(Composer, BaseResolver):
    """PyYAML's composer with limits, and with checks for what YAML would change in silence. It parses JSON too.

    The composer that is written in C cannot be given limits, and overflows the stack on deep nesting.
    """

    def __init__(self, path: Path, text: str) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        if is_json(path):
            text = _JSON_ONLY.sub(lambda found: " " if found[0].isspace() else "0", text)
        parser = _Parser(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        self._path, self._text = path, text
        self._sizes: dict[str, int] = {}  # of the text that each anchor stands for
        self._hashed: list[tuple[int, int]] = []  # the spans of the values that hold a #
        self._depth = self._repeated = self._parsed = 0

    def root(self) -> Any:
        """Return the node of the file's one document, or None if it has none."""
        root = None
        while self.check_node():
            if (node := self.get_node()) and node.value != "":
                if root:
                    self._fail(node.start_mark.index, "a second document starts here. Remove the --- above.")
                root = node
        return root

    def read(self) -> Any:
        try:
            root = self.root()
        except yaml.MarkedYAMLError as error:
            self._syntax_error(error)
        except yaml.YAMLError as error:
            character = chr(getattr(error, "character", 0))
            self._fail(self._text.find(character), f"the character {character!r} is not allowed. Remove it.")
        self._refuse_lost_text(len(self._text))
        return self._value(root, 0) if root else Bare("")

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        start, repeated = event.start_mark.index, self._repeated
        self._parsed = event.end_mark.index
        if type(event) is yaml.AliasEvent:
            self._count_alias(str(event.anchor), start)
            return super().compose_node(parent, index)
        if event.tag and event.tag != self.DEFAULT_SCALAR_TAG:
            self._fail(start, "YAML tags are not read. Put text that starts with ! in quotes.")
        if type(event) is yaml.ScalarEvent:
            event.style = '"' if event.tag else event.style  # !!str does what quotes do
            if "#" in event.value:
                self._hashed.append((start, self._parsed))
        elif self._depth >= MAX_DEPTH:
            self._fail(start, _TOO_DEEP)
        self.anchors.pop(event.anchor, None)  # YAML lets an anchor be defined again, but PyYAML does not
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._sizes[event.anchor] = node.end_mark.index - start + self._repeated - repeated
        if type(node) is yaml.MappingNode:
            self._check_keys(node)
        return node

    def _count_alias(self, anchor: str, index: int) -> None:
        if anchor not in self._sizes:
            fix = "Define it above, or put text that starts with * in quotes."
            self._fail(index, f"the alias *{anchor[:60]} stands for nothing. {fix}")
        self._repeated += self._sizes[anchor]
        if self._repeated > MAX_REPEATED:
            self._fail(index, f"aliases repeat more than {MAX_REPEATED // MEGABYTE} MB of text. Use fewer.")

    def _check_keys(self, node: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in node.value:
            if type(key) is not yaml.ScalarNode:
                self._fail(key.start_mark.index, "a key must be text. Put it in quotes.")
            if key.value in seen:
                self._fail(key.start_mark.index, _twice(key.value))
            seen.add(key.value)

    def _value(self, node: Any, depth: int, key: str = "") -> Any:
        if type(node) is yaml.ScalarNode:
            return node.value if node.style else Bare(node.value)
        if depth > 4 * MAX_DEPTH:  # through aliases. Merges add levels that the result lacks, hence the margin
            self._fail(node.start_mark.index, _TOO_DEEP)
        if type(node) is yaml.SequenceNode:
            if node.flow_style:
                self._refuse_split_text(node, key)
            return [self._value(item, depth + 1) for item in node.value]
        mapping = {name.value: self._value(item, depth + 1, name.value) for name, item in node.value}
        if "<<" in mapping:
            bases = mapping["<<"] if isinstance(mapping["<<"], list) else [mapping["<<"]]
            if all(isinstance(base, dict) for base in bases):
                del mapping["<<"]
                return {name: value for base in (*reversed(bases), mapping) for name, value in base.items()}
        return mapping

    def _refuse_split_text(self, node: Any, key: str) -> None:
        """Refuse a list in brackets whose commas were likely meant as part of a number or a sentence."""
        unquoted = [item for item in node.value if type(item) is yaml.ScalarNode and not item.style]
        for item in unquoted:
            if rest := _SPLIT_NUMBER.match(self._text, item.end_mark.index):
                fix = "Put it in quotes, or put a space after the comma."
                self._fail(rest.start(), f"{item.value[-20:]}{rest[0]} would be read as two entries. {fix}")
        if key == WORDINGS and unquoted and len(node.value) > 1:
            fix = "Put each wording in quotes, or on a line of its own after a dash."
            self._fail(node.start_mark.index, f"the commas in these brackets make {len(node.value)} wordings. {fix}")

    def _refuse_lost_text(self, end: int) -> None:
        """Refuse an unquoted #W123. YAML takes it for a comment, and drops the id and the rest of the line."""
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
            quote = re.compile("[\"'|>]").search(self._text, self._parsed)
            self._refuse_lost_text(min(index, quote.start()) if quote else index)
        line = self._text.count("\n", 0, max(index, 0)) + 1
        raise InputError(f"{self._path}, line {line}: {message}") from None
