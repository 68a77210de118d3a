"""The parts of a generated task: faults with their remedies, and settings that the customer wants kept."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tau_domains import Action
from tau_domains.database import Record
from tau_domains.generation.chance import Chance
from tau_domains.task import StateCheck


@dataclass
class Case:
    """A task in the making."""

    chance: Chance
    customer: Record
    line: Record
    plan: Record
    refuel_gb: float
    """What the customer asks for if their data is used up."""
    abroad: bool
    setup: list[Action] = field(default_factory=list)
    remedies: list[Action] = field(default_factory=list)
    checks: list[StateCheck] = field(default_factory=list)

    @property
    def ids(self) -> dict[str, str]:
        return {"customer_id": self.customer["customer_id"], "line_id": self.line["line_id"]}

    def prepare(self, function: str, /, **arguments: Any) -> None:
        self.setup.append(Action(name=function, arguments=arguments, side="task"))

    def check(self, function: str, /, **arguments: Any) -> None:
        self.checks.append(StateCheck(name=function, arguments=arguments))


Part = Callable[[Case], None]


def _on_phone(name: str, **arguments: str) -> Action:
    return Action(name=name, arguments=arguments, side="customer")


def airplane_mode(case: Case) -> None:
    case.prepare("turn_airplane_mode_on")
    case.remedies.append(_on_phone("toggle_airplane_mode"))


def loose_sim(case: Case) -> None:
    case.prepare("unseat_sim_card")
    case.remedies.append(_on_phone("reseat_sim_card"))


def locked_sim(case: Case) -> None:
    case.prepare("lock_sim_card", mode=case.chance.pick(("pin", "puk")))


def wrong_apn(case: Case) -> None:
    case.prepare("break_apn_settings")
    case.remedies += [_on_phone("reset_apn_settings"), _on_phone("reboot_device")]


def overdue_bill(case: Case) -> None:
    bill = _suspend(case, contract_ended=False)
    case.remedies += [
        Action(name="send_payment_request", arguments={"customer_id": case.customer["customer_id"], "bill_id": bill}),
        _on_phone("make_payment"),
        Action(name="resume_line", arguments=case.ids),
        _on_phone("reboot_device"),
    ]
    case.check("assert_no_overdue_bill", overdue_bill_id=bill)


def ended_contract(case: Case) -> None:
    _suspend(case, contract_ended=True)


def _suspend(case: Case, *, contract_ended: bool) -> str:
    bill = f"B{case.chance.digits(5)}"
    case.prepare("suspend_line_for_overdue_bill", **case.ids, new_bill_id=bill, contract_ended=contract_ended)
    return bill


def data_off(case: Case) -> None:
    case.prepare("turn_data_off")
    case.remedies.append(_on_phone("toggle_data"))


def data_used_up(case: Case) -> None:
    # Less over the limit than the least that a customer asks for, so that their amount always restores data.
    used = round(case.plan["data_limit_gb"] + case.chance.between(1, 4) / 10, 1)
    case.prepare("set_data_usage", **case.ids, data_used_gb=used)
    case.remedies.append(Action(name="refuel_data", arguments={**case.ids, "gb_amount": case.refuel_gb}))
    case.check("assert_data_refueling_amount", **case.ids, expected_amount=case.refuel_gb)


def travel(case: Case) -> None:
    """Put the customer abroad, with roaming in order on both sides."""
    case.prepare("set_user_location", abroad=True)
    case.prepare("turn_roaming_on")
    case.setup.append(Action(name="enable_roaming", arguments=case.ids))


def line_may_not_roam(case: Case) -> None:
    case.setup.append(Action(name="disable_roaming", arguments=case.ids))
    case.remedies.append(Action(name="enable_roaming", arguments=case.ids))


def phone_may_not_roam(case: Case) -> None:
    case.prepare("turn_roaming_off")
    case.remedies.append(_on_phone("toggle_roaming"))


def data_saver(case: Case) -> None:
    case.prepare("turn_data_saver_mode_on")
    case.remedies.append(_on_phone("toggle_data_saver_mode"))


def slow_mode(case: Case) -> None:
    _wrong_mode(case, case.chance.pick(("2g_only", "3g_only", "4g_only")))


def only_2g(case: Case) -> None:
    _wrong_mode(case, "2g_only")


def _wrong_mode(case: Case, mode: str) -> None:
    case.setup.append(_on_phone("set_network_mode_preference", mode=mode))
    case.remedies.append(_on_phone("set_network_mode_preference", mode="4g_5g_preferred"))


def slow_vpn(case: Case) -> None:
    case.prepare("break_vpn")
    case.remedies.append(_on_phone("disconnect_vpn"))


def wifi_calling(case: Case) -> None:
    case.prepare("set_wifi_calling", enabled=True, mms_over_wifi=True)
    case.remedies.append(_on_phone("toggle_wifi_calling"))


def no_mmsc(case: Case) -> None:
    case.prepare("break_apn_mms_setting")
    case.remedies += [_on_phone("reset_apn_settings"), _on_phone("reboot_device")]


def missing_permission(case: Case) -> None:
    for permission in case.chance.pick((["sms"], ["storage"], ["sms", "storage"])):
        case.prepare("remove_app_permission", app_name="messaging", permission=permission)
        case.remedies.append(_on_phone("grant_app_permission", app_name="messaging", permission=permission))


def keeps_vpn(case: Case) -> None:
    case.setup.append(_on_phone("connect_vpn"))
    case.check("assert_setting_kept", setting="vpn_connected", value=True)


def keeps_data_saver(case: Case) -> None:
    case.prepare("turn_data_saver_mode_on")
    case.check("assert_setting_kept", setting="data_saver_mode", value=True)


def keeps_wifi_calling(case: Case) -> None:
    case.prepare("set_wifi_calling", enabled=True)
    case.check("assert_setting_kept", setting="wifi_calling_enabled", value=True)


def keeps_4g_only(case: Case) -> None:
    case.setup.append(_on_phone("set_network_mode_preference", mode="4g_only"))
    case.check("assert_setting_kept", setting="network_mode_preference", value="4g_only")


CLASHES: dict[Part, Part] = {keeps_vpn: slow_vpn, keeps_4g_only: only_2g}
"""A setting cannot be both wanted and at fault."""
