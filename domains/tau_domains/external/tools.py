"""The tools that a user's server lists, in the form that the rest of the code takes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from jsonschema import Draft202012Validator

from tau_domains.tools import Schema, Tool

_MAX_REFERENCES = 4  # one inside another. Past that, as in a recursive type, any value is taken


def _not_a_function(*_arguments: Any, **_keywords: Any) -> NoReturn:
    raise TypeError("a server's tool runs only on a copy of its state")


@dataclass(frozen=True)
class ServerTool(Tool):
    listed: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The tool as the server lists it."""

    @classmethod
    def of(cls, listed: Mapping[str, Any], *, read_only: bool) -> "ServerTool":
        """Make a tool. One with no annotations may write."""
        reads = read_only or (listed.get("annotations") or {}).get("readOnlyHint") is True
        return cls(_not_a_function, writes=not reads, listed=listed)

    @property
    def name(self) -> str:
        return str(self.listed["name"])

    @cached_property
    def description(self) -> str:
        return str(self.listed.get("description") or "")

    @cached_property
    def schema(self) -> Schema:
        """The arguments' types, by which task files are read. Agents are shown the server's own schema."""
        root = self.listed["inputSchema"]
        return {"properties": {}, "required": [], **_types_only(root, root, 0), "type": "object"}

    @cached_property
    def defaults(self) -> dict[str, str | int | float]:
        fields = self.schema["properties"].items()
        return {name: one["default"] for name, one in fields if isinstance(one.get("default"), str | int | float)}

    @cached_property
    def _validator(self) -> Draft202012Validator:
        return Draft202012Validator(self.schema)


def _types_only(schema: Any, root: Schema, depth: int) -> Schema:
    """Inline references, and keep only the keywords that mean the same in every draft of JSON Schema."""
    if not isinstance(schema, dict):
        return {}
    if isinstance(reference := schema.get("$ref"), str):
        with suppress(KeyError, TypeError):
            target = root
            for step in reference.split("/")[1:]:
                target = target[step]
            return _types_only(target, root, depth + 1) if depth < _MAX_REFERENCES and reference[0] == "#" else {}
        return {}
    kept = {key: schema[key] for key in ("type", "enum", "const", "default", "description") if key in schema}
    if isinstance(schema.get("required"), list):
        kept["required"] = schema["required"]
    if isinstance(fields := schema.get("properties"), dict):
        kept["properties"] = {name: _types_only(inner, root, depth) for name, inner in fields.items()}
    if "items" in schema:
        kept["items"] = _types_only(schema["items"], root, depth)
    if isinstance(members := schema.get("anyOf") or schema.get("oneOf"), list):
        kept["anyOf"] = [_types_only(member, root, depth) for member in members]
    return kept
