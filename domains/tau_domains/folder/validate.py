"""Give unquoted values the types that a JSON Schema asks for, and put a validator's errors into plain words.

The schema, and not the look of a value, decides whether 02134 is a number.
"""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pydantic
from jsonschema import Draft202012Validator, ValidationError

from tau_domains.errors import closest, suggestion
from tau_domains.folder.yaml_reader import Bare, FieldError
from tau_domains.tools import Schema

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_SURELY_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+(?:e[-+][0-9]+)?)?")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_WANTED = {
    "string": "text, in quotes",
    "integer": "a whole number, such as 3",
    "number": "a number, such as 12.5",
    "boolean": "true or false",
    "array": "a list, such as [a, b]",
    "object": "keys with values",
    "null": "null",
}
_ANY: Schema = {}


class Shape:
    """The types, keys and choices of a schema. If `closed`, a key that an object's schema lacks is a mistake."""

    def __init__(self, schema: Schema, *, closed: bool = True) -> None:
        self._schema = _structure(schema, closed)
        self._validator = Draft202012Validator(self._schema)

    def fit(self, value: Any) -> Any:
        """Return a typed and checked copy of a value, or raise `FieldError`."""
        typed = self.typed(value)
        self._check(typed)
        return typed

    def typed(self, value: Any) -> Any:
        """Return a copy with plain JSON values, whether or not it fits the schema."""
        return self._typed(value, self._schema)

    def parse(self, typed: Any, adapter: pydantic.TypeAdapter[Any]) -> Any:
        """Validate a typed value with the pydantic type that the schema came from, or raise `FieldError`."""
        text = json.dumps(typed)
        with suppress(pydantic.ValidationError):  # many times faster than jsonschema, and most values are right
            return adapter.validate_json(text, strict=True, extra="forbid")
        self._check(typed)
        try:
            return adapter.validate_json(text)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise FieldError(f"does not fit its type: {first['msg'].rstrip('.')}. Change it.", *first["loc"]) from None

    def may_hold_list(self, fields: Sequence[str], schema: Schema | None = None) -> bool:
        """Tell whether these fields, one inside the other, can lead to a list. A list on the way is passed through."""
        for option in self._options(self._schema if schema is None else schema):
            if "type" not in option or (option["type"] == "array" and not fields):
                return True
            if option["type"] == "array" and self.may_hold_list(fields, option.get("items") or _ANY):
                return True
            if option["type"] == "object" and fields:
                named = option.get("properties")
                inner = named.get(fields[0], False) if named else option.get("additionalProperties", True)
                if inner is True or (inner is not False and self.may_hold_list(fields[1:], inner)):
                    return True
        return False

    def _typed(self, value: Any, schema: Schema) -> Any:
        if not isinstance(value, dict | list):
            return _plain(_meaning(value, _types(self._options(schema))) if type(value) is Bare else value)
        kind = "object" if isinstance(value, dict) else "array"
        options = [option for option in self._options(schema) if kind in _types([option])] or [_ANY]
        if len(options) == 1:
            return self._typed_entries(value, options[0])
        # Each member of a union types the entries in its own way.
        tries = [(self._typed_entries(value, option), self._validator.evolve(schema=option)) for option in options]
        return min(tries, key=lambda one: _distance(list(one[1].iter_errors(one[0]))))[0]

    def _typed_entries(self, value: dict[str, Any] | list[Any], schema: Schema) -> Any:
        fields, others = schema.get("properties", _ANY), schema.get("additionalProperties") or schema.get("items")
        typed = {}
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            try:
                typed[key] = self._typed(item, fields.get(key, others or _ANY))
            except FieldError as error:
                error.place.insert(0, key)
                raise
        return typed if isinstance(value, dict) else list(typed.values())

    def _options(self, schema: Schema) -> list[Schema]:
        if "$ref" in schema:
            return self._options(self._schema["$defs"][schema["$ref"].rpartition("/")[2]])
        if "anyOf" in schema:
            return [option for one in schema["anyOf"] for option in self._options(one)]
        return [schema]

    def _check(self, typed: Any) -> None:
        if errors := list(islice(self._validator.iter_errors(typed), 100)):
            raise self._first(errors, typed)

    def _first(self, errors: list[ValidationError], root: Any) -> FieldError:
        return min((self._reworded(error, root) for error in errors), key=lambda error: _position(root, error.place))

    def _reworded(self, error: Any, root: Any) -> FieldError:
        value, schema, place = error.instance, error.schema, error.absolute_path
        options = self._options(schema)
        match error.validator:
            case "additionalProperties":
                fields = schema.get("properties", ())
                key = next(key for key in value if key not in fields)
                empty = " If it is part of the text before it, put that text in quotes." if value[key] is None else ""
                return FieldError(f"is not a known key.{empty} {suggestion(key, fields)}", *place, key)
            case "required":
                key = next(key for key in schema["required"] if key not in value)
                guess = closest(key, value.keys() - schema.get("properties", _ANY).keys())
                return FieldError(f"lacks the key {key!r}. {f'Rename {guess!r}.' if guess else 'Add it.'}", *place)
            case "minItems":
                return FieldError(f"has {len(value) or 'no'} entries. Give at least {schema['minItems']}.", *place)
        if not any(self._validator.is_type(value, name) for name in _types(options)):
            return FieldError(f"is {_shown(value)}. Write {_wanted(value, _types(options))}.", *place)
        if isinstance(value, dict | list) and error.context:
            members: dict[int, list[ValidationError]] = {}
            for inner in error.context:
                members.setdefault(inner.relative_schema_path[0], []).append(inner)
            return self._first(min(members.values(), key=_distance), root)
        choices = (str(choice) for option in options for choice in option.get("enum", ()))
        return FieldError(f"is {_shown(value)}, which is not allowed. {suggestion(str(value), choices)}", *place)


def fields_like(objects: Sequence[dict[str, Any]]) -> dict[str, Schema]:
    """Return a schema for each key of these objects, for a table that declares no type."""
    values: dict[str, list[Any]] = {}
    for example in objects:
        for key, item in example.items():
            values.setdefault(key, []).append(item)
    return {key: _schema_like(items) for key, items in values.items()}


def _schema_like(examples: Sequence[Any]) -> Schema:
    options: list[Schema] = []
    if objects := [example for example in examples if isinstance(example, dict)]:
        inner = [item for example in objects for item in example.values()]
        if inner and all(isinstance(item, dict) for item in inner):  # records by their ids
            options.append({"type": "object", "additionalProperties": _schema_like(inner)})
        else:
            options.append({"type": "object", "properties": fields_like(objects), "additionalProperties": True})
    if lists := [example for example in examples if isinstance(example, list)]:
        options.append({"type": "array", "items": _schema_like([item for example in lists for item in example])})
    scalars = {_TYPES[type(example)] for example in examples if isinstance(example, str | int | float)}
    options += [{"type": "number" if name == "integer" else name} for name in sorted(scalars)]
    return {"anyOf": [*options, {"type": "null"}]} if options else {}


def _structure(schema: Any, closed: bool) -> Schema:
    """Keep a schema's types, keys and choices, in the order in which their faults are best reported.

    Ranges and patterns are left to the type or the tool that declares them.
    """
    if not isinstance(schema, dict):
        return _ANY
    kept = {key: schema[key] for key in ("$ref", "type", "enum", "minItems") if key in schema}
    if "const" in schema:
        kept["enum"] = [schema["const"]]
    if members := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = [_structure(member, closed) for member in members]
    if (others := schema.get("additionalProperties", not (closed and schema.get("properties")))) is not True:
        kept["additionalProperties"] = False if others is False else _structure(others, closed)
    for key in ("properties", "$defs"):
        if key in schema:
            kept[key] = {name: _structure(inner, closed) for name, inner in schema[key].items()}
    if "items" in schema:
        kept["items"] = _structure(schema["items"], closed)
    if "required" in schema:
        kept["required"] = schema["required"]
    return kept


def _position(value: Any, place: list[str | int]) -> list[float]:
    """Rank a place by where it ends in the file, so that a mistyped key comes before the key that is lacking."""
    steps: list[float] = []
    for step in place:
        steps.append(step if isinstance(step, int) else list(value).index(step))
        value = value[step]
    return [*steps, math.inf]


def _distance(errors: list[ValidationError]) -> tuple[bool, bool, int]:
    """Rank a union's member by its errors. The one that was meant has the right type and, if any, the right label."""
    wrong_type = any(error.validator == "type" and not error.path for error in errors)
    return wrong_type, any(error.validator == "enum" for error in errors), len(errors)


def _types(options: list[Schema]) -> list[str]:
    names: list[str] = []
    for option in options:
        types = option.get("type", _WANTED)
        names += [types] if isinstance(types, str) else types
    return names


def _meaning(text: str, types: list[str]) -> Any:
    if text in _NULLS:
        return None
    if types == ["string"]:
        return str(text)
    # Where text would do as well, only a spelling that JSON shares is taken for something else.
    sure = "string" not in types or text.lower() in ("true", "false") or _SURELY_NUMBER.fullmatch(text)
    if sure and "boolean" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if sure and ("integer" in types or "number" in types) and _NUMBER.fullmatch(text):
        return int(text) if _INTEGER.fullmatch(text) else float(text)
    return str(text)


def _plain(value: Any) -> Any:
    """Return a scalar in the form that is stored, or raise `FieldError` if JSON cannot hold it."""
    if isinstance(value, float) and not math.isfinite(value):
        raise FieldError(f"is {value}, which JSON cannot hold. Write a finite number.")
    if isinstance(value, str) and not value.isascii():
        if _SURROGATE.search(value):
            raise FieldError("holds half a surrogate pair, which is not text. Remove it.")
        return unicodedata.normalize("NFC", value)  # for accents that were written as escapes
    return value


def _wanted(value: Any, types: list[str]) -> str:
    wanted = " or ".join(_WANTED[name] for name in dict.fromkeys(types) if name != "null") or "null"
    quoted = isinstance(value, str) and type(_meaning(value, types)) in (int, float, bool)
    return f"{wanted}, without quotes" if quoted else wanted


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else f"keys with values ({', '.join(value)[:40]}: ...)"
    return "empty" if value is None else json.dumps(value, ensure_ascii=False)[:60]
