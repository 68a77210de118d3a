"""Load Sierra's telecom suite, in each of its modes and with either support policy."""

import hashlib
import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, cast

from tau_domains import Action, Database, Domain, Task, tool
from tau_domains.database import Tables
from tau_domains.domain import Mode
from tau_domains.shared_tools import HANDOFF
from tau_domains.suites import tau3_words
from tau_domains.suites.checkout import not_empty
from tau_domains.suites.sierra_tasks import from_tau3
from tau_domains.suites.tau3 import Tau3Source
from tau_domains.suites.tau3_tools import Toolkit
from tau_domains.task import Side
from tau_domains.telecom import faults
from tau_domains.telecom.carrier import customer_with_number
from tau_domains.telecom.records import carrier_tables, phone_tables

_FAMILIES = {"mobile_data_issue": "data", "service_issue": "service", "mms_issue": "mms"}
_CODE = "src/tau2/domains/telecom"
_SUPPORT_FILES = {
    ("manual", False): "tech_support_manual.md",
    ("manual", True): "tech_support_manual.md",
    ("workflow", False): "tech_support_workflow.md",
    ("workflow", True): "tech_support_workflow_solo.md",
}


@tool
def done(db: Database) -> str:
    """Say that the ticket is dealt with. Call it on its own, after everything else."""
    return "###STOP###"


class TelecomTau3Source(Tau3Source):
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "mode": ("default", "solo", "plan"),
        "policy": ("manual", "workflow"),
    }

    @property
    def solo(self) -> bool:
        """Whether there is no customer, and the agent holds the phone."""
        return self.options.get("mode") == "solo"

    def declaration(self) -> Domain:
        declared = replace(super().declaration(), mode=cast(Mode, self.options.get("mode", "default")))
        if not self.solo:
            return declared
        tools = [replace(entry, side="agent") if entry.side == "customer" else entry for entry in declared.tools]
        return replace(declared, tools=[*tools, done])

    def domain(self) -> Domain:
        main = self.read(self.path("main_policy_solo.md" if self.solo else "main_policy.md"), not_empty)
        support = self.read(self.path(_SUPPORT_FILES[self.options.get("policy", "manual"), self.solo]), not_empty)
        policy = f"<main_policy>\n{main}\n</main_policy>\n<tech_support_policy>\n{support}\n</tech_support_policy>"
        return self.restored(policy, self._toml("db.toml", carrier_tables) | self._toml("user_db.toml", phone_tables))

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        """Return a split's tasks. Only a changed checkout has each one's set-up tried first, which takes seconds."""
        wanted = self._splits().get((split or self.default_split).lower())
        if wanted is None or self.altered():
            return super().tasks(domain, split, count)
        entries = self.read(self.path("tasks.json"), json.loads)
        return [self.task(domain, raw) for raw in entries if raw["id"] in wanted]

    def data_texts(self) -> dict[str, str]:
        if self.solo:
            return {}
        return {"user_guidelines": self.read("data/tau2/user_simulator/simulation_guidelines_tools.md", not_empty)}

    def toolkits(self) -> dict[Side, list[Toolkit]]:
        carrier = Toolkit(f"{_CODE}/tools.py", "TelecomTools")
        phone = Toolkit(f"{_CODE}/user_tools.py", "TelecomUserTools", (f"{_CODE}/user_data_model.py",))
        return {"agent": [carrier, phone, tau3_words.DONE]} if self.solo else {"agent": [carrier], "customer": [phone]}

    def read_words(self) -> dict[str, str]:
        readers = {"solo": tau3_words.solo_texts, "plan": tau3_words.plan_texts}
        read = readers.get(self.options.get("mode", ""))
        return super().read_words() | (self.read(tau3_words.AGENT_FILE, read) if read else {})

    def task(self, domain: Domain, raw: dict[str, Any]) -> Task:
        task = from_tau3(raw, domain)
        family = task.id.partition("]")[0].removeprefix("[")
        fields: dict[str, Any] = {
            "short_id": f"{_FAMILIES.get(family, 'task')}_{hashlib.sha256(task.id.encode()).hexdigest()[:7]}",
            "ticket": raw.get("ticket"),
            "handoff": any(action.name == HANDOFF for action in task.actions),
            "kind": family if family in _FAMILIES else "",
            "customer": _customer(domain, task.setup_actions),
        }
        if self.solo:
            for name in ("actions", "setup_actions", "required_calls"):
                fields[name] = _for_solo(domain, getattr(task, name))
        task = task.model_copy(update=fields)
        # In plan mode the agent is told to transfer, and has nothing to find out.
        if not (task.handoff and task.customer) or self.options.get("mode") == "plan":
            return task
        shown_by = faults.diagnosis(domain.open(domain.setup_of(task)))
        return task.model_copy(update={"diagnosis": _for_solo(domain, shown_by) if self.solo else shown_by})

    def _toml(self, name: str, convert: Callable[[dict[str, Any]], Tables]) -> Tables:
        return self.read(self.path(name), lambda text: convert(tomllib.loads(not_empty(text))))


def _for_solo(domain: Domain, calls: list[Action]) -> list[Action]:
    return [call.model_copy(update={"side": "agent"}) if call.name in domain.offered else call for call in calls]


def _customer(domain: Domain, setup: list[Action]) -> str | None:
    numbers = [action.arguments["phone_number"] for action in setup if action.name == "set_user_info"]
    customer = customer_with_number(domain.open(), numbers[-1]) if numbers else None
    return customer["customer_id"] if customer else None
