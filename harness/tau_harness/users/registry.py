"""The kinds of user that `--user` can name. A new kind is one module and one entry here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from tau_domains.errors import InputError
from tau_domains.generation.chance import Chance
from tau_domains.task import Task
from tau_harness.config.settings import Need, Settings
from tau_harness.suites.base import Suite
from tau_harness.users import User, UserContext, guided, scripted
from tau_harness.users.human import HumanUser, StandInUser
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


def _scripted(context: UserContext) -> User:
    task = context.task
    assert task.script
    return scripted.ScriptedUser(task.script, Chance("user", context.settings.seed, task.id, context.episode.trial))


DEFAULT, STAND_IN = "scripted", "stand-in"
_VERSIONS = {"scripted-user": str(scripted.VERSION)}
MODEL = UserKind(ModelUser, meets=(Need.MODEL_USER,), prompt=prompt_template)
KINDS = {
    DEFAULT: UserKind(_scripted, needs_script=True, versions=_VERSIONS),
    "human": UserKind(HumanUser, interactive=True),
    STAND_IN: UserKind(lambda _context: StandInUser()),
}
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


def choose_user(settings: Settings, tasks: Collection[Task], *, calibration: bool) -> tuple[str, UserKind]:
    """Return the name and the kind of the user who plays these tasks."""
    name = normalised(settings.user or DEFAULT)
    kind = KINDS.get(name) or STRATEGIES.get(settings.user_strategy, MODEL)
    if not (kind.needs_script and (unscripted := next((task for task in tasks if not task.script), None))):
        return name, kind
    if calibration and name == DEFAULT:
        return STAND_IN, KINDS[STAND_IN]
    if name not in KINDS:
        raise InputError(
            f"Task {unscripted.id} of {settings.suite} has no script, which --user-strategy {settings.user_strategy} "
            "follows. Choose another strategy."
        )
    raise InputError(
        f"Task {unscripted.id} of {settings.suite} has no script for the scripted user. "
        "Give --user PROVIDER/MODEL or --user human, or test the set-up with --agent oracle."
    )
