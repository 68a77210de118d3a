"""The baseline for telecom. It goes down the support manual, and leaves out the part about roaming.

The procedure is a generator, so that it reads in order. It yields what to say or call, and is sent the answer.
"""

import json
import re
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, TypeVar

from tau_domains import Action
from tau_domains.shared_tools import HANDOFF
from tau_domains.telecom.carrier import contract_ended
from tau_domains.telecom.rules import MOST_REFUEL_GB
from tau_harness.agents import Tools
from tau_harness.agents.baseline.wording import says

T = TypeVar("T")
Steps = Generator[str | Action, str, T]

_LONGEST_MESSAGE = 2000
_TIMES_TO_ASK = 3
_GOODBYE = "That is all I can do. Thank you for calling."


class _NeedsHuman(Exception):
    """The manual calls for a transfer, for this reason."""


class _Stuck(Exception):
    """The customer or a tool did not give what the next step needs."""


class Telecom:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._procedure: Steps[None] | None = None
        self.line: dict[str, Any] = {}
        self.ids: dict[str, str] = {}

    async def reply(self, words: str) -> str:
        words = words[:_LONGEST_MESSAGE]
        with suppress(StopIteration):
            if self._procedure:
                step = self._procedure.send(words)
            else:
                self._procedure = self._serve(words)
                step = next(self._procedure)
            while isinstance(step, Action):
                step = self._procedure.send(await self._tools.call(step.name, step.arguments))
            return step
        return _GOODBYE

    def _serve(self, complaint: str) -> Steps[None]:
        try:
            yield from self._identify(complaint)
            yield from self._restore_service()
            if says(r"picture|photo|mms", complaint):
                yield from self._restore_data()
                yield from self._restore_mms()
            elif says(r"data|internet|speed", complaint):
                yield from self._restore_speed((yield from self._restore_data()))
        except _NeedsHuman as reason:
            yield Action(name=HANDOFF, arguments={"summary": str(reason)})
            yield "You are being transferred to a human agent."
        except _Stuck:
            return

    def _identify(self, complaint: str) -> Steps[None]:
        question = "What is the number of the phone that has the problem?"
        number = yield from _ask_for(r"\d{3}-\d{3}-\d{4}", question, complaint)
        customer = yield from _call("get_customer_by_phone", phone_number=number)
        for key in customer["line_ids"]:
            self.line = yield from _call("get_details_by_id", id=key)
            if self.line["phone_number"] == number:
                self.ids = {"customer_id": customer["customer_id"], "line_id": key}
                return
        raise _Stuck

    def _restore_service(self) -> Steps[None]:
        if self.line["status"] == "Suspended":
            yield from self._lift_suspension()
        shown = yield "What do the icons at the top of your screen show?"
        if says("airplane", shown):
            shown = yield "Please turn airplane mode off."
        if _no_signal(shown):
            sim = yield "Please check the SIM status."
            if says("no sim|missing", sim):
                shown = sim = yield "Please reseat the SIM card, and then check the SIM status."
            if says("locked", sim):
                raise _NeedsHuman("The SIM card is locked.")
        if _no_signal(shown) and says("broken", (yield "Please check the APN settings.")):
            yield "Please reset the APN settings, and then restart the phone."

    def _lift_suspension(self) -> Steps[None]:
        if contract_ended(self.line):
            raise _NeedsHuman("The line is suspended, and its contract has ended.")
        customer_id = self.ids["customer_id"]
        bills = yield from _call("get_bills_for_customer", customer_id=customer_id)
        for bill in (bill for bill in bills if bill["status"] == "Overdue"):
            question = f"Your line is suspended for an overdue bill of ${bill['total_due']:.2f}. Would you like to pay?"
            yield from _ask_for(r"(?i)\b(?:yes|sure|okay|willing)\b", question)
            yield from _call("send_payment_request", customer_id=customer_id, bill_id=bill["bill_id"])
            yield "I have sent a payment request to your phone. Please pay it."
            if (yield from _call("get_details_by_id", id=bill["bill_id"]))["status"] != "Paid":
                raise _Stuck
        yield from _call("resume_line", **self.ids)
        yield "Your line is active again. Please restart your phone."

    def _restore_data(self) -> Steps[str]:
        """Return the customer's report of the last speed test."""
        shown = yield "Please run a speed test."
        for remedy in self.data_remedies():
            if not says("no connection|failed", shown):
                break
            yield from remedy()
            shown = yield "Please run a speed test again."
        return shown

    def data_remedies(self) -> list[Callable[[], Steps[None]]]:
        return [self._switch_data_on, self._refuel]

    def _switch_data_on(self) -> Steps[None]:
        yield "Please make sure that mobile data is on."

    def _refuel(self) -> Steps[None]:
        usage = yield from _call("get_data_usage", **self.ids)
        if float(usage["data_used_gb"]) < float(usage["data_limit_gb"]) + float(usage["data_refueling_gb"]):
            return
        price = (yield from _call("get_details_by_id", id=self.line["plan_id"]))["data_refueling_price_per_gb"]
        question = f"Your data is used up. More costs ${price:.2f} a gigabyte. How much would you like me to add?"
        amount = float((yield from _ask_for(r"(?i)\d{1,3}(?:\.\d{1,3})?(?= ?(?:gb|gig))", question)))
        yield from _call("refuel_data", **self.ids, gb_amount=min(amount, MOST_REFUEL_GB))

    def _restore_speed(self, shown: str) -> Steps[None]:
        if says(r"excellent|no connection", shown):
            return
        yield "Please turn Data Saver off, and set the network mode to 4G/5G preferred."
        if says("poor", (yield "Please check the VPN status.")):
            yield "Please disconnect the VPN."
        yield "Please run a speed test."

    def _restore_mms(self) -> Steps[None]:
        if not says("cannot|can't", (yield "Please try to send a picture message.")):
            return
        if says("2g", (yield "Please check the network mode.")):
            yield "Please set the network mode to 4G/5G preferred."
        if says("not set", (yield "Please turn Wi-Fi Calling off, and check the APN settings.")):
            yield "Please reset the APN settings, and then restart the phone."
        granted = yield "Please check the messaging app's permissions."
        for permission in ("SMS", "storage"):
            if not says(permission, granted):
                yield f"Please grant the messaging app the {permission} permission."
        yield "Please try to send a picture message."


def _call(tool: str, **arguments: Any) -> Steps[Any]:
    result = yield Action(name=tool, arguments=arguments)
    if result.startswith("Error"):
        raise _Stuck
    return json.loads(result) if result.startswith(("{", "[")) else result


def _ask_for(pattern: str, question: str, said: str = "") -> Steps[str]:
    """Ask until the customer's words hold the pattern, and return what matched."""
    for _ in range(_TIMES_TO_ASK):
        if not re.search(pattern, said):
            said = yield question
    if not (found := re.search(pattern, said)):
        raise _Stuck
    return found.group()


def _no_signal(shown: str) -> bool:
    return says("no signal|no service", shown)
