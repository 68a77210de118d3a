"""What is tested: a database, the tools over it, a policy and tasks.

These names are all that a domain needs. Retail and airline are written with them too.
"""

from tau_domains.database import Database
from tau_domains.domain import Domain
from tau_domains.errors import InputError, Refusal
from tau_domains.shared_tools import calculate, transfer_to_human_agents
from tau_domains.task import Action, Note, Task
from tau_domains.tools import tool

__all__ = [
    "Action",
    "Database",
    "Domain",
    "InputError",
    "Note",
    "Refusal",
    "Task",
    "calculate",
    "tool",
    "transfer_to_human_agents",
]
