"""Arithmetic by Python's rules, without `eval`, and with a bound on the work."""

import ast
import operator
import warnings
from collections.abc import Callable
from typing import Any

from tau_domains.errors import Refusal

MAX_LENGTH = 2_000
MAX_BITS = 4_096  # a float holds 1,024, so this leaves room for intermediate results

_ALLOWED = frozenset("0123456789+-*/(). ")
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def evaluate(expression: str) -> float:
    if not _ALLOWED.issuperset(expression):
        raise Refusal("Invalid characters in expression")
    if len(expression) > MAX_LENGTH:
        raise Refusal(f"The expression is longer than {MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(expression.strip(), mode="eval")
        return round(float(_value(tree.body)), 2)
    except ZeroDivisionError as error:
        raise Refusal(str(error)) from None
    except OverflowError:
        raise Refusal("The result is too large") from None
    except (RecursionError, MemoryError):
        raise Refusal("The expression is nested too deeply") from None
    except (SyntaxError, TypeError, ValueError):
        raise Refusal("Not a valid arithmetic expression") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left=left, op=op, right=right):
            a, b = _value(left), _value(right)
            exact_power = isinstance(op, ast.Pow) and isinstance(a, int) and isinstance(b, int)
            if exact_power and (a.bit_length() - 1) * b > MAX_BITS and abs(a) > 1:
                raise OverflowError
            result = _OPERATORS[type(op)](a, b)
            if isinstance(result, int) and result.bit_length() > MAX_BITS:
                raise OverflowError
            return result
    raise SyntaxError
