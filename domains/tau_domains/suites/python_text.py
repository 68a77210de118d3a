"""Read texts out of Python source, which is parsed and never run.

Code of any other shape than these functions know raises `ValueError`, because a guess could give a wrong prompt.
"""

import ast
from collections.abc import Mapping
from string import Formatter

Scope = ast.Module | ast.ClassDef | ast.FunctionDef


def definition(scope: Scope, path: str) -> ast.ClassDef | ast.FunctionDef:
    """Return the class or function at a dotted path, such as `Agent.prompt`."""
    name, _, rest = path.partition(".")
    found = [node for node in scope.body if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name]
    if len(found) != 1:
        raise ValueError(f"expected one definition of {name}, and found {len(found)}")
    return definition(found[0], rest) if rest else found[0]


def assigned(scope: Scope, name: str) -> ast.expr:
    """Return the value of a variable that is set once, under no condition, and is never changed."""
    stores = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store)]
    for node in scope.body if len(stores) == 1 else ():
        match node:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                if target is stores[0]:
                    return value
    raise ValueError(f"expected {name} to be assigned once")


def returned(function: ast.ClassDef | ast.FunctionDef) -> ast.expr:
    """Return the result of a function that does nothing but set variables and return."""
    *before, last = function.body[1:] or function.body if ast.get_docstring(function) else function.body
    plain = all(isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) for node in before)
    if not (plain and isinstance(last, ast.Return) and last.value):
        raise ValueError(f"expected {function.name} only to return a value")
    return last.value


def text(node: ast.expr, scope: Scope, known: Mapping[str, str] | None = None) -> str:
    """Return the text of an expression. `known` gives the text of variables that are not set in `scope`."""
    known = known or {}
    if not isinstance(node, ast.Constant | ast.JoinedStr) and (code := ast.unparse(node)) in known:
        return known[code]
    match node:
        case ast.Constant(value=str(value)):
            return value
        case ast.Name(id=name):
            return text(assigned(scope, name), scope, known)
        case ast.JoinedStr(values=parts):
            return "".join(text(part, scope, known) for part in parts)
        case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
            return text(inner, scope, known)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return text(left, scope, known) + text(right, scope, known)
        case ast.Call(func=ast.Attribute(value=inner, attr="strip"), args=[], keywords=[]):
            return text(inner, scope, known).strip()
        case ast.IfExp(test=test, body=body) if ast.unparse(test) in (f"{name} is not None" for name in known):
            return text(body, scope, known)
    raise ValueError(f"line {node.lineno} holds code where plain text was expected")


def template(node: ast.expr, scope: Scope, slots: Mapping[str, str]) -> str:
    """Return the text of an expression, with `{slot}` wherever it uses one of these variables. It must use all."""
    result = text(node, scope, {code: f"{{{slot}}}" for code, slot in slots.items()})
    if unused := [code for code, slot in slots.items() if f"{{{slot}}}" not in result]:
        raise ValueError(f"the text at line {node.lineno} does not use {unused[0]}")
    return result


def formatted(module: ast.Module, name: str, /, **values: str) -> str:
    """Return a constant as `str.format` fills it in. It must have exactly these fields."""
    form = text(assigned(module, name), module)
    if {field for _, field, _, _ in Formatter().parse(form) if field is not None} != values.keys():
        raise ValueError(f"expected {name} to have the fields: {', '.join(values) or 'none'}")
    return form.format(**values)
