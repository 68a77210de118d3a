"""Serve sessions over MCP. A session is found by its address or its id, never by the transport's own session."""

from collections.abc import Awaitable, Callable, Iterable
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server

from tau_domains.domain import Domain, Result
from tau_server import flaky, prompts, slow_calls
from tau_server.client_info import Context, caller, client_of, remember_caller
from tau_server.dispatch import NoCustomer
from tau_server.key_order import remember_schemas, restore_schemas
from tau_server.lenient import DECODED, decode_whole_arguments, repair
from tau_server.limits import encodable, limit_violation
from tau_server.log import Event
from tau_server.session import Session
from tau_server.session_store import FullError, SessionStore
from tau_server.sqlite import StorageError
from tau_server.task_policy import own_policy
from tau_server.tool_lists import MESSAGE, START, id_argument
from tau_server.tool_lists import tool_list as tool_list

PROGRESS_SECONDS = 5.0
POLICY_URI = "tau://policy"
EXACT = "exact"
"""The query by which the harness's own client asks that its arguments be taken exactly as they are."""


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

    general = domain.policy_for(None) if policy else None
    server = build(list_tools, call, general)
    if general and domain.fill_policy:
        server.middleware.append(own_policy(general, find))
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
    argument = id_argument(sessions.domain)

    async def list_tools(ctx: Context) -> list[types.Tool]:
        return tool_list(sessions.domain, messaging=sessions.messaging, start=True, by_id=True)

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        if name == START.name:
            return await start(ctx, arguments.get("previous"))
        ids = arguments.pop(argument, None), arguments.pop("session_id", None)
        if not (session_id := next((given for given in ids if isinstance(given, str) and given), None)):
            return Result(f"Error: Pass the session_id that start_session returned, as {argument}.", "invalid")
        if not (session := sessions.for_agent(session_id)):
            text = f"Error: No session has that id. If it is the one that start_session gave you: {prompts.ENDED}"
            return Result(text, "invalid")
        result = await _call(ctx, session, name, arguments, hurry=True)
        if session.ending and sessions.dispatcher and (advice := sessions.dispatcher.after(session_id)):
            only_ended = result.text.endswith(prompts.ENDED)
            return Result(advice) if only_ended else Result(f"{result.text}\n\n{advice}", result.status)
        return result

    async def start(ctx: Context, previous: object) -> Result:
        try:
            with anyio.move_on_after(slow_calls.MAX_SECONDS) as waiting:
                session = await sessions.start(previous if isinstance(previous, str) else None)
        except NoCustomer as reason:
            return Result(str(reason))
        if waiting.cancelled_caught:
            return Result(prompts.STILL_OPENING)
        if not session:
            return Result(prompts.NO_EPISODE)
        again = f" {prompts.UNFINISHED}" if session.connected else ""
        await _note_client(ctx, session)
        heading = f"{prompts.ID_LABEL}{session.id}\nPass it to every other tool, as {argument}.{again}"
        return Result(f"{heading}\n\n{_welcome(session)}")

    async def watch(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        _cancel_if_asked(ctx, sessions.episodes())
        return await call_next(ctx)

    server = build(list_tools, call, sessions.domain.policy_for(None) if policy else None)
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
            if current and name == START.name:
                await sessions.close(current)
                current = None
            current = session = current or await sessions.start()
        assert session, "nothing can queue an episode over stdio"
        if name == START.name:
            return Result(_welcome(session))
        return await _call(ctx, session, name, arguments, hurry=True)

    return build(list_tools, call, sessions.domain.policy_for(None))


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


def _welcome(session: Session) -> str:
    options = session.options
    policy = flaky.with_note(session.domain.policy_for(options.setup), options.flaky) if options.policy else None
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


async def _call(
    ctx: Context, session: Session, name: str, arguments: dict[str, Any], outside: bool = True, hurry: bool = False
) -> Result:
    """Answer a call. `hurry` is for a client whose timeout cannot be raised: it is told to call again."""
    message = arguments.get("message")
    if name != MESSAGE.name or not session.options.messaging or session.ending:
        call = Event(kind="call", name=encodable(name[:200]), arguments=arguments)
        work = partial(_run, ctx, session, call, outside)
    elif not isinstance(message, str) or not message.strip():
        work = partial(session.reject, name, "message_customer takes message, a text that is not empty.")
    elif problem := limit_violation(encodable(message)):
        work = partial(session.reject, name, problem)
    else:
        return await _message(ctx, session, message, slow_calls.MAX_SECONDS if hurry else None)
    return await (slow_calls.answer_in_time(session, name, arguments, work) if hurry else work())


async def _message(ctx: Context, session: Session, message: str, seconds: float | None) -> Result:
    result = Result("Error: The call was cancelled. Send the same message again to get the reply.", "invalid")
    async with anyio.create_task_group() as group:
        session.waiting[str(ctx.request_id)] = group.cancel_scope
        group.start_soon(_send_progress, ctx)
        try:
            with anyio.move_on_after(seconds) as waiting:
                result = Result(await session.message_customer(message))
            if waiting.cancelled_caught:
                result = Result(prompts.STILL_TYPING)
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
