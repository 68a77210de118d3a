"""A suite: how its episodes open and stop, their limits, how they are graded, and the prompts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from tau_domains.shared_tools import DONE
from tau_domains.suites.wording import wording_of
from tau_domains.task import Action, Task
from tau_harness.models.text import spoken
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
    verbatim: bool = False
    """The words are upstream's, so histories are built as upstream builds them, white space included."""
    mode: str = "default"
    """The domain's mode, which `in_mode` sets."""

    @property
    def solo(self) -> bool:
        """Whether there is no customer."""
        return self.mode == "solo"

    def with_texts(self, texts: Mapping[str, str]) -> "Suite":
        """Return the suite with the prompts that came with its data. A text replaces the prompt of the same name."""
        given: dict[str, Any] = {part.name: texts[part.name] for part in fields(Prompts) if part.name in texts}
        plain = texts.get("user_guidelines")
        for name, guidelines in (("user", plain), ("user_with_tools", texts.get("user_guidelines_tools", plain))):
            if guidelines:
                given[name] = f"{guidelines}\n\n<scenario>\n{{scenario}}\n</scenario>"
        if "act_instruction" in texts:
            in_text = {name: "\n#Available tools\n{tools}" + texts[f"{name}_instruction"] for name in ("act", "react")}
            given |= {"in_text": in_text, "upstream_in_text": True, "result_in_text": "API output: {result}"}
        return replace(self, prompts=replace(self.prompts, **given), verbatim=wording_of(texts) == "upstream")

    def in_mode(self, mode: str) -> "Suite":
        """Return the suite with the agent's prompt and the rules of a mode."""
        if mode == "default":
            return self
        prompt = self.prompts.agent_solo if mode == "solo" else self.prompts.agent_plan
        prompts = replace(self.prompts, agent=prompt, agent_without_policy=fill(prompt, policy=""))
        suite = replace(self, mode=mode, prompts=prompts)
        if not suite.solo:
            return suite
        options = self.options.model_copy(update={"finishing_tool": DONE})
        return replace(suite, options=options, greeting_seen=False, opening_can_stop=False)

    def with_customer_tools(self) -> "Suite":
        """Return the suite as a customer who has tools is prompted."""
        return replace(self, prompts=replace(self.prompts, user=self.prompts.user_with_tools))

    def told(self, task: Task) -> dict[str, str]:
        """Return what the mode lets the agent know of a task, by its name in the prompt."""
        if self.mode == "plan":
            return {"steps": "\n".join(f"[Step {n}] {self._step(action)}" for n, action in enumerate(task.actions, 1))}
        return {"ticket": task.ticket or ""} if self.solo else {}

    def _step(self, action: Action) -> str:
        phrase = self.prompts.plan_step_agent if action.side == "agent" else self.prompts.plan_step_customer
        arguments = ", ".join(f"{name}={value}" for name, value in action.arguments.items())
        return fill(phrase, call=f"{action.name}({arguments})")

    def passed_on(self, text: str) -> str:
        """Return what the other side reads of a model's text. Private reasoning is never passed on."""
        words = spoken(text)
        return text if self.verbatim and words and words == text.strip() else words

    def system_prompt(self, policy: str | None, told: Mapping[str, str] | None = None) -> str:
        template = self.prompts.agent if policy else self.prompts.agent_without_policy
        return fill(template, policy=policy or "", **(told or {}))

    def customers_message(self, words: str) -> list[dict[str, Any]]:
        """Return what the customer's words add to the agent's history. Upstream has a ticket only in the prompt."""
        return [] if self.solo and self.verbatim else [{"role": "user", "content": words}]

    def opening_messages(self, prompt: str) -> list[dict[str, Any]]:
        """Return the agent's history before the customer's first words."""
        greeting = [{"role": "assistant", "content": self.prompts.greeting}] if self.greeting_seen else []
        return [{"role": "system", "content": prompt}, *greeting]
