"""A task: what one simulated user wants, and the goal that must hold afterwards."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from tau_domains.script import CONFIG, Script

Part = Literal["state", "outputs", "assertions"]
Side = Literal["agent", "customer", "task"]
"""Who can call a tool. Only a task's set-up and checks can call one whose side is `task`."""


class _Model(BaseModel):
    model_config = CONFIG


class Action(_Model):
    """One tool call."""

    name: str
    arguments: dict[str, Any] = {}
    side: Side = Field(default="agent", exclude_if=lambda side: side == "agent")
    """Who makes the call."""


class StateCheck(_Model):
    """A question about the final state, asked of one of the domain's tools."""

    name: str
    arguments: dict[str, Any] = {}
    side: Side = "task"
    """Whose tool it is."""
    returns: Any = True
    """What it must return."""


class CallCheck(_Model):
    """A call to look for in an episode."""

    name: str
    arguments: dict[str, Any] = {}
    compare: list[str] | None = None
    """The arguments that must be as given. The default is all that are given."""
    side: Side = "agent"
    """Who must make it."""


class CallOrder(_Model):
    """Two calls, of which one may be made only after the other has succeeded."""

    first: CallCheck
    then: CallCheck


class Note(NamedTuple):
    """A sentence about an episode, from one of a domain's hooks."""

    text: str
    call: int | None = None
    """The position, among the episode's calls, of the one that it is about."""


class Task(_Model):
    id: str
    short_id: str | None = None
    """A second id, for a task whose own is too long or unfit for a shell."""
    instruction: str
    """The scenario, for a model that plays the customer. The agent never sees it."""
    ticket: str | None = None
    """The problem in writing, for an agent that works with no customer."""
    actions: list[Action] = []
    """The reference actions. The goal is the database as they leave it."""
    alternatives: list[list[Action]] = []
    """Other lists of actions whose outcome is right too."""
    outputs: list[str] = []
    """What the agent must tell the customer. Numbers are compared by value, and words in any letter case."""
    handoff: bool | None = None
    """Whether the agent must (true) or must not (false) transfer to a human. Leave it out if either will do."""
    diagnosis: list[Action] = []
    """Calls that show why a transfer is due. With any, a transfer counts only once its reason has been seen."""
    setup: dict[str, dict[str, dict[str, Any]]] = {}
    """Records to lay over the database first, by table and id."""
    setup_actions: list[Action] = []
    """Calls to make after `setup`, before the episode starts. Nobody sees them."""
    state_checks: list[StateCheck] = []
    """What must hold in the final state. Leave `state` out of `graded` to use them in place of one goal database."""
    required_calls: list[CallCheck] = []
    """Calls that must be made, in any order."""
    forbidden_calls: list[CallCheck] = []
    """Calls that must not be made, or even tried."""
    call_order: list[CallOrder] = []
    """Calls that must come before others."""
    ignore: list[str] = []
    """Fields that are not graded, as `table.field`."""
    generated: dict[str, list[str]] = {}
    """Tables whose new records may have any id, each with the fields that hold such an id."""
    loose: dict[str, list[str]] = {}
    """Fields of free text, each with the words that new text in it must hold."""
    judged: dict[str, str] = {}
    """Fields of free text, each with a statement about it that a judge model must find true."""
    customer_tools: list[str] | None = None
    """Which of the customer's tools they have. The default is all."""
    documents: list[str] = []
    """The ids of the documents that hold what the agent must know. Reports say which it never saw."""
    script: Script | None = None
    """Lets the scripted user play the task, with no model."""
    assertions: list[str] = []
    """Statements about the conversation that a judge model must find true."""
    graded: list[Part] = ["state", "outputs", "assertions"]
    """The parts that count towards the verdict."""
    kind: str = ""
    """A label by which reports group tasks."""
    customer: str | None = None
    """The id of the customer's record."""
    source: dict[str, Any] | None = None
    """Where the task came from: Sierra's own form of it, or the model that wrote it."""
