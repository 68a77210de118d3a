"""The control routes, with which a harness opens sessions and reads their logs."""

from typing import Any, TypeVar

import anyio
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from tau_domains.errors import InputError
from tau_server.limits import MAX_BODY
from tau_server.live import Claim
from tau_server.log import CALLS, Event, to_json
from tau_server.session import Session, SessionOptions
from tau_server.session_store import FullError, SessionStore
from tau_server.sqlite import StorageError

M = TypeVar("M", bound=BaseModel)
MAX_WAIT = 20.0
_STATUSES: dict[type[Exception], int] = {InputError: 400, FullError: 503, StorageError: 507}


def control_app(sessions: SessionStore, about: dict[str, Any], public_url: str | None = None) -> Starlette:
    def find(request: Request) -> Session:
        if not (session := sessions.get(request.path_params["id"])):
            raise HTTPException(404, "No session has this id. It has ended, or it never existed.")
        return session

    async def describe(request: Request) -> JSONResponse:
        return JSONResponse(about)

    async def open_session(request: Request) -> JSONResponse:
        session = await sessions.open(await _body(request, SessionOptions))
        base = f"{public_url}/" if public_url else request.base_url
        answer = {"id": session.id, "mcp_url": f"{base}s/{session.id}/mcp"}
        if secret := session.customer_id:
            answer |= {"customer_id": secret, "customer_mcp_url": f"{request.base_url}c/{secret}/mcp"}
        return JSONResponse(answer)

    async def read_or_end(request: Request) -> JSONResponse:
        session = find(request)
        if request.method == "DELETE":
            await sessions.close(session)
        return JSONResponse({"id": session.id, "log": to_json(session.log), "changes": session.db.changes()})

    async def events(request: Request) -> JSONResponse:
        session, after = find(request), request.query_params.get("after", "0")
        if not (after.isdecimal() and len(after) < 10):
            raise InputError("after must be the number of events that you already have.")
        if request.method == "POST":
            event = await _body(request, Event)
            if (event.kind in CALLS and event.status != "invalid") or (event.kind == "end") != bool(event.ending):
                raise InputError("Calls go through MCP, and an ending goes in an event of the kind 'end'.")
            await session.append(event)
        elif "wait" in request.query_params:
            with anyio.move_on_after(MAX_WAIT):
                async with anyio.create_task_group() as group:
                    group.start_soon(close_if_abandoned, request, session)
                    await session.wait_past(int(after))
                    group.cancel_scope.cancel()
        return JSONResponse({"events": to_json(session.log[int(after) :]), "tool_seconds": session.backend.seconds})

    async def close_if_abandoned(request: Request, session: Session) -> None:
        """Close a queued episode whose harness has gone, since nobody will play its customer."""
        while (await request.receive())["type"] != "http.disconnect":
            pass
        if sessions.is_queued(session):
            await sessions.close(session)

    async def queue(request: Request) -> JSONResponse:
        sessions.queue(find(request))
        return JSONResponse({})

    async def go_live(request: Request) -> JSONResponse:
        claim = await _body(request, Claim)
        return JSONResponse({"live": await sessions.go_live(find(request), claim)})

    routes = [
        Route("/about", describe),
        Route("/sessions", open_session, methods=["POST"]),
        Route("/sessions/{id}", read_or_end, methods=["GET", "DELETE"]),
        Route("/sessions/{id}/events", events, methods=["GET", "POST"]),
        Route("/sessions/{id}/queue", queue, methods=["POST"]),
        Route("/sessions/{id}/live", go_live, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys([HTTPException, *_STATUSES], _explain))


async def _explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": str(error)}, _STATUSES[type(error)])


async def _body(request: Request, model: type[M]) -> M:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY:
            raise HTTPException(413, f"The body is larger than {MAX_BODY} bytes.")
    try:
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}.") from None
