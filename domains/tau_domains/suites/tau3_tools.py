"""Derive tau3's tool specifications from the signatures and docstrings in its Python files.

Upstream has pydantic write the schemas. They are written out here, so that they do not change with its version.
"""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

import docstring_parser

from tau_domains.arguments import Schema
from tau_domains.suites.python_text import assigned, definition

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "NoneType": "null"}
_MODEL_BASES: dict[str, Schema] = {"BaseModel": {}, "BaseModelNoExtra": {"additionalProperties": False}}


class Toolkit(NamedTuple):
    """Where upstream defines some of a side's tools."""

    file: str
    owner: str
    """The class. Its tools are the methods marked `@is_tool`, in their order."""
    models: tuple[str, ...] = ()
    """The other files that define the types of their arguments."""
    functions: tuple[str, ...] = ()
    """Take these functions instead, from anywhere in the class."""


def tool_specs(toolkit: Toolkit, models: Sequence[ast.Module], source: str) -> list[dict[str, Any]]:
    """Return the name, description and parameters of each of a toolkit's tools."""
    module = ast.parse(source)
    owner = definition(module, toolkit.owner)
    if toolkit.functions:
        functions = [n for n in ast.walk(owner) if isinstance(n, ast.FunctionDef) and n.name in toolkit.functions]
    else:
        functions = [node for node in owner.body if isinstance(node, ast.FunctionDef) and _is_tool(node)]
    if not functions:
        raise ValueError(f"{toolkit.owner} has no tools")
    return [_spec(function, _Types([module, *models])) for function in functions]


def _is_tool(function: ast.FunctionDef) -> bool:
    return any(ast.unparse(mark).partition("(")[0] == "is_tool" for mark in function.decorator_list)


def _spec(function: ast.FunctionDef, types: "_Types") -> dict[str, Any]:
    try:
        docstring = docstring_parser.parse(ast.get_docstring(function, clean=False) or "")
    except docstring_parser.ParseError as error:
        raise ValueError(f"the docstring of {function.name} cannot be read: {error}") from None
    given = function.args
    if not docstring.short_description or given.vararg or given.kwarg or given.kwonlyargs or given.posonlyargs:
        raise ValueError(f"expected {function.name} to have a docstring and plain parameters")
    notes = {parameter.arg_name: parameter.description for parameter in docstring.params}
    defaults = dict(zip(reversed(given.args), reversed(given.defaults), strict=False))
    fields = {}
    for parameter in given.args:
        if parameter.arg == "self":
            continue
        if not parameter.annotation:
            raise ValueError(f"{function.name} gives no type for {parameter.arg}")
        fields[parameter.arg] = _Field(parameter.annotation, defaults.get(parameter), notes.get(parameter.arg))
    schema = types.object("parameters", fields)
    if types.definitions:
        schema["$defs"] = _sorted(types.definitions)
    description = "\n\n".join(filter(None, [docstring.short_description, docstring.long_description]))
    return {"name": function.name, "description": description, "parameters": _sorted(schema)}


class _Field(NamedTuple):
    annotation: ast.expr
    default: ast.expr | None = None
    description: str | None = None


class _Types:
    """Turns the annotations of one tool into schemas, and collects the classes that they refer to."""

    def __init__(self, modules: Sequence[ast.Module]) -> None:
        self._modules = modules
        self.definitions: dict[str, Schema] = {}

    def object(self, title: str, fields: dict[str, _Field]) -> Schema:
        schema = {"properties": {name: self._property(name, field) for name, field in fields.items()}}
        required = [name for name, field in fields.items() if field.default is None]
        return {**schema, **({"required": required} if required else {}), "title": title, "type": "object"}

    def _property(self, name: str, field: _Field) -> Schema:
        schema = self._schema(field.annotation)
        options = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
        if len(options) != 1 or "$ref" not in options[0]:  # a class has its own title
            schema["title"] = name.title().replace("_", " ").strip()
        if field.default is not None:
            schema["default"] = self._value(field.default)
        if field.description is not None:
            schema["description"] = field.description
        return _sorted(schema)

    def _schema(self, node: ast.expr) -> Schema:
        match node:
            case ast.Constant(value=None):
                return {"type": "null"}
            case ast.Name(id=name) if name in _TYPES:
                return {"type": _TYPES[name]}
            case ast.Name(id="Any"):
                return {}
            case ast.Name(id="dict" | "Dict"):
                return {"additionalProperties": True, "type": "object"}
            case ast.Name(id="list" | "List"):
                return {"items": {}, "type": "array"}
            case ast.Name(id=name):
                found = self._find(name)
                return self._reference(found) if isinstance(found, ast.ClassDef) else self._schema(found)
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                return self._union([left, right])
            case ast.Subscript(value=ast.Name(id=name), slice=inner):
                match name, inner.elts if isinstance(inner, ast.Tuple) else [inner]:
                    case "Union", options:
                        return self._union(options)
                    case "Optional", [option]:
                        return self._union([option, ast.Constant(None)])
                    case "Literal", choices:
                        return _choice([self._value(choice) for choice in choices], constant=len(choices) == 1)
                    case "list" | "List", [item]:
                        return {"items": self._schema(item), "type": "array"}
                    case "dict" | "Dict", [ast.Name(id="str"), value]:
                        return {"additionalProperties": self._schema(value) or True, "type": "object"}
        raise ValueError(f"the type {ast.unparse(node)} is not one that can be read")

    def _union(self, nodes: Sequence[ast.expr]) -> Schema:
        options: list[Schema] = []
        for schema in map(self._schema, nodes):
            options += [option for option in schema.get("anyOf", [schema]) if option not in options]
        options.sort(key=lambda option: option == {"type": "null"})
        return {"anyOf": options} if len(options) > 1 else options[0]

    def _reference(self, node: ast.ClassDef) -> Schema:
        if node.name not in self.definitions:
            self.definitions[node.name] = {}  # a model may hold itself
            bases = [ast.unparse(base) for base in node.bases]
            if bases[-1:] in (["Enum"], ["StrEnum"], ["IntEnum"]):
                members = [self._value(line.value) for line in node.body if isinstance(line, ast.Assign)]
                schema = {**_choice(members), "title": node.name}
            elif len(bases) == 1 and bases[0] in _MODEL_BASES and not node.keywords:
                schema = self.object(node.name, _model_fields(node)) | _MODEL_BASES[bases[0]]
            else:
                raise ValueError(f"{node.name} is neither a plain model nor an enumeration")
            if description := ast.get_docstring(node):
                schema["description"] = description
            self.definitions[node.name] = _sorted(schema)
        return {"$ref": f"#/$defs/{node.name}"}

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Attribute(value=ast.Name(id=owner), attr=member):
                if isinstance(enumeration := self._find(owner), ast.ClassDef):
                    return self._value(assigned(enumeration, member))
            case ast.Constant(value=None | str() | int() | float()) | ast.UnaryOp(operand=ast.Constant()):
                return ast.literal_eval(node)
            case ast.List(elts=items):
                return [self._value(item) for item in items]
        raise ValueError(f"the value {ast.unparse(node)} is not a plain literal")

    def _find(self, name: str) -> ast.ClassDef | ast.expr:
        """Return the class, or the value of the alias, that has this name."""
        for module in self._modules:
            for node in module.body:
                match node:
                    case ast.ClassDef() if node.name == name:
                        return node
                    case ast.Assign(targets=[ast.Name(id=target)]) if target == name:
                        return assigned(module, name)
        raise ValueError(f"the type {name} is not defined in it, nor in the data models beside it")


def _model_fields(model: ast.ClassDef) -> dict[str, _Field]:
    fields = {}
    for node in model.body:
        match node:
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.Call(func=ast.Name(id="Field")) as call):
                given = dict(zip(["default"], call.args, strict=False)) | {str(k.arg): k.value for k in call.keywords}
                if unknown := given.keys() - {"default", "description"}:
                    raise ValueError(f"{model.name}.{name} sets {min(unknown)}, which cannot be read")
                description = str(ast.literal_eval(given["description"])) if "description" in given else None
                fields[name] = _Field(node.annotation, _default(given.get("default")), description)
            case ast.AnnAssign(target=ast.Name(id=name)):
                fields[name] = _Field(node.annotation, _default(node.value))
            case ast.Assign() | ast.ClassDef():
                raise ValueError(f"{model.name} has a configuration, which cannot be read")
    return fields


def _default(node: ast.expr | None) -> ast.expr | None:
    return None if isinstance(node, ast.Constant) and node.value is ... else node


def _choice(values: list[Any], constant: bool = False) -> Schema:
    schema = {"const": values[0]} if constant else {"enum": values}
    kinds = {_TYPES[type(value).__name__] for value in values}
    return schema | ({"type": kinds.pop()} if len(kinds) == 1 else {})


def _sorted(schema: Schema) -> Schema:
    return dict(sorted(schema.items()))
