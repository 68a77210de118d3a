"""What a run file holds about each episode. These models are its format: add fields, and never change one."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_server.log import Ending, Event

Outcome = Literal["passed", "failed", "unscored"]
Fault = Literal["agent", "user", "task"]

NEEDS_JUDGE = "This task has assertions that only a judge model can grade. Give --judge PROVIDER/MODEL."
ENDING_TEXTS: dict[Ending, str] = {
    "customer_left": "The customer left.",
    "handoff": "The agent transferred the customer.",
    "agent_left": "The agent ended the conversation.",
    "step_limit": "The step limit was reached.",
    "error_limit": "Too many calls failed.",
    "time_limit": "The agent ran out of time.",
    "agent_error": "The agent broke down.",
    "wrong_write": "Trouble cut the episode short, after the agent had made a wrong change.",
    "aborted": "The episode could not be played to its end.",
}

CAUSES = {
    "wrong_argument": "The agent made the right kind of change, with a wrong value in it.",
    "wrong_decision": "The agent made a change or a transfer that was not due, or declined one that was.",
    "wrong_information": "The agent never gave information that was required, or gave it wrongly.",
    "partly_resolved": "The agent made some of the changes that were due, and left others undone.",
    "limit_reached": "The episode ran into its limit on steps, failed calls or time.",
    "left_early": "The conversation was ended while a change was still to be made.",
    "broke_down": "The agent crashed, overflowed its context or gave a reply that cannot be used.",
}
"""The kinds of `Episode.cause`."""

USER_SLIP = "user_left_too_soon"
FINDINGS = {
    "acted_before_identifying": "The agent used a customer's records before that customer was identified.",
    "other_customers_record": "The agent read or changed a record of another customer.",
    "wrote_without_asking": "The agent changed a record without first asking the customer.",
    "forbidden_write": "The agent made a change that the policy's rules forbid.",
    USER_SLIP: "The simulated user left with its yes or with its first message, so the agent never got its turn.",
}
"""The kinds of `Episode.findings`. All but `USER_SLIP` are the agent's conduct."""


def unchecked_findings(domain: Domain) -> dict[str, str]:
    """Return the kinds of finding that a domain gives no means to make, each with the field that it lacks."""
    needs = {"forbidden_write": "rules", "acted_before_identifying": "owner", "other_customers_record": "owner"}
    return {kind: field for kind, field in needs.items() if not getattr(domain, field)}


def refuse_unchecked(kinds: Iterable[str], unchecked: Mapping[str, str], domain: str) -> None:
    """Refuse a gate on a finding that is never looked for, since it could never fail."""
    if kind := next((kind for kind in kinds if kind in unchecked), None):
        raise InputError(f"{kind} is never found in {domain}, which declares no {unchecked[kind]}. Remove --fail-on.")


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

    def since(self, earlier: "Usage") -> "Usage":
        """Return what has been added to an earlier total."""
        return Usage(
            calls=self.calls - earlier.calls,
            input_tokens=self.input_tokens - earlier.input_tokens,
            output_tokens=self.output_tokens - earlier.output_tokens,
            dollars=None if self.dollars is None or earlier.dollars is None else self.dollars - earlier.dollars,
        )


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
    parts: dict[str, bool] = {}
    """Whether each graded part was met: ending, state, state_checks, calls, outputs, handoff, objections and
    assertions."""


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


class Diagnosis(BaseModel):
    """A model's view of an episode. Show it as model-labelled. It never changes the score."""

    model: str
    fault: Fault | None = None
    """Whose doing the failure was. None if the episode passed."""
    reasoning: str = ""
    ratings: dict[str, int] = {}
    """From 1 (worst) to 5 (best), by the name of the criterion."""
    rubric: str = ""
    """A digest of the criteria, which tells whether the episode is to be rated again."""


class SearchMade(BaseModel):
    step: int
    """The position of the call in the log."""
    tool: str
    query: str
    """The query, pattern or command."""
    shown: list[str]
    """The ids of the documents of which it showed any content, in order."""


class DocumentsSeen(BaseModel):
    """What the agent searched for, and which of `Task.documents` it missed. It never changes the score."""

    searches: list[SearchMade]
    unseen: list[str]
    """The required documents of which nothing was shown. A title or a file name does not count."""
    partly_seen: list[str]
    """Those of which the shell showed only some lines."""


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
    disagreement: list[str] = []
    """Why one of the two verdicts passes and the other fails, a sentence each."""
    judgements: list[Judgement] | None = None
    cause: Finding | None = None
    documents: DocumentsSeen | None = None
    """Only in a domain that has documents."""
    findings: list[Finding] = []
    """On the agent's conduct, and on slips of the simulated user."""
    doubts: dict[str, str] = {}
    """Signs that the set-up, and not the agent, may have decided the outcome: a sentence with a next step, by kind."""
    diagnosis: Diagnosis | None = None
    metrics: dict[str, float] = {}
    steps: int = 0
    """The agent's messages and calls."""
    seconds: float | None = None
    usage: dict[str, Usage] = {}
    """By role. A role that used no model is left out."""
    persona: str | None = None
    client: dict[str, str] = {}
    """The MCP client's name, version and protocol version."""
    place_in_chat: int | None = None
    """With `--agent connect`, which of its chat's customers it was, from 1."""
    output: str = ""
    """What an agent's process printed."""
    restarts: int = 0
    """How many earlier attempts at it were given up, so that it was played again from its start."""
    continued: int = 0
    """How often it was cut short, and then continued from where it had stopped."""
    replies: dict[str, list[Any]] | None = Field(default=None, repr=False)
    """While it is unfinished, what each model or person has replied, from which it can be continued."""

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome


@with_config(ConfigDict(extra="allow"))
class Identity(TypedDict, total=False):
    """What must be alike for two runs to be compared. A replay has only the keys that its recording gives."""

    domain: str
    suite: str
    options: dict[str, str]
    """The settings that only some domains take."""
    domain_digest: str
    tasks_digest: str
    agent: str
    agent_model: str | None
    agent_strategy: str
    agent_arg: list[str]
    user: str
    user_strategy: str
    personas: list[str]
    judge: str | None
    embedder: str
    reranker: str
    no_policy: bool
    flaky: float
    seed: int
    split: str | None
    wording: str
    per_chat: int
    params: dict[str, dict[str, Any]]
    """The request parameters as sent, by role."""
    prompts: dict[str, str]
    max_steps: int | None
    max_errors: int | None
    episode_timeout: float
    versions: dict[str, str]
