"""A task: what one simulated user wants, and the goal that must hold afterwards."""

from typing import Any, Literal

from pydantic import BaseModel

from tau_domains.script import CONFIG, Script

Part = Literal["state", "outputs", "assertions"]


class _Model(BaseModel):
    model_config = CONFIG


class Action(_Model):
    """One tool call."""

    name: str
    arguments: dict[str, Any] = {}


class Task(_Model):
    id: str
    instruction: str
    """The scenario, for a model that plays the customer. The agent never sees it."""
    actions: list[Action] = []
    """The reference actions. The goal is the database as they leave it."""
    alternatives: list[list[Action]] = []
    """Other lists of actions whose outcome is right too."""
    outputs: list[str] = []
    """What the agent must tell the customer. Numbers are compared by value, and words in any letter case."""
    handoff: bool | None = None
    """Whether the agent must (true) or must not (false) transfer to a human. Leave it out if either will do."""
    setup: dict[str, dict[str, dict[str, Any]]] = {}
    """Records to lay over the database first, by table and id."""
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
