"""A session's options, and the count of steps and errors by which they end an episode."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict, Field

from tau_domains.database import Tables
from tau_domains.task import Action
from tau_server.limits import MAX_CALLS
from tau_server.log import Ending, Event

_CUSTOMERS_CALLS = ("customer_turn", "customer_call")


class SessionOptions(BaseModel):
    """How a session is opened. The defaults give a bare backend with no episode rules."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    setup: Tables = {}
    """Records to lay over the database first."""
    setup_actions: tuple[Action, ...] = ()
    """The calls that give `setup`. Only a user's own server needs them, since records cannot be laid over its state."""
    record_changes: bool = False
    """Log the records that each call changes, as is always done for a user's own server."""
    policy: bool = True
    """Whether the policy is offered."""
    messaging: bool = False
    """Whether the conversation runs through `message_customer`."""
    max_steps: int | None = Field(default=None, ge=1)
    """A step is a turn of the agent: a message, a call, or a batch of calls."""
    all_steps_count: bool = False
    """Count as upstream does: customer turns and batches of results are steps, the customer's failed calls are errors,
    and a limit overrides a stop on the same step."""
    max_errors: int | None = Field(default=None, ge=1)
    ending_tools: tuple[str, ...] = ()
    failed_calls_end: bool = False
    """An ending tool ends the episode even when its call fails."""
    finishing_tool: str | None = None
    """There is no customer. Their one message is a ticket, which is no step, and this tool ends the episode."""
    steps_given: str = ""
    """The reference actions in words, in the mode that tells them to an agent whom only `start_session` can brief."""
    customer_tools: tuple[str, ...] = ()
    """The names of the tools that the customer has."""
    tool_timeout: float = Field(default=60, gt=0, le=10**6)
    """Seconds after which a call counts as crashed. The tools of a quick domain have no deadline."""
    flaky: float = Field(default=0, ge=0, le=0.9)
    """The share of the agent's calls that fail by chance."""
    flaky_seed: str = Field(default="", max_length=100)


class Tally:
    def __init__(self, options: SessionOptions, log: Iterable[Event] = ()) -> None:
        self._options = options
        self._steps = self._errors = self._acts = self._customer_acts = self._calls_to_come = 0
        self._all_injected = False  # so far, of the calls of a batch
        for event in log:
            self.count(event)

    def count(self, event: Event) -> None:
        every = self._options.all_steps_count
        self._acts += event.kind in ("agent", "call") and not event.injected
        if event.kind in _CUSTOMERS_CALLS:
            self._customer_acts += 1
            if not every:
                return
        match event.kind:
            case "customer":
                self._steps += every and not self._options.finishing_tool
                self._calls_to_come = 0
            case "agent":
                self._steps += 1
                self._calls_to_come = 0
            case "turn" | "customer_turn":
                self._steps += 1
                self._calls_to_come, self._all_injected = event.calls, True
            case "call" if event.injected and (self._all_injected or not self._calls_to_come):
                # A turn in which every call was failed for the agent is no step.
                self._steps -= self._calls_to_come == 1
                self._calls_to_come = max(self._calls_to_come - 1, 0)
            case "call" | "customer_call":
                self._steps += not self._calls_to_come  # a call outside a batch is a turn by itself
                self._calls_to_come = max(self._calls_to_come - 1, 0)
                self._steps += every and not self._calls_to_come
                self._errors += event.status != "ok" and not event.injected
                self._all_injected = False

    def end_after(self, event: Event) -> Event | None:
        """Return the ending that an event brings about, once it has been counted."""
        # A bug in a tool, or a customer who never stops, is not the agent's doing.
        if event.status == "crashed" and self._options.max_steps:
            return Event(kind="end", ending="aborted", text=event.text, time=event.time)
        if self._customer_acts >= MAX_CALLS:
            return Event(kind="end", ending="aborted", text="The customer made too many calls.", time=event.time)
        ending = self._ending_after(event)
        return Event(kind="end", ending=ending, time=event.time) if ending else None

    def _ending_after(self, event: Event) -> Ending | None:
        options = self._options
        made = event.status == "ok" or (options.failed_calls_end and event.arguments is not None)  # not unreadable
        if event.kind == "call" and event.name in options.ending_tools and made:
            return "handoff"
        if event.kind == "call" and event.name == options.finishing_tool and made:
            return "agent_left"
        if self._acts >= MAX_CALLS:
            return "step_limit"
        if self._calls_to_come:
            return None
        if options.max_errors and self._errors >= options.max_errors:
            return "error_limit"
        out_of_steps = options.max_steps is not None and self._steps >= options.max_steps
        if out_of_steps and options.all_steps_count:
            return "step_limit"
        if event.last and event.kind not in _CUSTOMERS_CALLS:
            return "customer_left" if event.kind == "customer" else "agent_left"
        # The customer may still answer the agent's last message, and end the episode normally.
        return "step_limit" if out_of_steps and event.kind in ("call", "customer") else None
