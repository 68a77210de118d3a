"""Tools that any domain can offer."""

from tau_domains.calculator import evaluate
from tau_domains.database import Database
from tau_domains.tools import tool


@tool
def calculate(db: Database, expression: str) -> str:
    """Work out an arithmetic expression, rounded to two decimal places.

    Args:
        expression: Numbers, spaces, brackets and the operators + - * /, for example '(19.5 + 4) * 2'.
    """
    return str(evaluate(expression))


@tool
def think(db: Database, thought: str) -> str:
    """Write a private note when a step needs working out. It fetches nothing and changes nothing.

    Args:
        thought: The note.
    """
    return ""


@tool
def transfer_to_human_agents(db: Database, summary: str) -> str:
    """Hand the customer over to a human agent. Use it only when the policy calls for a transfer.

    Args:
        summary: What the customer needs, for the person who takes over.
    """
    return "Transfer successful"


HANDOFF = transfer_to_human_agents.name
DONE = "done"
"""The name of the tool with which an agent that has no customer ends the episode."""
