"""Give each session its own policy, where that depends on the task. An MCP server has only one text of instructions."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from tau_server.client_info import Context
from tau_server.session import Session

_WITH_POLICY = ("initialize", "server/discover", "resources/read", "prompts/get")


def own_policy(general: str, find: Callable[[Context], Session]) -> Callable[..., Coroutine[Any, Any, Any]]:
    """Return middleware that puts the session's policy wherever a result holds the general one."""

    async def middleware(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        result = await call_next(ctx)
        if ctx.method not in _WITH_POLICY:
            return result
        session = find(ctx)
        return _replaced(result, general, session.domain.policy_for(session.options.setup))

    return middleware


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return new if value == old else value
