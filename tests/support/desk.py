"""A small domain with slow, async and customer's tools, and sessions of it in this process or over HTTP."""

import asyncio
import threading
from contextlib import asynccontextmanager

from mcp import types
from typing_extensions import TypedDict

from support.commands import TOKEN
from tau_domains import Database, Domain, tool
from tau_server.control_client import LocalControl, RemoteControl, http_client
from tau_server.http import Access, serve
from tau_server.session_store import SessionStore

TESTER = types.Implementation(name="test", version="1")


class Line(TypedDict):
    item: str
    count: int


class Desk:
    """`held` stays in its call until `release` is set."""

    def __init__(self):
        self.entered, self.release, self.left = threading.Event(), threading.Event(), threading.Event()

        @tool(writes=True)
        def held(db: Database) -> str:
            db["notes"]["held"] = {}
            self.entered.set()
            self.release.wait(30)
            db.commit()
            self.left.set()
            return "done"

        @tool(writes=True)
        async def note(db: Database, text: str) -> str:
            await asyncio.sleep(0)
            db["notes"][text] = {}
            return "noted"

        @tool
        def order(db: Database, lines: list[Line], rush: bool = False, code: str = "", most: int | None = 1) -> list:
            return [lines, rush, code, most]

        @tool
        def status(db: Database) -> str:
            return "the agent's"

        def customers_status(db: Database) -> str:
            return "the customer's"

        @tool(writes=True, side="customer")
        def reboot(db: Database) -> str:
            db["phone"]["1"]["boots"] += 1
            return "rebooted"

        customers_status.__name__ = "status"
        self.domain = Domain(
            name="desk",
            tools=[held, note, order, status, tool(side="customer")(customers_status), reboot],
            tables={"notes": {}, "phone": {"1": {"boots": 0}}},
            policy="Be kind.",
        )

    async def until_entered(self):
        assert await asyncio.to_thread(self.entered.wait, 30)


@asynccontextmanager
async def control(domain, remote=False, **options):
    store = SessionStore(domain, **options)
    if not remote:
        yield LocalControl(store)
        return
    async with serve(store, Access(token=TOKEN)) as url, http_client() as http:
        yield RemoteControl(http, url, TOKEN)
