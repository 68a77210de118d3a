"""How a harness in the same process chooses which customer each chat gets from `start_session`."""

from typing import Protocol


class NoCustomer(Exception):
    """The chat gets no customer now. The message tells the agent what to do."""


class Dispatcher(Protocol):
    async def next_session(self, previous: str | None) -> str:
        """Return the id of the session to serve, or raise `NoCustomer`. `previous` is as the agent gave it.

        It may be cancelled and called again, which must hand out no second session.
        """

    def after(self, session_id: str) -> str | None:
        """Return what to tell the agent once this session has ended, if not simply to stop."""
