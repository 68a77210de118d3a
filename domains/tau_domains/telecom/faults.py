"""Recognise what is wrong with a phone and its line from the state alone, whichever suite set it up."""

from collections.abc import Callable

from tau_domains import Action, Database
from tau_domains.telecom import phone
from tau_domains.telecom.carrier import bills_of, caller, callers_line, contract_ended
from tau_domains.telecom.phone import device, surroundings

SIM_LOCKED = "the SIM card is locked"
CONTRACT_ENDED = "the suspended line's contract has ended"
NOT_SEARCHED = "the phone has not been restarted to find the network again"

_FAULTS: dict[str, Callable[[Database], object]] = {
    "airplane mode is on": lambda db: device(db)["airplane_mode"],
    "the SIM card is loose": lambda db: device(db)["sim_card_missing"],
    SIM_LOCKED: lambda db: device(db)["sim_card_status"].startswith("locked"),
    "the APN is wrong": lambda db: device(db)["active_apn_settings"]["apn_name"] == "broken",
    "a bill is unpaid": lambda db: bills_of(db, caller(db), "Overdue", "Awaiting Payment"),
    "the line is suspended": lambda db: not surroundings(db)["line_active"],
    CONTRACT_ENDED: lambda db: not surroundings(db)["line_active"] and contract_ended(callers_line(db)),
    NOT_SEARCHED: lambda db: phone.can_connect(db) and device(db)["network_connection_status"] != "connected",
    "mobile data is off": lambda db: not device(db)["data_enabled"],
    "the phone's roaming is off abroad": lambda db: surroundings(db)["is_abroad"] and not device(db)["roaming_enabled"],
    "the line may not roam": lambda db: surroundings(db)["is_abroad"] and not surroundings(db)["roaming_allowed"],
    "the line's data is used up": lambda db: surroundings(db)["mobile_data_usage_exceeded"],
    "Data Saver is on": lambda db: device(db)["data_saver_mode"],
    "the network mode rules out 5G": lambda db: device(db)["network_mode_preference"] != "4g_5g_preferred",
    "a slow VPN is connected": phone.vpn_is_slow,
    "Wi-Fi Calling blocks picture messages": phone.calling_blocks_mms,
    "the APN has no MMSC URL": lambda db: device(db)["active_apn_settings"]["mmsc_url"] is None,
    "the messaging app lacks the SMS permission": lambda db: not phone.messaging_may_use(db, "sms"),
    "the messaging app lacks the storage permission": lambda db: not phone.messaging_may_use(db, "storage"),
}


def faults_in(db: Database) -> list[str]:
    """Describe each thing that can stop or slow service, data or picture messages. Not all matter to every task."""
    return [text for text, holds in _FAULTS.items() if holds(db)]


def diagnosis(db: Database) -> list[Action]:
    """Return calls that show a fault which only a human agent can fix. There are none if there is no such fault."""
    faults = faults_in(db)
    if CONTRACT_ENDED in faults:
        return [Action(name="get_details_by_id", arguments={"id": callers_line(db)["line_id"]})]
    if SIM_LOCKED not in faults:
        return []
    # A loose card hides its lock.
    names = ["reseat_sim_card", "check_sim_status"] if device(db)["sim_card_missing"] else ["check_sim_status"]
    return [Action(name=name, side="customer") for name in names]
