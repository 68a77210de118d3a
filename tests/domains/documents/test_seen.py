"""The account of which documents an agent was shown."""

import pytest

from support.banking import load
from support.commands import EVERYTHING, builtin
from support.documents import ask, library
from tau_domains.documents.seen import what_was_seen
from tau_domains.task import Task

TASK = Task(id="1", instruction="", documents=["fees", "savings"])


@pytest.fixture(scope="module")
def shell():
    return library("terminal_use")


def account(domain, task, *calls):
    return what_was_seen(domain, task, [(name, given, ask(domain, name, **given).text) for name, given in calls])


def test_searches_are_listed_with_what_they_showed():
    calls = [("grep", {"pattern": "abroad|dogs"}), ("transfer_to_human_agents", {"summary": ""}), ("grep", {})]
    seen = account(library("bm25_grep"), TASK, *calls)
    assert seen == ([("grep", "abroad|dogs", ["fees", "pets"]), ("grep", "", [])], ["savings"], [])


@pytest.mark.parametrize(
    ("commands", "unseen", "partly"),
    [
        (["ls", "cat INDEX.md", "grep -l fee *", "grep -c fee *", "head -1 fees.md"], ["fees", "savings"], []),
        (["cat fees.md"], ["savings"], []),
        (["cat -n fees.md savings.md"], [], []),
        (["grep -rn fee ."], [], ["fees", "savings"]),
        (["grep -r -C3 abroad ."], ["savings"], []),
        (["head -3 fees.md"], ["savings"], ["fees"]),
        (["head -3 fees.md", "tail -2 fees.md"], ["savings"], []),
        (["cat cards_lost.md"], ["fees", "savings"], []),  # it shares a line with both
    ],
)
def test_the_shell_shows_a_document_whole_in_part_or_not_at_all(shell, commands, unseen, partly):
    seen = account(shell, TASK, *(("shell", {"command": command}) for command in commands))
    assert (seen.unseen, seen.partly_seen) == (unseen, partly)
    assert [search.query for search in seen.searches] == commands


def test_a_domain_without_documents_has_no_account():
    domain, tasks = builtin()
    assert what_was_seen(domain, tasks[0], []) is None


def test_on_banking_every_required_document_is_recognised_in_the_shell_or_the_policy(checkout):
    domain, tasks = load(checkout, "terminal_use")
    files = {document.id: document.file_name for document in domain.search.documents}
    assert account(domain, tasks["task_053"]).unseen == tasks["task_053"].documents
    required = sorted({key for task in tasks.values() for key in task.documents})[:: 1 if EVERYTHING else 8]
    everything = Task(id="all", instruction="", documents=required)
    seen = account(domain, everything, *(("shell", {"command": f"cat {files[key]}"}) for key in required))
    assert [search.shown for search in seen.searches] == [[key] for key in required]
    assert seen.unseen == seen.partly_seen == []

    domain, tasks = load(checkout, "golden_retrieval")
    assert account(domain, tasks["task_053"]) == ([], [], [])
