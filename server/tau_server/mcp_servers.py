"""Serve sessions over MCP. A session is found by its address or its id, never by the transport's own session."""

from collections.abc import Awaitable, Callable, Iterable
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server

from tau_domains.domain import Domain, Result
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Side
from tau_server import flaky, prompts
from tau_server.client_info import Context, caller, client_of, remember_caller
from tau_server.key_order import remember_schemas, restore_schemas
from tau_server.lenient import DECODED, decode_whole_arguments, repair
from tau_server.limits import encodable, limit_violation
from tau_server.log import Event
from tau_server.session import Session
from tau_server.session_store import FullError, SessionStore
from tau_server.sqlite import StorageError

PROGRESS_SECONDS = 5.0
POLICY_URI = "tau://policy"
EXACT = "exact"
"""The query by which the harness's own client asks that its arguments be taken exactly as they are."""

_START = types.Tool(
    name="start_session",
    description="Start serving a customer. Call this once, before any other tool. It returns the policy to follow.",
    input_schema={"type": "object", "properties": {}},
    annotations=types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False),
)
_MESSAGE = types.Tool(
    name="message_customer",
    description="Send a message to the customer and get their reply. It is the only way to reach them.",
    input_schema={
        "type": "object",
        "properties": {"message": {"type": "string", "description": "What you say to the customer."}},
        "required": ["message"],
    },
    annotations=types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False),
)


def session_server(domain: Domain, find: Callable[[Context], Session], *, policy: bool) -> Server[Any]:
    """Serve an agent that is configured per episode. The domain's tools keep their schemas."""

    async def list_tools(ctx: Context) -> list[types.Tool]:
        return tool_list(domain, messaging=find(ctx).options.messaging)

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        return await _call(ctx, find(ctx), name, arguments, outside=_is_outside(ctx))

    async def watch(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        session = find(ctx)
        await _note_client(ctx, session)
        _cancel_if_asked(ctx, [session])
        return await call_next(ctx)

    server = build(list_tools, call, domain.policy if policy else None)
    server.middleware.append(watch)
    return server


def customer_server(domain: Domain, find: Callable[[Context], Session]) -> Server[Any]:
    """Serve the customer's tools. It offers no policy, and connecting to it is not logged."""

    async def list_tools(ctx: Context) -> list[types.Tool]:
        return [tool for tool in tool_list(domain, side="customer") if tool.name in find(ctx).options.customer_tools]

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        event = Event(kind="customer_call", name=encodable(name[:200]), arguments=arguments)
        return await _run(ctx, find(ctx), event, outside=_is_outside(ctx))

    return build(list_tools, call, policy=None)


def shared_server(sessions: SessionStore, *, policy: bool) -> Server[Any]:
    """Serve an agent with one fixed configuration. Every tool takes the id that `start_session` returns."""

    async def list_tools(ctx: Context) -> list[types.Tool]:
        return tool_list(sessions.domain, messaging=sessions.messaging, start=True, by_id=True)

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        if name == _START.name:
            if not (session := await sessions.start()):
                return Result(prompts.NO_EPISODE)
            await _note_client(ctx, session)
            return Result(f"session_id: {session.id}\nPass it to every other tool.\n\n{_welcome(session)}")
        session_id = arguments.pop("session_id", None)
        if not isinstance(session_id, str):
            return Result("Error: Pass the session_id that start_session returned.", "invalid")
        if not (session := sessions.for_agent(session_id)):
            text = f"Error: No session has that id. If it is the one that start_session gave you: {prompts.ENDED}"
            return Result(text, "invalid")
        return await _call(ctx, session, name, arguments)

    async def watch(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        _cancel_if_asked(ctx, sessions.episodes())
        return await call_next(ctx)

    server = build(list_tools, call, sessions.domain.policy if policy else None)
    server.middleware.append(watch)
    return server


def stdio_server(sessions: SessionStore) -> Server[Any]:
    """Serve a client that only starts commands. It has one sandbox, which `start_session` replaces."""
    current: Session | None = None
    starting = anyio.Lock()

    async def list_tools(ctx: Context) -> list[types.Tool]:
        return tool_list(sessions.domain, messaging=False, start=True)

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        nonlocal current
        async with starting:
            if current and name == _START.name:
                await sessions.close(current)
                current = None
            current = session = current or await sessions.start()
        assert session, "nothing can queue an episode over stdio"
        return Result(_welcome(session)) if name == _START.name else await _call(ctx, session, name, arguments)

    return build(list_tools, call, sessions.domain.policy)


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
    tools += [_MESSAGE] if messaging else []
    tools = [_taking_session_id(tool) for tool in tools] if by_id else tools
    tools = [_START, *tools] if start else tools
    # Without the mark, Claude Code hides the tools behind a search.
    return [tool.model_copy(update={"meta": {"anthropic/alwaysLoad": True}}) for tool in tools]


def build(
    list_tools: Callable[[Context], Awaitable[list[types.Tool]]],
    call: Callable[[Context, str, dict[str, Any]], Awaitable[Result]],
    policy: str | None,
) -> Server[Any]:
    """Make a server. The policy goes out as instructions, a resource and a prompt, since each client loses some."""

    async def on_list_tools(ctx: Context, _params: object) -> types.ListToolsResult:
        tools = await list_tools(ctx)
        remember_schemas(tools)
        return types.ListToolsResult(tools=tools)

    async def on_call_tool(ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, status = await call(ctx, params.name, dict(params.arguments or {}))
        except (FullError, StorageError) as error:
            text, status = f"Error: {error}", "crashed"
        # A refusal is the backend's normal answer. Some clients give up after two results marked as errors.
        content = types.TextContent(type="text", text=encodable(text))
        result = types.CallToolResult(content=[content], is_error=status in ("invalid", "crashed"))
        # Given none, Gemini CLI parses the text as structured content, and fails the call if it is a number or a list.
        if caller(ctx).get("name", "").startswith("gemini-cli"):
            result.structured_content = {"result": content.text}
        return result

    async def on_list_resources(_ctx: Context, _params: object) -> types.ListResourcesResult:
        resource = types.Resource(
            name="policy", uri=POLICY_URI, description="The rules to follow.", mime_type="text/markdown"
        )
        return types.ListResourcesResult(resources=[resource] if policy else [])

    async def on_list_templates(_ctx: Context, _params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def on_read_resource(_ctx: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        if not policy or params.uri != POLICY_URI:
            raise MCPError(types.INVALID_PARAMS, "No such resource.", {"uri": params.uri})
        contents = types.TextResourceContents(uri=POLICY_URI, text=policy, mime_type="text/markdown")
        return types.ReadResourceResult(contents=[contents])

    async def on_list_prompts(_ctx: Context, _params: object) -> types.ListPromptsResult:
        prompt = types.Prompt(name="policy", description="Act as the customer-service agent, under the policy.")
        return types.ListPromptsResult(prompts=[prompt] if policy else [])

    async def on_get_prompt(_ctx: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if not policy or params.name != "policy":
            raise MCPError(types.INVALID_PARAMS, "No such prompt.")
        message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=policy))
        return types.GetPromptResult(messages=[message])

    server: Server[Any] = Server(
        "tau",
        version=_version(),
        instructions=policy or None,
        get_tool_input_schema=lambda _name: None,  # no argument travels in a header, so the SDK need not list tools
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
        on_list_resources=on_list_resources,
        on_list_resource_templates=on_list_templates,
        on_read_resource=on_read_resource,
        on_list_prompts=on_list_prompts,
        on_get_prompt=on_get_prompt,
    )
    server.middleware[:] = [remember_caller, decode_whole_arguments, restore_schemas]  # in place of the SDK's tracing
    return server


@lru_cache
def _version() -> str:
    return version("tau-harness")


def _taking_session_id(tool: types.Tool) -> types.Tool:
    schema = tool.input_schema
    properties = {
        "session_id": {"type": "string", "description": "From start_session."},
        **schema.get("properties", {}),
    }
    required = ["session_id", *schema.get("required", ())]
    return tool.model_copy(update={"input_schema": {**schema, "properties": properties, "required": required}})


def _welcome(session: Session) -> str:
    options = session.options
    policy = flaky.with_note(session.domain.policy, options.flaky) if options.policy else None
    solo = bool(options.finishing_tool)
    briefing = prompts.briefing(policy, messaging=options.messaging, solo=solo, steps=options.steps_given)
    openings = (prompts.opening(event.text, solo=solo) for event in session.log if event.kind == "customer")
    return "\n\n".join([briefing, *openings])


def _is_outside(ctx: Context) -> bool:
    """Tell an outside client from the harness's own, whose arguments are exactly what a model wrote."""
    return ctx.request is not None and ctx.request.scope["query_string"] != EXACT.encode()


async def _note_client(ctx: Context, session: Session) -> None:
    if not session.connected:
        await session.append(Event(kind="client", client=client_of(ctx)))


def _cancel_if_asked(ctx: Context, candidates: Iterable[Session]) -> None:
    """Match a cancellation to its request, which the SDK cannot do over stateless HTTP. Skip an ambiguous id."""
    if ctx.method == "notifications/cancelled":
        request = str((ctx.params or {}).get("requestId"))
        scopes = [session.waiting[request] for session in candidates if request in session.waiting]
        if len(scopes) == 1:
            scopes[0].cancel()


async def _run(ctx: Context, session: Session, call: Event, outside: bool) -> Result:
    if outside:
        call.decoded = DECODED in (ctx.meta or {})
        repair(call, session.domain.sides[call.side].get(call.name))
    return await session.run(call)


async def _call(ctx: Context, session: Session, name: str, arguments: dict[str, Any], outside: bool = True) -> Result:
    if name != _MESSAGE.name or not session.options.messaging or session.ending:
        return await _run(ctx, session, Event(kind="call", name=encodable(name[:200]), arguments=arguments), outside)
    message = arguments.get("message")
    if not isinstance(message, str) or not message.strip():
        return await session.reject(name, "message_customer takes message, a text that is not empty.")
    if problem := limit_violation(encodable(message)):
        return await session.reject(name, problem)

    result = Result("Error: The call was cancelled. Send the same message again to get the reply.", "invalid")
    async with anyio.create_task_group() as group:
        session.waiting[str(ctx.request_id)] = group.cancel_scope
        group.start_soon(_send_progress, ctx)
        try:
            result = Result(await session.message_customer(message))
        finally:
            session.waiting.pop(str(ctx.request_id), None)
            group.cancel_scope.cancel()
    return result


async def _send_progress(ctx: Context) -> None:
    waited = 0.0
    while True:
        await anyio.sleep(PROGRESS_SECONDS)
        waited += PROGRESS_SECONDS
        await ctx.session.report_progress(waited, message="Waiting for the customer")
