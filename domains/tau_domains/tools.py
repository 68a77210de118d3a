"""A tool is a typed function. Its signature and docstring give the schema that agents see."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints, overload

import docstring_parser
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import TypeAdapter

Schema = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    writes: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def description(self) -> str:
        return " ".join((self._docstring.description or "").split())

    @cached_property
    def schema(self) -> Schema:
        """The JSON Schema of the arguments, which are all the parameters after the database."""
        hints = get_type_hints(self.function, include_extras=True)
        notes = {param.arg_name: " ".join((param.description or "").split()) for param in self._docstring.params}
        parameters = list(inspect.signature(self.function).parameters.values())[1:]
        properties = {}
        for parameter in parameters:
            schema = TypeAdapter(hints[parameter.name]).json_schema()
            properties[parameter.name] = _plain(schema, schema.get("$defs", {}))
            if notes.get(parameter.name):
                properties[parameter.name]["description"] = notes[parameter.name]
        required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        return {"type": "object", "properties": properties, "required": required}

    def problem(self, arguments: Mapping[str, Any]) -> str | None:
        """Why these arguments do not fit. They are never coerced: 250 and 250.0 grade differently upstream."""
        if self._validator.is_valid(arguments):
            return None
        error = best_match(self._validator.iter_errors(arguments))
        place = f"{error.json_path.removeprefix('$.')}: " if error.path else ""
        takes = ", ".join(self.schema["properties"]) or "no arguments"
        return f"{place}{error.message[:300]}. {self.name} takes {takes}."

    @cached_property
    def _docstring(self) -> docstring_parser.Docstring:
        return docstring_parser.parse(inspect.getdoc(self.function) or "")

    @cached_property
    def _validator(self) -> Draft202012Validator:
        return Draft202012Validator({**self.schema, "additionalProperties": False})


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(*, writes: bool) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, writes: bool = False
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function. Use `@tool(writes=True)` for one that changes the database.

    The first parameter is the `Database`. The others need JSON types: `str`, `int`, `float`, `bool`, `Literal`,
    `list`, `dict` or a `TypedDict`. A returned string reaches the agent as it is, and anything else as JSON.
    """
    return Tool(function) if function else lambda function: Tool(function, writes)


def _plain(schema: Schema, definitions: Schema) -> Schema:
    """Inline references, which some providers refuse, and drop titles, which only cost tokens."""
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    plain = {key: value for key, value in schema.items() if key not in ("title", "$defs")}
    for key in ("items", "additionalProperties"):
        if isinstance(plain.get(key), dict):
            plain[key] = _plain(plain[key], definitions)
    if "anyOf" in plain:
        plain["anyOf"] = [_plain(option, definitions) for option in plain["anyOf"]]
    if "properties" in plain:
        plain["properties"] = {name: _plain(item, definitions) for name, item in plain["properties"].items()}
    return plain
