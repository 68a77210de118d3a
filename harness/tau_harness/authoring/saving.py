"""Write a task or data file as YAML or JSON, and never over a file that someone wants to keep."""

import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from tau_domains.errors import InputError
from tau_domains.folder.yaml_reader import MAX_SIZE, WORDINGS, is_json
from tau_domains.text_files import MEGABYTE, check_writable, write_file

# Any YAML reader takes this for text, if it can be written without quotes at all.
_SURELY_TEXT = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[^\W\d_]", re.IGNORECASE)
_SHORT_LIST = 100
_ADVICE = "Choose another --out."


class Output:
    """A file that may be saved many times as it grows."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._may_replace = path, overwrite
        if path.suffix.lower() not in (".yaml", ".yml", ".json") or path.is_dir():
            raise InputError(f"--out is {path}. Give a file whose name ends in .yaml or .json.")
        self._refuse_to_overwrite()
        check_writable(path, _ADVICE)  # before anything is paid for

    def save(self, value: Any) -> None:
        if is_json(self.path):
            text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
        else:
            text = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10**6)
        if len(data := text.encode()) > MAX_SIZE:
            raise InputError(f"{self.path} would pass {MAX_SIZE // MEGABYTE} MB, which cannot be read. Ask for less.")
        self._refuse_to_overwrite()
        write_file(self.path, data, _ADVICE)
        self._may_replace = True

    def _refuse_to_overwrite(self) -> None:
        if not self._may_replace and os.path.lexists(self.path):
            raise InputError(f"{self.path} exists. Choose another --out, or add --overwrite.")


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes YAML that is easy to edit, and that means the same to every reader."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text_node(self, text: str) -> Any:
        plain_or_quoted = None if _SURELY_TEXT.match(text) else "'"
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, text, "|" if "\n" in text else plain_or_quoted)

    def list_node(self, items: list[Any]) -> Any:
        words = all(isinstance(item, str) and not item.endswith(".") for item in items)
        in_brackets = words and sum(map(len, items)) < _SHORT_LIST
        return self.represent_sequence(self.DEFAULT_SEQUENCE_TAG, items, in_brackets)

    def dict_node(self, mapping: dict[str, Any]) -> Any:
        node = self.represent_dict(mapping)
        for key, value in node.value:
            if key.value == WORDINGS and isinstance(value, yaml.SequenceNode):
                value.flow_style = False
        return node


_Dumper.add_representer(str, _Dumper.text_node)
for _kind, _represent in ((list, _Dumper.list_node), (dict, _Dumper.dict_node)):
    _Dumper.add_representer(_kind, _represent)
    _Dumper.add_multi_representer(_kind, _represent)  # a database's read-only lists and records
