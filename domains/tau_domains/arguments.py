"""Bring a call's arguments to the types that its tool declares, where their meaning is plain."""

import json
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


def with_integers(value: Any, schema: Schema) -> Any:
    """Turn 2.0 into 2 wherever the schema takes only an integer. To JSON Schema they are the same number."""
    return _convert(value, schema, _integer)


def with_text_decoded(value: Any, schema: Schema) -> Any:
    """Decode JSON text wherever the schema takes no text, but does take what the text decodes to."""
    return _convert(value, schema, _decoded)


def _integer(value: Any, declared: set[str]) -> Any:
    whole = isinstance(value, float) and value.is_integer()
    return int(value) if whole and "integer" in declared and "number" not in declared else value


def _decoded(value: Any, declared: set[str]) -> Any:
    if "string" in declared:
        return value
    found = value
    try:
        while isinstance(found, str):  # a client behind a gateway may be encoded twice
            found = json.loads(found)
    except (ValueError, RecursionError):
        return value
    if _type_of(found) in ("integer", "number"):
        return found if declared & {"integer", "number"} else value
    return found if _type_of(found) in declared else value


def _convert(value: Any, schema: Schema, change: Callable[[Any, set[str]], Any]) -> Any:
    choices = _choices(schema)
    if not all("type" in choice or "enum" in choice for choice in choices):
        return value  # the schema takes anything
    value = change(value, {kind for choice in choices for kind in _declared(choice)})
    fitting = [choice for choice in choices if _type_of(value) in _declared(choice)]
    if isinstance(value, list) and fitting:
        items = {"anyOf": [choice.get("items", {}) for choice in fitting]}
        return [_convert(item, items, change) for item in value]
    if isinstance(value, dict) and fitting:
        return {key: _convert(item, _field(fitting, key), change) for key, item in value.items()}
    return value


def _choices(schema: Schema) -> list[Schema]:
    return [inner for choice in schema["anyOf"] for inner in _choices(choice)] if "anyOf" in schema else [schema]


def _field(objects: list[Schema], key: str) -> Schema:
    named = [schema["properties"][key] for schema in objects if key in schema.get("properties", {})]
    others = [rest for schema in objects if isinstance(rest := schema.get("additionalProperties"), dict)]
    return {"anyOf": named + others or [{}]}


def _declared(schema: Schema) -> set[str]:
    if "type" in schema:
        return {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    return {_type_of(choice) for choice in schema["enum"]}


def _type_of(value: Any) -> str:
    return _TYPES.get(type(value), "null")
