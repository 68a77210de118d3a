"""A chat of a client such as Claude Desktop, at the fixed address."""

import re

import anyio

from support.clients import solving
from tau_server import prompts
from tau_server.bridge import text_of


class Chat:
    def __init__(self, client, through=None):
        """`through` names the general tool, for a chat whose list of tools is out of date."""
        self.client, self.through, self.id = client, through, None

    async def ask(self, previous):
        return text_of(await self.client.call_tool("start_session", {"previous": previous} if previous else {}))

    async def start(self, previous=None):
        with anyio.fail_after(60):
            while not (welcome := await self.ask(previous)).startswith("session_id: "):
                assert welcome in (prompts.NO_EPISODE, prompts.STILL_OPENING) or "No harness" in welcome, welcome
                await anyio.sleep(0.05)
        self.welcome = welcome
        self.id, self.argument = re.match(r"session_id: (\w+)\n.*?, as (\w+)", welcome).groups()
        return self

    async def call(self, name, arguments):
        arguments = {self.argument: self.id, **arguments}
        if self.through:
            name, arguments = self.through, {"name": name, "arguments": arguments}
        return text_of(await self.client.call_tool(name, arguments))

    async def solve(self, task):
        calls, words = solving(task)
        for _, name, arguments in calls:
            await self.call(name, arguments)
        while "conversation is over" not in (reply := await self.call("message_customer", {"message": words})):
            assert not reply.startswith("Error"), reply
        return reply
