"""Let a person who plays the customer use the customer's tools, by typing `/name value ...`."""

import shlex
from typing import Any

from mcp import types

from tau_domains.errors import closest
from tau_harness.models.text import parsed
from tau_harness.models.tool_calls import Tools

HINT = (
    "You have tools of your own, and the agent sees neither them nor their results. Type /tools for the list, and "
    "/NAME with any values to use one."
)


async def run(line: str, tools: Tools) -> str:
    """Return what to show for a typed line. A slip in typing makes no call, so it is not held against the agent."""
    known = {tool.name: tool for tool in await tools.listed()}
    name, _, rest = line[1:].partition(" ")
    if name in ("tools", "help", ""):
        return "\n".join(f"{_usage(tool)}  {_summary(tool)}" for tool in known.values())
    if name not in known:
        guess = closest(name, known)
        return f"You have no tool {name}. " + (f"Did you mean /{guess}?" if guess else "Type /tools for the list.")
    if (arguments := _arguments(rest, known[name].input_schema)) is None:
        return f"Write: {_usage(known[name])}. Put quotes around a value with spaces, or give one JSON object."
    return await tools.call(name, arguments)


def _arguments(text: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    """Read values in the parameters' order, `name=value` pairs or a JSON object. Return None if they do not fit."""
    fields = schema.get("properties", {})
    if isinstance(given := parsed(text), dict):
        if len(fields) == 1 and given.keys() != fields.keys():  # it is the value of the only parameter
            given = dict.fromkeys(fields, given)
    else:
        try:
            words = shlex.split(text)
        except ValueError:
            return None
        given = {}
        for word in words:
            name, equals, value = word.partition("=")
            if not (equals and name in fields):
                name, value = next((field for field in fields if field not in given), ""), word
            is_text = fields.get(name, {}).get("type") == "string"
            given[name] = value if is_text or parsed(value) is None else parsed(value)
    return given if set(schema.get("required", ())) <= given.keys() <= fields.keys() else None


def _usage(tool: types.Tool) -> str:
    required = tool.input_schema.get("required", ())
    fields = [name.upper() if name in required else f"[{name.upper()}]" for name in tool.input_schema["properties"]]
    return " ".join([f"/{tool.name}", *fields])


def _summary(tool: types.Tool) -> str:
    return (tool.description or "").strip().partition("\n")[0].partition(". ")[0]
