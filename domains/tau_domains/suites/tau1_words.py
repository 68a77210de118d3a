"""Read tau1's tool specifications and prompts from its Python files."""

import ast
import json
from typing import Any

from tau_domains.suites.python_text import assigned, definition, returned, template, text

AGENT_FILE = "tau_bench/agents/chat_react_agent.py"
TYPES_FILE = "tau_bench/types.py"
USER_FILE = "tau_bench/envs/user.py"
_RESPOND = {"RESPOND_ACTION_NAME": "respond", "RESPOND_ACTION_FIELD_NAME": "content"}


def tool_classes(source: str) -> list[tuple[str, str]]:
    """Return the module and the class of each tool that a `tools/__init__.py` lists, in its order."""
    module = ast.parse(source)
    imported = {
        alias.asname or alias.name: (node.module, alias.name)
        for node in module.body
        if isinstance(node, ast.ImportFrom) and node.level == 1 and node.module
        for alias in node.names
    }
    listed = assigned(module, "ALL_TOOLS")
    uses = sum(isinstance(node, ast.Name) and node.id == "ALL_TOOLS" for node in ast.walk(module))
    if not isinstance(listed, ast.List) or uses != 1 or not all(ast.unparse(one) in imported for one in listed.elts):
        raise ValueError("expected ALL_TOOLS to be a list of classes that are imported from beside it")
    return [imported[ast.unparse(one)] for one in listed.elts]


def tool_spec(class_name: str, source: str) -> dict[str, Any]:
    """Return the name, description and parameters that a tool's `get_info` gives."""
    node = returned(definition(ast.parse(source), f"{class_name}.get_info"))
    try:
        info = json.loads(json.dumps(ast.literal_eval(node)))
    except (ValueError, TypeError):
        raise ValueError("expected get_info to return a JSON literal") from None
    match info:
        case {"type": "function", "function": {"name": str(), "description": str(), "parameters": dict()} as spec}:
            if len(info) == 2 and len(spec) == 3:
                return dict(spec)
    raise ValueError("expected get_info to give a function's name, description and parameters, and no more")


def respond_names(source: str) -> dict[str, str]:
    """Return the constants that the agent's prompts use, having checked that they name the action that we parse."""
    module = ast.parse(source)
    for name, value in _RESPOND.items():
        if text(assigned(module, name), module) != value:
            raise ValueError(f"expected {name} to be {value!r}")
    return _RESPOND


def agent_texts(constants: dict[str, str], source: str) -> dict[str, str]:
    module = ast.parse(source)
    return {
        f"{strategy}_instruction": text(assigned(module, f"{strategy.upper()}_INSTRUCTION"), module, constants)
        for strategy in ("act", "react")
    }


def user_texts(source: str) -> dict[str, str]:
    module, texts = ast.parse(source), {}
    for name, owner in (("user", "LLMUserSimulationEnv"), ("thinking_user", "ReactUserSimulationEnv")):
        method = definition(module, f"{owner}.build_system_prompt")
        texts[name] = template(returned(method), method, {"instruction": "scenario"})
    for name in ("verify", "reflect"):
        function = definition(module, name)
        texts[name] = template(
            assigned(function, "prompt"), function, {"transcript": "transcript", "response": "reply"}
        )
    return texts
