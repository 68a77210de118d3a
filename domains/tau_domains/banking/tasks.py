"""Turn one of Sierra's banking tasks into a `Task`."""

from typing import Any

from tau_domains.banking.policy import REQUIRED
from tau_domains.banking.records import LOGGED_READS, TABLES
from tau_domains.banking.tools.discovery import AGENT_TOOLS, call_discoverable_agent_tool
from tau_domains.database import Tables, thaw
from tau_domains.documents.table import DOCUMENTS
from tau_domains.shared_tools import HANDOFF
from tau_domains.suites.sierra_tasks import from_tau3
from tau_domains.task import Action, Task


def to_task(raw: dict[str, Any], tables: Tables, *, documents_in_policy: bool) -> Task:
    """Convert a task. Its set-up also holds what the server must know of it: which reads to log."""
    task = from_tau3({**raw, "initial_state": {**(raw.get("initial_state") or {}), "initialization_data": None}})
    documents = raw.get("required_documents") or []
    if unknown := set(documents) - tables[DOCUMENTS].keys():
        raise ValueError(f"it requires {min(unknown)}, which is not among the documents")
    setup = _initial_records(raw, tables)
    if reads := _logged_reads(task.actions):
        setup[LOGGED_READS] = {name: {} for name in reads}
    if documents_in_policy:
        setup[REQUIRED] = {key: {} for key in documents}
    # Where calls are graded, the transfer is one of them.
    handoff = not task.required_calls and any(action.name == HANDOFF for action in task.actions)
    return task.model_copy(update={"setup": setup, "documents": documents, "handoff": handoff or None, "source": raw})


def _initial_records(raw: dict[str, Any], tables: Tables) -> Tables:
    """Return the whole records that the task's initial state adds or changes."""
    given = ((raw.get("initial_state") or {}).get("initialization_data") or {}).get("agent_data") or {}
    if unknown := given.keys() - set(TABLES):
        raise ValueError(f"it sets up the table {min(unknown)}, which banking lacks")
    return {
        name: {key: _merged(tables[name].get(key), record) for key, record in ((table or {}).get("data") or {}).items()}
        for name, table in given.items()
    }


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {**thaw(old), **{key: _merged(old.get(key), value) for key, value in new.items()}}


def _logged_reads(actions: list[Action]) -> list[str]:
    called = {a.arguments.get("agent_tool_name") for a in actions if a.name == call_discoverable_agent_tool.name}
    return sorted(name for name, tool in AGENT_TOOLS.items() if name in called and not tool.writes)
