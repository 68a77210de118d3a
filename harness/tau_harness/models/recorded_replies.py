"""A model within one episode, which records its replies so that the episode can be continued.

Continuing plays the episode again with the recorded replies, which costs nothing, and goes on from where they end.
So no decision is made twice.
"""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from typing import Any

from tau_harness.models.client import Message, Model
from tau_harness.results.types import Episode


class Replies:
    """The recorded replies of one role."""

    def __init__(self, episode: Episode, role: str) -> None:
        self._kept = None if episode.replies is None else episode.replies.setdefault(role, [])
        self._position = self._settled = 0

    async def next(self, ask: Callable[[], Awaitable[Any]]) -> Any:
        """Return the next recorded reply, or else ask for a new one."""
        if self._kept is None:
            return await ask()
        self._position += 1
        if self._position <= len(self._kept):
            return deepcopy(self._kept[self._position - 1])
        self._kept.append(reply := await ask())
        return reply

    def settle(self) -> None:
        """Mark the replies so far as having led to a turn."""
        self._settled = self._position

    def forget_unsettled(self) -> None:
        """Drop the replies that led to no turn. Playing them again would only fail again."""
        if self._kept is not None:
            del self._kept[self._settled :]


class EpisodeModel:
    def __init__(self, model: Model, episode: Episode, replies: Replies | None = None) -> None:
        self._model, self._episode = model, episode
        self._replies = replies or Replies(episode, model.role.name)

    async def complete(self, messages: Sequence[Message], tools: list[Message] | None = None) -> Message:
        """Return the model's next message. Its cost and any doubt about it go into the episode."""
        episode = self._episode
        message: Message = await self._replies.next(
            lambda: self._model.complete(messages, episode.usage, tools, episode.doubts)
        )
        return message
