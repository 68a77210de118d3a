"""Find scripts that the scripted customer cannot play."""

from collections.abc import Iterator

from tau_domains.task import Task
from tau_harness.authoring.check.findings import Flaw
from tau_harness.users.english import is_foreign


def script_flaws(task: Task) -> Iterator[Flaw]:
    """An agent answers in the language of the request, and the scripted customer reads only English."""
    if not task.script:
        return
    for request in task.script.requests:
        wordings = [" ".join([words, *(fact.say for fact in request.facts)]) for words in request.say]
        if foreign := next(filter(is_foreign, [*request.say, *wordings]), None):
            yield Flaw("script_language", f'"{foreign[:80]}" does not seem to be English.', task.id)
            return
