"""Read the words that upstream keeps in its Python files. The files are parsed and never run.

`texts.digests` has a line for each long text: its name, the function that holds it, and the digest of each of its
lines. So none of Sierra's wording is kept here.
"""

import ast
import re
from collections.abc import Iterable
from importlib.resources import files

from tau_domains.banking.records import hashed
from tau_domains.database import Database, Record

TEXTS = "_texts"
"""The table of upstream's words: the long texts by their names, and the docstrings by their tools' names."""

_PARAMETER = re.compile(r"^\s+(\w+) \((.+?)(, optional)?\): (.*)$", re.MULTILINE)


def text(db: Database, name: str) -> str:
    """Return one of upstream's texts, or its name in brackets if the source was not there. No state depends on it."""
    record = db[TEXTS].peek(name)
    return record["text"] if record else f"[{name}]"


def described(db: Database, tool: str) -> tuple[str, str]:
    """Return a discoverable tool's description and the list of its parameters, as unlocking shows them."""
    description, _, rest = text(db, tool).partition("\nArgs:")
    parameters = "".join(
        f"\n  - {name}: {kind} ({'optional' if optional else 'required'}) - {about}"
        for name, kind, optional, about in _PARAMETER.findall(rest.partition("\nReturns:")[0])
    )
    return description.strip(), parameters or "\n  (no parameters)"


def read_tools(source: str, names: Iterable[str]) -> dict[str, Record]:
    """Return these tools' docstrings, and the long texts in their bodies."""
    classes = (node for node in ast.parse(source).body if isinstance(node, ast.ClassDef))
    functions = {node.name: node for found in classes for node in found.body if isinstance(node, ast.FunctionDef)}
    texts = {}
    for name in names:
        if name not in functions or not (docstring := ast.get_docstring(functions[name])):
            raise ValueError(f"no class in it has a method {name} with a docstring")
        texts[name] = docstring
    for entry in files(__package__).joinpath("texts.digests").read_text(encoding="ascii").splitlines():
        name, function, *digests = entry.split()
        if function in texts:
            lines = _lines(functions[function])
            if not lines.keys() >= set(digests):
                raise ValueError(f"{function}, at line {functions[function].lineno}, lacks a sentence of its result")
            texts[name] = "\n".join(lines[digest] for digest in digests)
    return {name: {"text": found} for name, found in texts.items()}


def read_constant(source: str, variable: str) -> Record:
    """Return the text that a file assigns to a variable at its top level."""
    for node in ast.parse(source).body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(found))) if name == variable:
                return {"text": found}
    raise ValueError(f"it assigns no text to {variable}")


def _lines(function: ast.FunctionDef) -> dict[str, str]:
    constants = (node.value for node in ast.walk(function) if isinstance(node, ast.Constant))
    lines = [line for value in constants if isinstance(value, str) for line in value.split("\n")]
    return {hashed(8, line): line for line in ["", *lines]}
