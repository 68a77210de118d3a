"""A model as the customer, by each of the paper's strategies."""

import re
from collections.abc import Sequence

from tau_domains.errors import unknown
from tau_domains.generation.chance import Chance
from tau_harness.config.settings import Settings
from tau_harness.errors import Unscored
from tau_harness.models.client import Message, ModelFault
from tau_harness.models.recorded_replies import EpisodeModel
from tau_harness.models.text import spoken
from tau_harness.models.tool_calls import Tools, tool_specs
from tau_harness.suites.base import Suite
from tau_harness.suites.prompts import PERSONAS, STOP, fill
from tau_harness.users import UserContext

CHECKS = 3
MAX_TURNS_OF_CALLS = 100  # in a row. tau3's step limit comes first
# tau1 labels its transcript by the roles in the user's own history, in which the agent is the `user`.
_TAU1_SPEAKERS = {"system": "System", "user": "Customer", "assistant": "Agent"}
# Its verify strategy shows the whole of litellm's message object. This is how one from OpenAI prints.
_PRINTED = (
    "Message(content={!r}, role='assistant', tool_calls=None, function_call=None, "
    "provider_specific_fields={{'refusal': None}})"
)
_THOUGHT_HEARD = (
    "The agent read the simulated user's private thought, as it does in tau1's own react strategy. "
    "--wording ours keeps the thought private."
)


def personas(choice: str | None) -> list[str]:
    names = [name.strip().lower() for name in (choice or "").split(",") if name.strip()]
    if names == ["mixed"]:
        return list(PERSONAS)
    for name in names:
        if name not in PERSONAS:
            raise unknown("persona", name, [*PERSONAS, "mixed"])
    return names


def prompt_template(suite: Suite, settings: Settings) -> str:
    if settings.user_strategy == "react" and suite.prompts.thinking_user:
        return suite.prompts.thinking_user
    return suite.prompts.user + (suite.prompts.user_react if settings.user_strategy == "react" else "")


def choose_persona(context: UserContext) -> str | None:
    """Choose an episode's persona, and record it. Each task starts elsewhere in the list, so one trial mixes them."""
    if names := personas(context.settings.persona):
        offset = Chance("persona", context.task.id).between(0, len(names) - 1)
        context.episode.persona = names[(offset + context.episode.trial) % len(names)]
    return context.episode.persona


def _approves(answer: str) -> bool:
    return "true" in answer.lower()


class ModelUser:
    def __init__(self, context: UserContext) -> None:
        assert context.model
        self._model = EpisodeModel(context.model, context.episode, context.replies)
        self._strategy, self._scenario = context.settings.user_strategy, context.task.instruction
        self._suite, self._prompts, self._doubts = context.suite, context.suite.prompts, context.episode.doubts
        prompt = fill(prompt_template(context.suite, context.settings), scenario=self._scenario)
        if persona := choose_persona(context):
            prompt += fill(self._prompts.persona, manner=PERSONAS[persona])
        self._history: list[Message] = [{"role": "system", "content": prompt}]
        self._transcript: list[str] = []
        self._tools = context.tools
        self._specs: list[Message] | None = None

    async def reply(self, message: str) -> str:
        self._history.append({"role": "user", "content": message})
        if self._prompts.thinking_user and self._strategy == "verify":
            return await self._verified_as_tau1()
        if self._prompts.thinking_user and self._strategy == "reflection":
            return await self._reflected_as_tau1()
        self._transcript.append(f"Agent: {message}")
        draft, words = await self._draft()
        for _ in range(CHECKS if self._strategy in ("verify", "reflection") else 0):
            if re.match(r"\W*(true|yes)\b", await self._review(words, self._prompts.verify), re.IGNORECASE):
                break
            advice = await self._review(words, self._prompts.reflect) if self._strategy == "reflection" else ""
            draft, words = await self._draft(advice and fill(self._prompts.advice, reply=words, advice=advice))
        self._history.append(draft)
        self._transcript.append(f"Customer: {words}")
        return words

    async def _verified_as_tau1(self) -> str:
        """Draft until one is approved. If none is, the last is said, and stays out of the history."""
        for _ in range(CHECKS):
            draft, words = await self._draft()
            if _approves(await self._supervise(self._prompts.verify, self._history, _PRINTED.format(words))):
                self._history.append(draft)
                break
        return words

    async def _reflected_as_tau1(self) -> str:
        """Draft once more after a rejection. Both drafts stay in the history, and the first is said if both fail."""
        history = list(self._history)
        draft, first = await self._draft()
        self._history.append(draft)
        if _approves(await self._supervise(self._prompts.verify, history, first)):
            return first
        reflection = await self._supervise(self._prompts.reflect, history, first)
        if proposal := reflection.rpartition("Response:")[2].strip():
            history.append({"role": "user", "content": proposal})
        draft, second = await self._draft(history=history)
        self._history.append(draft)
        return second if _approves(await self._supervise(self._prompts.verify, history, second)) else first

    async def _supervise(self, question: str, history: Sequence[Message], reply: str) -> str:
        transcript = "\n".join(f"{_TAU1_SPEAKERS[message['role']]}: {message['content']}" for message in history)
        return await self._answer(fill(question, transcript=transcript, reply=reply))

    async def _draft(self, advice: str = "", history: Sequence[Message] = ()) -> tuple[Message, str]:
        """Return the model's message, and the part of it that the agent may see."""
        for note in (advice, f"{advice}\n{self._prompts.reminder}".strip()):
            message = await self._next_message(history, note)
            if words := self._words(self._suite.passed_on(message.get("content") or "")):
                return message, words
        raise Unscored("The simulated user's reply was empty twice in a row.")

    async def _next_message(self, history: Sequence[Message], note: str) -> Message:
        """Return the model's next message without calls. Until then it keeps the turn, and its calls are run."""
        if self._tools and self._specs is None:
            self._specs = tool_specs(await self._tools.listed())
        for _ in range(MAX_TURNS_OF_CALLS):
            *earlier, last = history or self._history
            noted = {**last, "content": f"{last['content']}\n\n{note}"} if note else last
            message = await self._ask([*earlier, noted], self._specs)
            if not (self._tools and message.get("tool_calls")):
                return message
            await self._use(self._tools, message)
        raise Unscored(f"The simulated user made calls for {MAX_TURNS_OF_CALLS} turns in a row, and said nothing.")

    async def _use(self, tools: Tools, message: Message) -> None:
        turn, *results = await tools.run(message, message["tool_calls"], spoken(message.get("content") or ""))
        self._history += [turn, *results]
        self._transcript += [f"(The customer uses {result['name']}: {result['content']})" for result in results]

    def _words(self, text: str) -> str:
        if self._strategy != "react":
            return text
        if self._prompts.thinking_user:
            return self._words_as_tau1(text)
        text = text.strip()
        # The word may also be part of a thought or of the message. As a label it starts a line, or has a capital.
        *thought, response = re.split(r"(?im)^[\s*_#]*(?:user )?response[*_]*(?::[*_]*| *$)", text, maxsplit=1)
        if not thought:
            *thought, response = re.split(r"[*_]*\bResponse[*_]*:[*_]*", text, maxsplit=1)
        # Whatever follows or stands in for the response as a thought stays private.
        before, *after = re.split(r"(?im)[*_]*\bthought[*_]*:|^[ *_#]*thought[*_ ]*$", response)
        return before.strip() if thought or not after else ""

    def _words_as_tau1(self, text: str) -> str:
        """Return all that follows the first label. Despite its prompt, tau1 so passes the thought on to the agent."""
        if STOP in text:
            return STOP
        if "Thought:" in text:
            self._doubts["thought_heard"] = _THOUGHT_HEARD
            return text.partition("Thought:")[2].strip()
        return text.partition("User Response:")[2].strip()

    async def _review(self, words: str, question: str) -> str:
        transcript = "\n".join(self._transcript)
        return await self._answer(fill(question, scenario=self._scenario, transcript=transcript, reply=words))

    async def _answer(self, question: str) -> str:
        return spoken((await self._ask([{"role": "user", "content": question}])).get("content") or "")

    async def _ask(self, messages: Sequence[Message], tools: list[Message] | None = None) -> Message:
        try:
            return await self._model.complete(messages, tools)
        except ModelFault as fault:
            raise Unscored(f"The simulated user broke down. {fault}") from None
