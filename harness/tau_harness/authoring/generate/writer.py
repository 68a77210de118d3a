"""Have a model write tasks or records. What passes is saved at once, and the rest is turned down with its reason."""

import json
from dataclasses import dataclass, field
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_domains.folder.yaml_reader import FieldError, too_deep
from tau_domains.generation.chance import Chance
from tau_harness.authoring.generate.briefs import Brief, Rejected
from tau_harness.authoring.generate.transcripts import Transcript, TranscriptBrief
from tau_harness.authoring.saving import Output
from tau_harness.config.model import ModelConfig
from tau_harness.display.summary_text import spending
from tau_harness.models.client import Model, ModelFault, ProviderError
from tau_harness.models.text import json_in
from tau_harness.results.types import Usage, dollars
from tau_server.console import notice
from tau_server.limits import encodable

BATCH = 5
CONCURRENCY = 4
MAX_FRUITLESS = 8  # replies in a row of which nothing is kept
DRAFTS = 2  # of one transcript: the second is told why the first was rejected
ATTEMPTS, REQUEST_SECONDS = 6, 300


@dataclass
class Writing:
    brief: Brief
    output: Output
    count: int
    seed: int = 0
    about: str | None = None
    max_cost: float | None = None

    kept: int = 0
    rejections: list[str] = field(default_factory=list)
    usage: dict[str, Usage] = field(default_factory=dict)
    stopped: str | None = None
    """Why it ended short of `count`."""
    _asked_for: int = 0  # in requests that are under way
    _requests: int = 0
    _fruitless: int = 0

    async def run(self, role: ModelConfig) -> None:
        model = Model(role, ATTEMPTS, REQUEST_SECONDS)
        self.usage[role.name] = await model.check()
        if self.max_cost is not None and dollars(self.usage.values()) is None:
            raise InputError(f"{role.model} has no known price, so --max-cost cannot be kept. Leave it out.")
        await self._write(model)

    async def _write(self, model: Model) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(CONCURRENCY):
                group.start_soon(self._work, model)

    async def _work(self, model: Model) -> None:
        while not self.stopped and (wanted := min(BATCH, self.count - self.kept - self._asked_for)) > 0:
            if self._fruitless >= MAX_FRUITLESS:
                self.stopped = f"Nothing in {MAX_FRUITLESS} replies in a row could be kept. Try a stronger model."
            elif self._is_spent():
                self.stopped = "--max-cost was reached."
            else:
                self._asked_for += wanted
                await self._ask(model, wanted)
                self._asked_for -= wanted

    def _is_spent(self) -> bool:
        return self.max_cost is not None and (dollars(self.usage.values()) or 0) >= self.max_cost

    async def _ask(self, model: Model, wanted: int) -> None:
        self._requests += 1
        parts = [self.brief.request(Chance("generate", self.seed, self._requests))]
        if self.rejections:
            parts.append("\n- ".join(["Earlier answers were rejected for these reasons:", *self.rejections[-5:]]))
        parts.append(f"Write {wanted} new {self.brief.noun}s. {self.about or ''}".strip())
        messages = [{"role": "system", "content": self.brief.system()}, {"role": "user", "content": "\n\n".join(parts)}]
        before = self.kept
        try:
            self._take((await model.complete(messages, self.usage)).get("content") or "")
        except ModelFault as fault:
            self._reject(str(fault))
        except ProviderError as error:
            self.stopped = str(error)
            return
        self._fruitless = 0 if self.kept > before else self._fruitless + 1
        if self.kept > before:
            self.output.save(self.brief.content())
        progress = f"{self.kept}/{self.count} {self.brief.noun}s kept, {len(self.rejections)} rejected"
        notice(" · ".join([progress, *spending(self.usage)]))

    def _take(self, reply: str) -> None:
        answer, key = json_in(reply), f"{self.brief.noun}s"
        entries = answer.get(key) if isinstance(answer, dict) else answer
        if not isinstance(entries, list) or not entries or too_deep(entries):
            self._reject(f'The reply is not one whole JSON object of the form {{"{key}": [...]}}.')
            return
        for entry in entries:
            if self._has_room():
                self._try(entry)

    def _has_room(self) -> bool:
        return self.kept < self.count

    def _try(self, entry: Any) -> None:
        try:
            if encodable(text := json.dumps(entry, ensure_ascii=False)) != text:
                raise Rejected("It holds text that is not valid Unicode.")
            self.brief.keep(entry)
            self.kept += 1
        except (Rejected, FieldError) as reason:
            self._reject(str(reason))

    def _reject(self, reason: str) -> None:
        self.rejections.append(" ".join(reason.split())[:400])
        notice(f"Rejected: {self.rejections[-1]}")


@dataclass
class Drafting(Writing):
    """Write at most one task from each transcript, in their order."""

    brief: TranscriptBrief
    transcripts: list[Transcript] = field(default_factory=list)
    _kept_before: int = 0

    async def _write(self, model: Model) -> None:
        for transcript in self.transcripts:
            self.brief.transcript, self._kept_before = transcript, self.kept
            for _ in range(DRAFTS):
                self.stopped = self.stopped or ("--max-cost was reached." if self._is_spent() else None)
                if self._has_room() and not self.stopped:
                    await self._ask(model, 1)
        self.stopped = self.stopped or "No draft from the other conversations could be kept."

    def _has_room(self) -> bool:
        return self.kept == self._kept_before and super()._has_room()
