"""A suite: how its episodes open and stop, their limits, how they are graded, and the prompts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tau_harness.suites.prompts import STOP, Prompts, fill
from tau_server.session import SessionOptions


@dataclass(frozen=True)
class Suite:
    """The defaults are those of `builtin`."""

    options: SessionOptions
    prompts: Prompts = field(default_factory=Prompts)
    greeting_seen: bool = False
    """The greeting that prompts the user is also the first message of the agent's history."""
    stop_markers: tuple[str, ...] = (STOP,)
    opening_can_stop: bool = True
    last_words_heard: bool = True
    """Words beside a stop marker reach the agent, which may finish its turn: "Yes, go ahead. ###STOP###"."""
    first_call_only: bool = False
    """Of several calls in one turn of a model, the rest are dropped."""
    asides_count: bool = False
    """Text beside tool calls counts as said, though the customer never gets it."""
    upstream: bool = False
    """It is Sierra's. The verdict is upstream's, and the stricter one goes beside it."""
    user_temperature: float = 1

    def with_texts(self, texts: Mapping[str, str]) -> "Suite":
        """Return the suite with the prompts that came with its data."""
        if guidelines := texts.get("user_guidelines"):
            return replace(
                self, prompts=replace(self.prompts, user=f"{guidelines}\n\n<scenario>\n{{scenario}}\n</scenario>")
            )
        return self

    def system_prompt(self, policy: str | None) -> str:
        return fill(self.prompts.agent, policy=policy) if policy else self.prompts.agent_without_policy

    def opening_messages(self, prompt: str) -> list[dict[str, Any]]:
        """Return the agent's history before the customer's first words."""
        greeting = [{"role": "assistant", "content": self.prompts.greeting}] if self.greeting_seen else []
        return [{"role": "system", "content": prompt}, *greeting]
