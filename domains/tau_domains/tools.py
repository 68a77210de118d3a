"""A tool is a typed function. Its signature and docstring give the schema that agents see."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, overload

import docstring_parser
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import TypeAdapter
from typing_extensions import is_typeddict

from tau_domains.arguments import Schema as Schema
from tau_domains.database import Database, Tables
from tau_domains.errors import InputError
from tau_domains.task import Side

_SERVERS_TOOLS = ("start_session", "message_customer")
_SERVERS_ARGUMENT = "session_id"
_SCALARS = (str, int, float, bool, NoneType)


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    writes: bool = False
    side: Side = "agent"

    def __call__(self, db: Database | Tables, /, *arguments: Any, **keywords: Any) -> Any:
        """Call the function directly, as in a unit test. `db` may be plain tables, which a write changes in place."""
        if not (isinstance(db, Database) and self.writes) or db.in_call:
            return self.function(db, *arguments, **keywords)
        if inspect.iscoroutinefunction(inspect.unwrap(self.function)):
            return self._write_async(db, arguments, keywords)
        with _transaction(db):
            return self.function(db, *arguments, **keywords)

    async def _write_async(self, db: Database, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        with _transaction(db):
            return await self.function(db, *arguments, **keywords)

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
        properties = {}
        for parameter in self._parameters:
            schema = TypeAdapter(hints[parameter.name]).json_schema()
            properties[parameter.name] = _plain(schema, schema.get("$defs", {}))
            if notes.get(parameter.name):
                properties[parameter.name]["description"] = notes[parameter.name]
        required = [parameter.name for parameter in self._parameters if parameter.default is parameter.empty]
        return {"type": "object", "properties": properties, "required": required}

    @cached_property
    def defaults(self) -> dict[str, str | int | float]:
        """What an argument is when it is left out, where that is a text, a number or a truth value."""
        return {p.name: p.default for p in self._parameters if isinstance(p.default, str | int | float)}

    def problem(self, arguments: Mapping[str, Any]) -> str | None:
        """Say why these arguments do not fit the schema, or return None."""
        # Most calls hold only text, and need not wait for the validator.
        shapes = {name: _text_shape(value) for name, value in arguments.items()}
        if shapes == self._shapes or self._validator.is_valid(arguments):
            return None
        error = best_match(self._validator.iter_errors(arguments))
        place = f"{error.json_path.removeprefix('$.')}: " if error.path else ""
        takes = ", ".join(self.schema["properties"]) or "no arguments"
        return f"{place}{error.message[:300]}. {self.name} takes {takes}."

    def takes_null(self, argument: str) -> bool:
        return Draft202012Validator(self.schema["properties"][argument]).is_valid(None)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def _docstring(self) -> docstring_parser.Docstring:
        return docstring_parser.parse(inspect.getdoc(self.function) or "")

    @cached_property
    def _shapes(self) -> dict[str, Schema]:
        """Each argument's schema without its description."""
        fields = self.schema["properties"].items()
        return {name: {key: value for key, value in field.items() if key != "description"} for name, field in fields}

    @cached_property
    def _validator(self) -> Draft202012Validator:
        return Draft202012Validator({**self.schema, "additionalProperties": False})


@contextmanager
def _transaction(db: Database) -> Iterator[None]:
    db.begin()
    try:
        yield
        db.commit()
    finally:
        db.rollback()


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(*, writes: bool = False, side: Side = "agent") -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, writes: bool = False, side: Side = "agent"
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function. Use `@tool(writes=True)` for one that changes the database.

    The first parameter is the `Database`. The others need JSON types: `str`, `int`, `float`, `bool`, `Literal`,
    `list`, `dict` or a `TypedDict`. A returned string reaches the agent as it is, and anything else as JSON.
    The function may be async.

    `side="customer"` gives the tool to the customer, and `side="task"` keeps it for tasks' set-up and checks.
    """
    return Tool(function) if function else lambda function: Tool(function, writes, side)


def check_tools(tools: Sequence[Tool], declared_in: Path) -> None:
    """Refuse faulty tools now. A fault that showed only in a call would be charged to the agent."""
    if not isinstance(tools, list | tuple) or not tools:
        raise InputError(f"{declared_in}: the domain has no list of tools. Write Domain(..., tools=[one, another]).")
    names: set[tuple[Side, str]] = set()
    for entry in tools:
        function = entry.function if isinstance(entry, Tool) else entry
        if not inspect.isfunction(function):
            raise InputError(f"{declared_in}: {function!r:.60} is listed as a tool. List functions marked with @tool.")
        fault = _fault(entry) if isinstance(entry, Tool) else "is not a tool. Put @tool above it."
        if not fault and (entry.side, entry.name) in names:
            fault = "is the name of two of the domain's tools. Rename one, or list it once."
        if fault:
            code = inspect.unwrap(function).__code__
            raise InputError(f"{code.co_filename}, line {code.co_firstlineno}: {function.__name__} {fault}")
        names.add((entry.side, entry.name))


def _fault(tool: Tool) -> str | None:
    function = inspect.unwrap(tool.function)
    if tool.side not in get_args(Side):
        return f"has the side {tool.side!r}. Use one of: {', '.join(get_args(Side))}."
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "yields, but a tool gives one result. Return a list."
    if tool.name in _SERVERS_TOOLS or not re.fullmatch(r"\w{1,64}", tool.name, re.ASCII):
        return f"needs another name: up to 64 of a-z, 0-9 and _, and not {' or '.join(_SERVERS_TOOLS)}."
    try:
        hints = get_type_hints(tool.function)
        parameters = list(inspect.signature(tool.function).parameters.values())
        first = parameters[0] if parameters else None
        if first is None or hints.get(first.name, Database if first.name == "db" else None) is not Database:
            return "does not take the database. Make `db: Database` its first parameter."
        for parameter in parameters[1:]:
            if fault := _parameter_fault(parameter, hints):
                return fault
        Draft202012Validator.check_schema(tool.schema)
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        return f"has a type that cannot be used: {cause}. Correct its annotations."
    return None


def _parameter_fault(parameter: inspect.Parameter, hints: Mapping[str, Any]) -> str | None:
    name = parameter.name
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        return f"takes {name} as a {parameter.kind.description} parameter. Give each argument a plain name."
    if name == _SERVERS_ARGUMENT:
        return f"takes {name}, which the server adds to calls itself. Rename it."
    if name not in hints:
        return f"gives no type for {name}. Annotate it, as in `{name}: str`."
    if not _is_json(hints[name], ()):
        shown = inspect.formatannotation(hints[name])
        fix = "Use str, int, float, bool, Literal, list, dict or a TypedDict that does not hold itself."
        return f"takes {name} as {shown}, but arguments arrive as plain JSON. {fix}"
    return None


def _is_json(hint: Any, enclosing: tuple[Any, ...]) -> bool:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Literal:
        return all(type(choice) in _SCALARS for choice in arguments)
    if origin is Annotated:
        return _is_json(arguments[0], enclosing)
    if is_typeddict(hint):
        fields = get_type_hints(hint).values()
        return hint not in enclosing and all(_is_json(field, (*enclosing, hint)) for field in fields)
    if origin in (dict, Mapping) and arguments and get_origin(arguments[0]) is not Literal and arguments[0] is not str:
        return False
    if origin in (list, Sequence, dict, Mapping, Union, UnionType):
        return all(_is_json(argument, enclosing) for argument in arguments)
    if alias := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):  # NewType and `type X = ...`
        return hint not in enclosing and _is_json(alias, (*enclosing, hint))
    return hint is Any or hint in _SCALARS


def _text_shape(value: Any) -> Schema | None:
    """Return the schema that takes any text, or any list of texts, if the value is such."""
    if type(value) is list and all(type(item) is str for item in value):
        return {"type": "array", "items": {"type": "string"}}
    return {"type": "string"} if type(value) is str else None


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
