"""Carry out the scripted customer's steps with the phone's tools, and word what the phone showed."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from tau_harness.users.phone_steps import Step

Call = Callable[[str, dict[str, Any]], Awaitable[str]]
"""Calls one of the phone's tools, and returns the result's text."""


class _Topic(NamedTuple):
    name: str
    look: str
    """The tool that shows it."""
    change: str = ""
    """The tool that toggles it, or makes its one change."""
    is_on: str = ""
    """For a switch, what its screen says while it is on."""
    line: str = ""
    """The start of its line, on a screen that shows other things too."""


_TOPICS = {
    "airplane": _Topic("airplane mode", "check_status_bar", "toggle_airplane_mode", "Airplane Mode"),
    "data": _Topic("mobile data", "check_network_status", "toggle_data", "Yes", "Mobile Data"),
    "roaming": _Topic("data roaming", "check_network_status", "toggle_roaming", "Yes", "Data Roaming"),
    "saver": _Topic("Data Saver", "check_data_restriction_status", "toggle_data_saver_mode", "is ON"),
    "calling": _Topic("Wi-Fi Calling", "check_wifi_calling_status", "toggle_wifi_calling", "turned ON"),
    "wifi": _Topic("Wi-Fi", "check_wifi_status", "toggle_wifi", "is ON"),
    "vpn": _Topic("the VPN", "check_vpn_status", "", "ON and connected"),
    "mode": _Topic("the network mode", "check_network_mode_preference", "set_network_mode_preference"),
    "apn": _Topic("the APN settings", "check_apn_settings", "reset_apn_settings"),
    "sim": _Topic("the SIM card", "check_sim_status", "reseat_sim_card"),
    "permissions": _Topic("the app's permissions", "check_app_permissions", "grant_app_permission"),
    "payment": _Topic("the payment request", "check_payment_request", "make_payment"),
    "phone": _Topic("the phone", "check_status_bar", "reboot_device"),
    "apps": _Topic("the installed apps", "check_installed_apps"),
    "network": _Topic("the network status", "check_network_status"),
    "bar": _Topic("the status bar", "check_status_bar"),
    "speed": _Topic("the speed", "run_speed_test"),
    "mms": _Topic("picture messages", "can_send_mms"),
}
_CHANGES = {
    "mode": "set",
    "apn": "reset",
    "sim": "reseat",
    "permissions": "grant",
    "payment": "pay",
    "phone": "restart",
}

TOOLS = frozenset({"connect_vpn", "disconnect_vpn"}.union(*((t.look, t.change) for t in _TOPICS.values())) - {""})
"""Every tool that the customer may use."""

SHOWS_IT_WORKS = {
    "mms": re.compile(r"can send MMS"),
    "speed": re.compile(r"Mbps \(Excellent\)"),
    "bar": re.compile(r"Status Bar: 📶|Cellular Connection: connected"),
}
"""For each kind of problem, what the phone shows once it is gone."""
_TESTS = {"mms": "send MMS", "speed": "Speed [Tt]est", "bar": "Status Bar:|Cellular Connection:"}


def problem_in(complaint: str) -> str:
    """Return the topic whose check shows whether the complaint still holds."""
    if re.search(r"picture|photo|\bmms\b", complaint, re.IGNORECASE):
        return "mms"
    return "speed" if re.search(r"\bdata\b|internet|speed", complaint, re.IGNORECASE) else "bar"


def described(step: Step) -> str:
    """Word a step as something still to do."""
    name = _TOPICS[step.topic].name
    if step.verb in ("on", "off"):
        return f"turn {name} {step.verb}"
    verb = _CHANGES[step.topic] if step.verb == "do" else {"look": "check", "toggle": "toggle"}[step.verb]
    return f"{verb} {name}"


class Handset:
    def __init__(self, call: Call, problem: str) -> None:
        self._call, self._problem = call, problem
        self.last_test = ""
        """The latest result that showed whether the problem is gone, unless something was changed after it."""

    async def perform(self, step: Step) -> str:
        """Take the step, and return the customer's report of it."""
        topic = _TOPICS[step.topic]
        if step.verb == "look":
            return f"I checked {topic.name}: {_quoted(await self._look(topic))}"
        if step.verb == "do":
            return await self._change(step, topic)
        # The tools toggle, so "turn it off" would turn on what is off already.
        screen = await self._look(topic)
        is_on = topic.is_on in screen
        if step.verb == ("on" if is_on else "off"):
            return f"I left {topic.name} alone, as it is already {step.verb}: {_quoted(screen)}"
        tool = topic.change or ("disconnect_vpn" if is_on else "connect_vpn")
        return f"I pressed the switch for {topic.name}: {_quoted(await self._use(tool, changes=True))}"

    async def _look(self, topic: _Topic) -> str:
        arguments = {"app_name": "messaging"} if topic.look == "check_app_permissions" else {}
        screen = await self._use(topic.look, arguments)
        return "\n".join(line for line in screen.splitlines() if line.startswith(topic.line))

    async def _change(self, step: Step, topic: _Topic) -> str:
        arguments = {"mode": step.value} if step.topic == "mode" else {}
        if step.topic == "permissions":
            arguments = dict(zip(("app_name", "permission"), step.value.split(), strict=True))
        return f"I tried to {described(step)}: {_quoted(await self._use(topic.change, arguments, changes=True))}"

    async def _use(self, tool: str, arguments: dict[str, str] | None = None, *, changes: bool = False) -> str:
        result = await self._call(tool, arguments or {})
        if re.search(_TESTS[self._problem], result):
            self.last_test = result
        elif changes:
            self.last_test = ""
        return result


def _quoted(screen: str) -> str:
    return '"' + " / ".join(screen.splitlines()) + '"'
