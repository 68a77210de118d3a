"""A customer whose moves come from the script, with a model to read the agent's messages and to word the replies.

Nothing that the model says is trusted. Its reading can cost a turn, and `faithful` checks its wording.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Script
from tau_harness.config.settings import Settings
from tau_harness.models.client import ModelFault
from tau_harness.models.recorded_replies import EpisodeModel
from tau_harness.models.text import json_in, spoken
from tau_harness.suites.base import Suite
from tau_harness.suites.prompts import PERSONAS, fill
from tau_harness.users import STOP, UserContext, faithful
from tau_harness.users.english import is_foreign
from tau_harness.users.intents import Heard, hear
from tau_harness.users.model import choose_persona
from tau_harness.users.moves import Customer
from tau_harness.users.phrases import phrase

MEANINGS = {
    "confirm": "it asks the customer to say yes to an action",
    "detail": "it asks for information",
    "choice": "it offers several options to choose from",
    "purpose": "it asks what the customer wants help with",
    "refusal": "it says that a request cannot be done",
    "done": "it says that a request has been carried out, or answers the customer's question",
    "wait": "it asks the customer to wait",
    "transfer": "it offers a human agent",
}
_ASKING = frozenset(("confirm", "detail", "choice", "purpose"))
_LONGEST_READ = 6_000

READ = (
    "The next message is from a customer-service agent. Do not answer it. Say which of these meanings it has:\n"
    + "".join(f"- {name}: {meaning}\n" for name, meaning in MEANINGS.items())
    + '"Anything else?" is none of them. Say also which of these topics it asks about:\n{topics}\n'
    'Reply with JSON only, such as {"meanings": ["detail"], "topics": [2]}.'
)
REWORD = (
    "The next message is what a customer is about to say. Do not answer it. Rewrite it in this manner: {manner}\n"
    "Keep its words in their order, and each placeholder such as {1} as it is. You may change letter case, use "
    "contractions, add or drop please, the, a and I, and put any of these between its sentences: "
    + "; ".join(faithful.ASIDES)
    + ".\nReply with the rewritten message only."
)
TRANSLATE = (
    "Translate the next message into {language}, sentence by sentence and as literally as is natural. Do not answer "
    "it. Keep each placeholder such as {1} as it is, and add nothing.{tone} Reply with the translation only."
)
_TONE = " Choose a tone that suits this speaker: {manner}"
_NEVER_WORDED = (
    "Every wording of the guided user's model was rejected, so the agent heard the script's own lines, without the "
    "persona or the language. Give --user a model that follows instructions more closely."
)
_PLAIN_MANNER = "You write as people do in a chat."

Ask = Callable[[str, str], Awaitable[str]]
"""Give a model an instruction and a text, and return its words."""


class GuidedUser:
    def __init__(
        self,
        script: Script,
        chance: Chance,
        ask: Ask,
        manner: str | None = None,
        language: str | None = None,
        doubts: dict[str, str] | None = None,
    ) -> None:
        """`doubts` are the episode's reasons to doubt its score."""
        self._doubts = {} if doubts is None else doubts
        self._accepted = self._rejected = 0
        self._customer, self._chance, self._ask, self._manner = Customer(script, chance), chance, ask, manner
        self._language = _other_than_english(language)

    async def reply(self, message: str) -> str:
        heard = await self._read(message) if self._customer.matter else Heard()
        lines = [phrase(line, self._chance) for line in self._customer.move(heard)]
        if lines == [STOP]:
            return STOP
        if self._language:
            return " ".join([await self._translate(line, self._language) for line in lines])
        return await self._reword(" ".join(lines))

    async def _read(self, message: str) -> Heard:
        """The model sees the cues of the facts, and never the facts."""
        topics = list({tuple(fact.cues): fact for fact in self._customer.facts() if fact.cues}.values())
        listing = "\n".join(f"{number}. {', '.join(fact.cues[:6])}" for number, fact in enumerate(topics, 1))
        reading = json_in(await self._ask(fill(READ, topics=listing or "(none)"), message[-_LONGEST_READ:]))
        heard = hear(message)
        if not isinstance(reading, dict) or not isinstance(names := reading.get("meanings"), list):
            return replace(heard, sure=not heard.unreadable)
        numbers = reading["topics"] if isinstance(reading.get("topics"), list) else []
        asked = [fact for number, fact in enumerate(topics, 1) if number in numbers or str(number) in numbers]
        return _combine(heard, {name for name in MEANINGS if name in names}, asked)

    async def _reword(self, words: str) -> str:
        line = faithful.mask(words)
        draft = await self._ask(fill(REWORD, manner=self._manner or _PLAIN_MANNER), line.text)
        return self._settle(words, line.fill(draft) if faithful.says_the_same(line.text, draft) else None)

    async def _translate(self, words: str, language: str) -> str:
        """Translate a line. The way back is a request of its own, so the model cannot copy the original."""
        if is_foreign(words):  # the script's author wrote it so
            return words
        line, tone = faithful.mask(words), fill(_TONE, manner=self._manner) if self._manner else ""
        draft = await self._ask(fill(TRANSLATE, language=language, tone=tone), line.text)
        if not faithful.could_translate(line.text, draft, language):
            return self._settle(words, None)
        back = await self._ask(fill(TRANSLATE, language="English", tone=""), draft)
        return self._settle(words, line.fill(draft) if faithful.says_the_same(line.text, back) else None)

    def _settle(self, words: str, wording: str | None) -> str:
        """Return the model's wording, or else the script's. A run must not claim a manner that was never heard."""
        self._accepted += wording is not None
        self._rejected += wording is None
        if (self._manner or self._language) and self._rejected >= 3 and not self._accepted:
            self._doubts["wording_rejected"] = _NEVER_WORDED
        else:
            self._doubts.pop("wording_rejected", None)
        return words if wording is None else wording


def _combine(heard: Heard, meanings: set[str], asked: Sequence[Fact]) -> Heard:
    """Add the model's reading to that of the patterns. It fills their gaps, and cannot close what they keep open."""
    cues = [fact.cues[0].lower() for fact in asked]
    if heard.questions and not heard.unreadable:
        wants_yes = heard.wants_yes or ("confirm" in meanings and not heard.wants_detail)
        # A condition that is said for nothing would only cost a turn, so only an open question gains topics.
        more = cues if not heard.wants_yes else []
        return replace(heard, questions="\n".join([heard.questions, *more]), wants_yes=wants_yes)
    if heard.refuses or heard.still_working:
        return heard
    if heard.reports_done:
        return replace(heard, sure="done" in meanings)
    asks = bool(meanings & _ASKING)
    return replace(
        heard,
        questions="\n".join([heard.questions or "?", *cues]) if asks else "",
        proposal=heard.text if asks else "",
        wants_yes="confirm" in meanings,
        wants_detail="detail" in meanings,
        wants_request="purpose" in meanings,
        offers_choice="choice" in meanings,
        offers_human=heard.offers_human or "transfer" in meanings,
        refuses="refusal" in meanings,
        reports_done="done" in meanings,
        still_working="wait" in meanings and not asks,
        unreadable=False,
        sure=heard.wraps_up and meanings == {"done"},
    )


def _other_than_english(language: str | None) -> str | None:
    language = " ".join((language or "").split())
    return None if language.lower() in ("", "en", "english") else language


def build(context: UserContext) -> GuidedUser:
    task, settings = context.task, context.settings
    assert task.script
    assert context.model
    model = EpisodeModel(context.model, context.episode, context.replies)

    async def ask(instruction: str, text: str) -> str:
        try:
            reply = await model.complete(
                [{"role": "system", "content": instruction}, {"role": "user", "content": text}]
            )
        except ModelFault:  # like any other useless reply. An outage is another error, and is not caught
            return ""
        return spoken(reply.get("content") or "")

    chance, persona = Chance("user", settings.seed, task.id, context.episode.trial), choose_persona(context)
    manner = PERSONAS[persona] if persona else None
    return GuidedUser(task.script, chance, ask, manner, settings.language, context.episode.doubts)


def prompts(_suite: Suite, settings: Settings) -> str:
    """Return the prompts that these settings use, for a run's identity."""
    language = _other_than_english(settings.language)
    return f"{READ}\n\n{fill(TRANSLATE, language=language, tone=_TONE) if language else REWORD}"
