"""Who plays the customer. Given the agent's words, a user returns its own."""

from typing import Protocol

STOP = "###STOP###"


class User(Protocol):
    async def reply(self, message: str) -> str: ...
