"""The tools that each MCP address lists: a domain's own, and ours for starting a session and for talking."""

from functools import lru_cache

from mcp import types

from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Side

_HARMLESS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
START = types.Tool(
    name="start_session",
    description="Start serving a customer. Call this once, before any other tool. It returns the policy to follow.",
    input_schema={"type": "object", "properties": {}},
    annotations=_HARMLESS,
)
MESSAGE = types.Tool(
    name="message_customer",
    description="Send a message to the customer and get their reply. It is the only way to reach them.",
    input_schema={
        "type": "object",
        "properties": {"message": {"type": "string", "description": "What you say to the customer."}},
        "required": ["message"],
    },
    annotations=_HARMLESS,
)
# A client sends nothing that tells its chats apart, so the model links each customer to the one before.
_PREVIOUS = 'The id that start_session last gave you in this chat, or "none" if it has given you none.'
_START_IN_CHAT = types.Tool(
    name=START.name,
    description="Start serving a customer. Call this before any other tool. It returns the policy to follow.",
    input_schema={"type": "object", "properties": {"previous": {"type": "string", "description": _PREVIOUS}}},
    annotations=_HARMLESS,
)


@lru_cache(maxsize=16)
def tool_list(
    domain: Domain, *, messaging: bool = False, start: bool = False, by_id: bool = False, side: Side = "agent"
) -> list[types.Tool]:
    """List one side's tools. `messaging` adds `message_customer`, `start` adds `start_session`, `by_id` their id."""
    schemas = domain.schemas_of(side)
    tools = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=schemas[name],
            annotations=types.ToolAnnotations(
                read_only_hint=not tool.writes and name != HANDOFF, destructive_hint=tool.writes, open_world_hint=False
            ),
        )
        for name, tool in domain.sides[side].items()
    ]
    tools += [MESSAGE] if messaging else []
    tools = [_taking_id(tool, id_argument(domain)) for tool in tools] if by_id else tools
    tools = [_START_IN_CHAT if by_id else START, *tools] if start else tools
    # Without the mark, Claude Code hides the tools behind a search.
    return [tool.model_copy(update={"meta": {"anthropic/alwaysLoad": True}}) for tool in tools]


@lru_cache(maxsize=16)
def id_argument(domain: Domain) -> str:
    """Return the argument that carries a session's id: a name that none of the domain's tools has.

    It is not `session_id`, which Claude Desktop is reported to drop.
    """
    taken = {name for tool in domain.sides["agent"].values() for name in tool.schema["properties"]}
    name = "tau_session"
    while name in taken:
        name += "_id"
    return name


def _taking_id(tool: types.Tool, argument: str) -> types.Tool:
    schema = tool.input_schema
    properties = {argument: {"type": "string", "description": "The id from start_session."}}
    properties |= schema.get("properties", {})
    required = [argument, *schema.get("required", ())]
    return tool.model_copy(update={"input_schema": {**schema, "properties": properties, "required": required}})
