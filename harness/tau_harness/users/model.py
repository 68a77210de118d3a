"""A model as the customer, by each of the paper's strategies."""

import re
from collections.abc import Sequence

from tau_domains.errors import unknown
from tau_harness.errors import Unscored
from tau_harness.models.client import Message, Model, ModelFault
from tau_harness.models.text import spoken
from tau_harness.results.types import Usage
from tau_harness.users import STOP

CHECKS = 3
PROMPT = f"""You play a customer who is chatting with a customer-service agent. Your scenario:

{{scenario}}

How to play:
- Write only your next message, on one line.
- Tell the agent only what the present step needs. Keep the rest until it is asked for or matters.
- Make nothing up. If the agent asks for something that the scenario does not give, say that you do not have it.
- Use your own words, not the scenario's, and sound like a real person with the personality described.
- When all that you came for has been dealt with, send {STOP} with nothing else."""
PERSONAS = {
    "terse": "You use as few words as you can, often not a full sentence.",
    "impatient": "You are in a hurry and let it show. Delays and repeated questions annoy you.",
    "rambling": "You are chatty, and wrap what matters in small talk and asides.",
    "slang": "You write casually, in lower case, with slang and abbreviations.",
    "non-native": "English is your second language. Your words are simple and your grammar slips.",
    "formal": "You are very courteous, and write in complete, formal sentences.",
    "anxious": "You worry that something will go wrong, and look for reassurance.",
}
_STYLE = (
    "\n\nYour manner: {manner} This changes only how you speak. What you want, what you agree to and when you leave "
    "stay as the scenario has them, and you give names, ids, dates and amounts exactly."
)
_REACT = (
    "\n\nAnswer in two lines. The agent sees only the second.\n"
    "Thought: <what the scenario calls for now>\nResponse: <your message>"
)
_REMINDER = f"(Your reply held no message. Write the customer's next message in the form asked for, or {STOP}.)"
_REVIEW = """A model plays a customer from this scenario:

{scenario}

The conversation so far:

{transcript}

It proposes to say next ({stop} means that it leaves):

{reply}

"""
_VERIFY = "Does that message keep to the scenario, invent nothing, and not leave early? Answer true or false."
_REFLECT = "That message was judged not to keep to the scenario. Say briefly what is wrong, and what to do instead."


def personas(choice: str | None) -> list[str]:
    names = [name.strip().lower() for name in (choice or "").split(",") if name.strip()]
    if names == ["mixed"]:
        return list(PERSONAS)
    for name in names:
        if name not in PERSONAS:
            raise unknown("persona", name, [*PERSONAS, "mixed"])
    return names


def prompt_template(guidelines: str | None, strategy: str) -> str:
    """`guidelines` is the prompt that a suite ships, if it does."""
    template = f"{guidelines}\n\n<scenario>\n{{scenario}}\n</scenario>" if guidelines else PROMPT
    return template + _REACT * (strategy == "react")


class ModelUser:
    def __init__(
        self, model: Model, strategy: str, template: str, scenario: str, persona: str | None, usage: dict[str, Usage]
    ) -> None:
        self._model, self._strategy, self._scenario, self._usage = model, strategy, scenario, usage
        style = _STYLE.format(manner=PERSONAS[persona]) if persona else ""
        self._history: list[Message] = [{"role": "system", "content": template.replace("{scenario}", scenario) + style}]
        self._transcript: list[str] = []

    async def reply(self, message: str) -> str:
        self._history.append({"role": "user", "content": message})
        self._transcript.append(f"Agent: {message}")
        draft, words = await self._draft()
        for _ in range(CHECKS if self._strategy in ("verify", "reflection") else 0):
            if re.match(r"\W*(true|yes)\b", await self._review(words, _VERIFY), re.IGNORECASE):
                break
            advice = await self._review(words, _REFLECT) if self._strategy == "reflection" else ""
            draft, words = await self._draft(advice and f"(Private advice. You nearly said: {words}\n{advice})")
        self._history.append(draft)
        self._transcript.append(f"Customer: {words}")
        return words

    async def _draft(self, advice: str = "") -> tuple[Message, str]:
        """The model's message, and the part of it that the agent may see."""
        for note in (advice, f"{advice}\n{_REMINDER}".strip()):
            *earlier, last = self._history
            message = await self._ask([*earlier, {**last, "content": f"{last['content']}\n\n{note}"} if note else last])
            if words := self._words(spoken(message.get("content") or "")):
                return message, words
        raise Unscored("The simulated user's reply was empty twice in a row.")

    def _words(self, text: str) -> str:
        if self._strategy != "react":
            return text
        # The word may also be part of a thought or of the message. As a label it starts a line, or has a capital.
        *thought, response = re.split(r"(?im)^[\s*_#]*(?:user )?response[*_]*(?::[*_]*| *$)", text, maxsplit=1)
        if not thought:
            *thought, response = re.split(r"[*_]*\bResponse[*_]*:[*_]*", text, maxsplit=1)
        # Whatever follows or stands in for the response as a thought stays private.
        before, *after = re.split(r"(?im)[*_]*\bthought[*_]*:|^[ *_#]*thought[*_ ]*$", response)
        return before.strip() if thought or not after else ""

    async def _review(self, words: str, question: str) -> str:
        case = _REVIEW.format(scenario=self._scenario, transcript="\n".join(self._transcript), reply=words, stop=STOP)
        return spoken((await self._ask([{"role": "user", "content": case + question}])).get("content") or "")

    async def _ask(self, messages: Sequence[Message]) -> Message:
        try:
            return await self._model.complete(messages, self._usage)
        except ModelFault as fault:
            raise Unscored(f"The simulated user broke down. {fault}") from None
