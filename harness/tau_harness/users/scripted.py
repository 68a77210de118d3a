"""A customer who follows a script and needs no model.

Each turn has three steps: `intents` reads the agent's message, `moves` chooses a move, and `phrases` words it.
"""

from tau_domains.generation.chance import Chance
from tau_domains.script import Script
from tau_harness.users.intents import hear
from tau_harness.users.moves import MAX_TURNS_PER_REQUEST, Customer
from tau_harness.users.phrases import phrase

__all__ = ["MAX_TURNS_PER_REQUEST", "VERSION", "ScriptedUser"]

VERSION = 4
"""Part of a run's identity. Raise it with any change to what the customer says."""


class ScriptedUser:
    def __init__(self, script: Script, chance: Chance) -> None:
        self._customer, self._chance = Customer(script, chance), chance

    async def reply(self, message: str) -> str:
        return " ".join(phrase(line, self._chance) for line in self._customer.move(hear(message)))
