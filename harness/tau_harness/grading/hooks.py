"""Ask a domain's hooks about an episode's calls."""

from collections.abc import Sequence
from typing import TypeVar

from tau_domains.domain import Domain, Hook
from tau_domains.task import Note, Task
from tau_harness.errors import Unscored
from tau_server.limits import encodable
from tau_server.log import Event, calls_run

T = TypeVar("T")


def ask(hook: Hook[T] | None, domain: Domain, task: Task, log: Sequence[Event]) -> list[T]:
    """Return a hook's answer, or nothing if the domain lacks it. One that breaks raises `Unscored`."""
    if hook is None:
        return []
    try:  # on copies, so that a domain's code cannot change the log
        return list(hook(domain, task, [call.model_copy(deep=True) for call in calls_run(log)]) or ())
    except Unscored:
        raise
    except Exception as error:
        raise Unscored(f"The domain's {getattr(hook, '__name__', 'hook')} failed with {error!r}.") from None


def notes(hook: Hook[Note | str] | None, domain: Domain, task: Task, log: Sequence[Event]) -> list[Note]:
    """Return a hook's notes, in which `call` has become a position in the log."""
    if not (found := ask(hook, domain, task, log)):
        return []
    steps = dict(enumerate(step for step, event in enumerate(log) if calls_run([event])))
    given = (note if isinstance(note, Note) else Note(note) for note in found)
    return [Note(encodable(str(text)), None if call is None else steps.get(call)) for text, call in given]
