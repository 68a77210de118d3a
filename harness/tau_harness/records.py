"""What a run file holds about each episode. These models are its format: add fields, and never change one."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel

from tau_server.log import Ending, Event

Outcome = Literal["passed", "failed", "unscored"]


class Usage(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0.0
    """None once any call was unpriced: unknown is not zero."""

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.dollars = None if self.dollars is None or other.dollars is None else self.dollars + other.dollars


def add_usage(total: dict[str, Usage], more: Mapping[str, Usage]) -> None:
    """Both are by role."""
    for role, usage in more.items():
        total.setdefault(role, Usage()).add(usage)


def dollars(usages: Iterable[Usage]) -> float | None:
    total = Usage()
    for usage in usages:
        total.add(usage)
    return total.dollars


class Difference(BaseModel):
    """One field in which the final state is not the goal. A side that has no such field is None."""

    table: str
    key: str
    field: str
    """The path within the record, such as `items[1].price`. It is empty for a whole record."""
    expected: Any = None
    actual: Any = None

    @property
    def place(self) -> str:
        return f"{self.table}[{self.key}]{'.' if self.field else ''}{self.field}"


class Verdict(BaseModel):
    outcome: Outcome
    reasons: list[str] = []
    """Why it did not pass, a sentence each."""
    differences: list[Difference] = []
    unsaid: list[str] = []
    """Required outputs that the agent never gave, whether or not the task is graded on them."""


class Judgement(BaseModel):
    """A judge model's answer on one assertion. It is an input to grading, which calls no model."""

    assertion: str
    met: bool
    reasoning: str = ""


class Finding(BaseModel):
    """A remark on an episode. It never changes the score."""

    kind: str
    detail: str
    step: int | None = None
    """The position in the log of the event that it is about."""


class Episode(BaseModel):
    """One trial of one task."""

    task: str
    trial: int
    """From 0."""
    log: list[Event] = []
    ending: Ending = "aborted"
    verdict: Verdict = Verdict(outcome="unscored")
    strict: Verdict | None = None
    """On Sierra's suites, the verdict that `builtin` would give."""
    judgements: list[Judgement] | None = None
    cause: Finding | None = None
    findings: list[Finding] = []
    """On the agent's conduct, and on slips of the simulated user."""
    metrics: dict[str, float] = {}
    steps: int = 0
    """The agent's messages and calls."""
    seconds: float | None = None
    usage: dict[str, Usage] = {}
    """By role. A role that used no model is left out."""
    persona: str | None = None
    client: dict[str, str] = {}
    """The MCP client's name, version and protocol version."""
    output: str = ""
    """What an agent's process printed."""

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome
