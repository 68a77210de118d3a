"""Find out from the token counts that a server cut a prompt and said nothing, as Ollama does."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import to_json

from tau_harness.models.transport import Json, Message

SMALLEST_WINDOW = 1024  # a smaller count is a placeholder, or leaves out what was cached
MOST_CHARACTERS_PER_TOKEN = 8  # English has about 4, and JSON fewer
LEAST_GROWTH = 400  # characters
REMEMBERED = 20_000  # requests


class _Count(NamedTuple):
    characters: int
    tokens: int
    after_tool: bool


class TruncationWatch:
    """Compares each prompt's count of tokens with its length, and with an earlier count of the same conversation."""

    def __init__(self) -> None:
        self._earlier: OrderedDict[int, _Count] = OrderedDict()  # by a hash of the messages
        self._tools: tuple[list[Json] | None, int] = None, 0

    def was_cut(self, messages: Sequence[Message], tools: list[Json] | None, tokens: int, server: str = "") -> bool:
        """`server` names who served the request behind a gateway, since two of them may count differently."""
        if tokens < SMALLEST_WINDOW:
            return False
        if tools != self._tools[0]:
            self._tools = tools, len(to_json(tools or []))
        characters, key, earlier = self._tools[1], hash((server, self._tools[1])), None
        for message in messages:
            text = content if isinstance(content := message.get("content"), str) else ""
            if message["role"] != "assistant":  # a template may leave out the reasoning in the model's own messages
                characters += len(text)
            key = hash((key, text))
            earlier = self._earlier.get(key, earlier)
        now = _Count(characters, tokens, messages[-1]["role"] == "tool")
        cut = characters > tokens * MOST_CHARACTERS_PER_TOKEN
        # When the customer speaks, templates drop the reasoning between the last calls, so the count may fall.
        if earlier and not (earlier.after_tool and not now.after_tool):
            growth = characters - earlier.characters
            cut = cut or (growth > 0 and tokens == earlier.tokens)
            if growth >= LEAST_GROWTH:
                cut = cut or tokens - earlier.tokens < growth / (3 * MOST_CHARACTERS_PER_TOKEN)
            elif now.after_tool <= earlier.after_tool:
                now = earlier  # let small steps add up
        self._earlier[key] = now
        if len(self._earlier) > REMEMBERED:
            self._earlier.popitem(last=False)
        return cut
