"""Fit what was read to a JSON Schema. The schema, and not the look of a value, decides whether 02134 is a number."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from tau_domains.folder.yaml_reader import Bare, FieldError
from tau_domains.tools import Schema

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_SURELY_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+(?:e[-+][0-9]+)?)?")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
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


class _NotAChoice(FieldError):
    pass


class Shape:
    """Checks types, keys and choices. Where `closed`, a key that an object's schema does not name is a mistake."""

    def __init__(self, schema: Schema, *, closed: bool = True) -> None:
        self._schema, self._closed = schema, closed

    def fit(self, value: Any) -> Any:
        """A copy with plain JSON values. Raises `FieldError`."""
        return self._fit(value, self._schema)

    def may_hold_list(self, fields: Sequence[str], schema: Schema | None = None) -> bool:
        """Whether these fields, one inside the other, can lead to a list. A list on the way is passed through."""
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

    def _fit(self, value: Any, schema: Schema) -> Any:
        # Short cuts for nearly all of a large file.
        kind = schema.get("type")
        if kind == "string":
            is_text = isinstance(value, str) and value.isascii() and value not in _NULLS
            if is_text and "enum" not in schema and "const" not in schema:
                return str(value)
        elif kind == "object" and isinstance(value, dict):
            return self._object(value, schema)
        elif kind == "array" and isinstance(value, list):
            return self._array(value, schema)
        elif "$ref" in schema:
            return self._fit(value, self._definition(schema))
        options = self._options(schema)
        if not isinstance(value, dict | list):
            return _scalar(value, options)
        name, fit = ("object", self._object) if isinstance(value, dict) else ("array", self._array)
        misfits = []
        for option in options:
            if name in _types(option):
                try:
                    return fit(value, option)
                except FieldError as misfit:
                    misfits.append(misfit)
        # Among several kinds of object, the one that was meant is the one whose label matched.
        raise min(misfits, key=lambda misfit: isinstance(misfit, _NotAChoice), default=_wrong_type(value, options))

    def _definition(self, reference: Schema) -> Schema:
        definition: Schema = self._schema["$defs"][reference["$ref"].rpartition("/")[2]]
        return definition

    def _options(self, schema: Schema) -> list[Schema]:
        if "$ref" in schema:
            return self._options(self._definition(schema))
        if several := schema.get("anyOf") or schema.get("oneOf"):
            return [option for one in several for option in self._options(one)]
        return [schema]

    def _object(self, value: Any, schema: Schema) -> dict[str, Any]:
        fields = schema.get("properties", _ANY)
        others = schema.get("additionalProperties", not (self._closed and fields))
        others = _ANY if others is True else others
        fitted = {}
        for key, item in value.items():
            if (field := fields.get(key, others)) is False:
                empty = " If it is part of the text before it, put that text in quotes." * (item == "")
                raise FieldError(f"is not a known key.{empty} {suggestion(key, fields)}", key)
            try:
                fitted[key] = self._fit(item, field)
            except FieldError as misfit:
                misfit.place.insert(0, key)
                raise
        for key in schema.get("required", ()):
            if key not in fitted:
                guess = get_close_matches(key, fitted.keys() - fields.keys(), n=1)
                raise FieldError(f"lacks the key {key!r}. {f'Rename {guess[0]!r}.' if guess else 'Add it.'}")
        return fitted

    def _array(self, value: Any, schema: Schema) -> list[Any]:
        if len(value) < (least := schema.get("minItems", 0)):
            raise FieldError(f"has {len(value) or 'no'} entries. Give at least {least}.")
        items = schema.get("items") or _ANY
        fitted = []
        try:
            for item in value:
                fitted.append(self._fit(item, items))
        except FieldError as misfit:
            misfit.place.insert(0, len(fitted))
            raise
        return fitted


def suggestion(name: str, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(name.strip().lower()[:100], names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names) or 'nothing'}."


def schema_like(examples: Sequence[Any]) -> Schema:
    """The types that these values have, for a table that declares none."""
    options: list[Schema] = []
    if objects := [example for example in examples if isinstance(example, dict)]:
        inner = [item for example in objects for item in example.values()]
        if inner and all(isinstance(item, dict) for item in inner):  # records by their ids
            options.append({"type": "object", "additionalProperties": schema_like(inner)})
        else:
            options.append({"type": "object", "properties": fields_like(objects), "additionalProperties": True})
    if lists := [example for example in examples if isinstance(example, list)]:
        options.append({"type": "array", "items": schema_like([item for example in lists for item in example])})
    scalars = {_TYPES[type(example)] for example in examples if isinstance(example, str | int | float)}
    options += [{"type": "number" if name == "integer" else name} for name in sorted(scalars)]
    return {"anyOf": [*options, {"type": "null"}]} if options else {}


def fields_like(objects: Sequence[dict[str, Any]]) -> dict[str, Schema]:
    values: dict[str, list[Any]] = {}
    for example in objects:
        for key, item in example.items():
            values.setdefault(key, []).append(item)
    return {key: schema_like(items) for key, items in values.items()}


def _types(schema: Schema) -> Sequence[str]:
    types = schema.get("type", _WANTED)
    return (types,) if isinstance(types, str) else tuple(types)


def _scalar(value: Any, options: list[Schema]) -> Any:
    types = {name for option in options for name in _types(option)}
    if type(value) is Bare:
        value = _meaning(value, types)
    name = _TYPES.get(type(value), "null")
    names = {name, "number"} if name == "integer" else {name}
    if name == "number" and value.is_integer():
        names.add("integer")
    if not names & types:
        raise _wrong_type(value, options)
    if name == "number" and not abs(value) < float("inf"):
        raise FieldError(f"is {value}, which JSON cannot hold. Write a finite number.")
    if name == "string":
        if _SURROGATE.search(value):
            raise FieldError("holds half a surrogate pair, which is not text. Remove it.")
        value = unicodedata.normalize("NFC", value)  # for accents that were written as escapes
    choices: list[Any] = []
    for option in options:
        if names.intersection(_types(option)):
            allowed = [option["const"]] if "const" in option else option.get("enum", [value])
            if value in allowed:
                return value
            choices += allowed
    raise _NotAChoice(f"is {_shown(value)}, which is not allowed. {suggestion(str(value), map(str, choices))}")


def _meaning(text: str, types: set[str]) -> Any:
    if text in _NULLS:
        return None
    # Where text would do as well, only a spelling that JSON shares is taken for something else.
    sure = "string" not in types or text.lower() in ("true", "false") or _SURELY_NUMBER.fullmatch(text)
    if sure and "boolean" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if sure and types & {"integer", "number"} and _NUMBER.fullmatch(text):
        return int(text) if _INTEGER.fullmatch(text) else float(text)
    return str(text)


def _wrong_type(value: Any, options: list[Schema]) -> FieldError:
    types = dict.fromkeys(name for option in options for name in _types(option) if name != "null")
    wanted = " or ".join(_WANTED[name] for name in types) or "null"
    if type(value) is str and type(_meaning(value, set(types))) in (int, float, bool):
        wanted += ", without quotes"
    return FieldError(f"is {_shown(value)}. Write {wanted}.")


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else f"keys with values ({', '.join(value)[:40]}: ...)"
    return "empty" if value is None else json.dumps(value, ensure_ascii=False)[:60]
