"""Write YAML or JSON whole or not at all, and never over a file that someone wants to keep."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tau_domains.errors import InputError
from tau_domains.folder.yaml_reader import MAX_SIZE, WORDINGS, is_json
from tau_domains.text_files import MEGABYTE

_Emitter = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
# Any YAML reader takes this for text, if it can be written without quotes at all.
_SURELY_TEXT = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[^\W\d_]", re.IGNORECASE)
_SHORT_LIST = 100


class Output:
    """A file that may be saved many times as it grows."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._ours = path, overwrite
        if path.suffix.lower() not in (".yaml", ".yml", ".json") or path.is_dir():
            raise InputError(f"--out is {path}. Give a file whose name ends in .yaml or .json.")
        self._refuse_to_overwrite()
        self._write(b"", keep=False)  # before anything is paid for

    def save(self, value: Any) -> None:
        text = json.dumps(value, indent=1, ensure_ascii=False) + "\n" if is_json(self.path) else _yaml(value)
        if len(data := text.encode()) > MAX_SIZE:
            raise InputError(f"{self.path} would pass {MAX_SIZE // MEGABYTE} MB, which cannot be read. Ask for less.")
        self._refuse_to_overwrite()
        self._write(data, keep=True)
        self._ours = True

    def _refuse_to_overwrite(self) -> None:
        if not self._ours and os.path.lexists(self.path):
            raise InputError(f"{self.path} exists. Choose another --out, or add --overwrite.")

    def _write(self, data: bytes, *, keep: bool) -> None:
        draft = self.path.with_name(f".{os.getpid()}.draft")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(data)
                if keep:
                    draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Choose another --out.") from None


def unused(folder: Path, stem: str, suffix: str) -> Path:
    names = (folder / f"{stem}-{number:03}{suffix}" for number in itertools.count(1))
    return next(path for path in names if not os.path.lexists(path))


def _yaml(value: Any) -> str:
    """From events, because PyYAML's own way to them takes ten times as long as the writing."""
    start, end = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()], [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    text: str = yaml.emit(itertools.chain(start, _events(value), end), Dumper=_Emitter, allow_unicode=True, width=10**6)
    return text


def _events(value: Any) -> Iterator[yaml.Event]:
    pending, item = [value], None
    while pending:
        before, item = item, pending.pop()
        if isinstance(item, str):
            plain = bool(_SURELY_TEXT.match(item))
            yield yaml.ScalarEvent(None, None, (plain, True), item, style="|" if "\n" in item else None)
        elif isinstance(item, yaml.Event):
            yield item
        elif isinstance(item, dict):
            yield yaml.MappingStartEvent(None, None, True)
            pending.append(yaml.MappingEndEvent())
            for key, entry in reversed(item.items()):
                pending += entry, key
        elif isinstance(item, list):
            short = all(isinstance(entry, str) for entry in item) and sum(map(len, item)) < _SHORT_LIST
            sentences = before == WORDINGS or (short and any("." in entry[-1:] for entry in item))
            yield yaml.SequenceStartEvent(None, None, True, flow_style=short and not sentences)
            pending += yaml.SequenceEndEvent(), *reversed(item)
        else:
            text = re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(item))  # to YAML, 1e-07 is text
            yield yaml.ScalarEvent(None, None, (True, False), text)
