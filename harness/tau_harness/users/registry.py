"""The kinds of user that `--user` can name. A new kind is one module and one entry here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.generation.chance import Chance
from tau_domains.task import Task
from tau_harness.config.settings import Need, Settings
from tau_harness.suites.base import Suite
from tau_harness.users import User, UserContext, guided, phone, phone_actions, scripted
from tau_harness.users.human import HumanUser, StandInUser, Ticket
from tau_harness.users.model import ModelUser, prompt_template


@dataclass(frozen=True)
class UserKind:
    build: Callable[[UserContext], User]
    meets: tuple[Need, ...] = ()
    """Which settings it takes. With `Need.MODEL_USER` it is given a model."""
    needs_script: bool = False
    interactive: bool = False
    """A person at this terminal, who plays one episode at a time and on no clock."""
    prompt: Callable[[Suite, Settings], str] | None = None
    """Its prompt, for the run's identity."""
    versions: dict[str, str] = field(default_factory=dict)
    """The versions of its rules, for the run's identity."""
    operates: frozenset[str] = frozenset()
    """For one that follows a script, the customer's tools that it knows how to use."""


def _chance(context: UserContext) -> Chance:
    return Chance("user", context.settings.seed, context.task.id, context.episode.trial)


def _scripted(context: UserContext) -> User:
    assert context.task.script
    return scripted.ScriptedUser(context.task.script, _chance(context))


def _with_phone(context: UserContext) -> User:
    assert context.task.script
    assert context.tools
    return phone.PhoneUser(context.task.script, _chance(context), context.tools.call)


DEFAULT, STAND_IN, NOBODY = "scripted", "stand-in", "none"
_VERSIONS = {"scripted-user": str(scripted.VERSION)}
MODEL = UserKind(ModelUser, meets=(Need.MODEL_USER,), prompt=prompt_template)
KINDS = {
    DEFAULT: UserKind(_scripted, needs_script=True, versions=_VERSIONS),
    "human": UserKind(HumanUser, interactive=True),
    STAND_IN: UserKind(lambda _context: StandInUser()),
}
SCRIPTED_WITH_TOOLS = [
    UserKind(
        _with_phone, needs_script=True, versions={"scripted-phone": str(phone.VERSION)}, operates=phone_actions.TOOLS
    ),
]
"""The first of these whose tools the customer has in every task plays as `scripted`."""
STRATEGIES = {
    "guided": UserKind(
        guided.build, (Need.MODEL_USER, Need.GUIDED_USER), needs_script=True, prompt=guided.prompts, versions=_VERSIONS
    )
}
"""The values of `--user-strategy` that are kinds of their own."""


def normalised(name: str) -> str:
    """Return a user's name as a run file stores it, or refuse it."""
    if name.lower() == STAND_IN:
        raise InputError(f"--user {STAND_IN} is chosen by itself where it is needed. Remove --user.")
    return name.lower() if name.lower() in KINDS else name


def choose_user(
    settings: Settings, domain: Domain, tasks: Collection[Task], *, calibration: bool
) -> tuple[str, UserKind]:
    """Return the name and the kind of the user who plays these tasks."""
    if domain.mode == "solo":
        if settings.user:
            raise InputError("With --mode solo there is no customer. Remove --user.")
        if lacking := next((task for task in tasks if not task.ticket), None):
            raise InputError(f"Task {lacking.id} has no ticket, which --mode solo gives the agent. Add one.")
        return NOBODY, UserKind(Ticket)
    name = normalised(settings.user or DEFAULT)
    kind = KINDS.get(name) or STRATEGIES.get(settings.user_strategy, MODEL)
    if not kind.needs_script:
        return name, kind
    if not (unscripted := next((task for task in tasks if not task.script), None)):
        if name == DEFAULT:
            kind = next((one for one in SCRIPTED_WITH_TOOLS if _have(domain, tasks, one.operates)), kind)
        if not calibration:  # oracle makes the customer's calls itself
            _refuse_unknown_tools(kind, tasks)
        return name, kind
    if calibration and name == DEFAULT:
        return STAND_IN, KINDS[STAND_IN]
    if name not in KINDS:
        raise InputError(
            f"Task {unscripted.short_id or unscripted.id} of {settings.suite} has no script, which "
            f"--user-strategy {settings.user_strategy} follows. Choose another strategy."
        )
    raise InputError(
        f"Task {unscripted.short_id or unscripted.id} of {settings.suite} has no script for the scripted user. "
        "Give --user PROVIDER/MODEL or --user human, or test the set-up with --agent oracle."
    )


def _have(domain: Domain, tasks: Collection[Task], tools: frozenset[str]) -> bool:
    return all(tools.issubset(domain.customer_tools(task)) for task in tasks)


def _refuse_unknown_tools(kind: UserKind, tasks: Collection[Task]) -> None:
    """Refuse a task that every agent would fail, because the customer cannot do their part of it."""
    for task in tasks:
        lacking = [
            [action.name for action in actions if action.side == "customer" and action.name not in kind.operates]
            for actions in ([*task.diagnosis, *outcome] for outcome in (task.actions, *task.alternatives))
        ]
        if all(lacking):
            raise InputError(
                f"In task {task.short_id or task.id} the customer must use {lacking[0][0]}, which a customer who "
                "follows a script cannot. Give --user PROVIDER/MODEL with a strategy other than guided, or --user "
                "human, or test the set-up with --agent oracle."
            )
