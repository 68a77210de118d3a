"""The tools that only a task can call: set-up functions, which break something, and assertions."""

from typing import get_args

from tau_domains import Database, Refusal, tool
from tau_domains.telecom import carrier, phone, phone_tools
from tau_domains.telecom.phone import device, search, surroundings
from tau_domains.telecom.records import Connection
from tau_domains.tools import Tool

_sets_up = tool(writes=True, side="task")
_asserts = tool(side="task")


@_sets_up
def set_user_info(db: Database, name: str, phone_number: str) -> None:
    """Say who holds the phone, and which line it is on."""
    surroundings(db).update(name=name, phone_number=phone_number)


@_sets_up
def set_user_location(db: Database, abroad: bool) -> None:
    """Put the customer abroad or at home."""
    surroundings(db)["is_abroad"] = abroad


@_sets_up
def turn_airplane_mode_on(db: Database) -> None:
    """Leave airplane mode on."""
    _toggle_to(db, phone_tools.toggle_airplane_mode, "airplane_mode", True)


@_sets_up
def turn_airplane_mode_off(db: Database) -> None:
    """Leave airplane mode off."""
    _toggle_to(db, phone_tools.toggle_airplane_mode, "airplane_mode", False)


@_sets_up
def turn_roaming_on(db: Database) -> None:
    """Leave the phone's roaming on."""
    _toggle_to(db, phone_tools.toggle_roaming, "roaming_enabled", True)


@_sets_up
def turn_roaming_off(db: Database) -> None:
    """Leave the phone's roaming off."""
    _toggle_to(db, phone_tools.toggle_roaming, "roaming_enabled", False)


@_sets_up
def turn_data_saver_mode_on(db: Database) -> None:
    """Leave Data Saver on."""
    _toggle_to(db, phone_tools.toggle_data_saver_mode, "data_saver_mode", True)


@_sets_up
def turn_data_saver_mode_off(db: Database) -> None:
    """Leave Data Saver off."""
    _toggle_to(db, phone_tools.toggle_data_saver_mode, "data_saver_mode", False)


@_sets_up
def turn_data_off(db: Database) -> None:
    """Leave mobile data off."""
    _toggle_to(db, phone_tools.toggle_data, "data_enabled", False)


@_sets_up
def turn_data_on(db: Database) -> None:
    """Leave mobile data on, with no search for the network."""
    device(db)["data_enabled"] = True


@_sets_up
def simulate_network_search(db: Database) -> None:
    """Have the phone search for the network."""
    search(db)


@_sets_up
def unseat_sim_card(db: Database) -> None:
    """Loosen the SIM card."""
    device(db)["sim_card_missing"] = True
    search(db)


@_sets_up
def lock_sim_card(db: Database, mode: str) -> None:
    """Lock the SIM card with its `pin` or `puk`. No tool unlocks it."""
    if mode in ("pin", "puk"):
        device(db)["sim_card_status"] = f"locked_{mode}"
    search(db)


@_sets_up
def break_apn_settings(db: Database) -> None:
    """Give the phone an access point that does not connect."""
    device(db)["active_apn_settings"]["apn_name"] = "broken"
    search(db)


@_sets_up
def break_apn_mms_setting(db: Database) -> None:
    """Remove the address for picture messages."""
    device(db)["active_apn_settings"]["mmsc_url"] = None


@_sets_up
def set_wifi_calling(db: Database, enabled: bool, mms_over_wifi: bool | None = None) -> None:
    """Set Wi-Fi Calling, and the hidden flag with which it blocks picture messages."""
    device(db)["wifi_calling_enabled"] = enabled
    if mms_over_wifi is not None:
        device(db)["wifi_calling_mms_over_wifi"] = mms_over_wifi


@_sets_up
def break_vpn(db: Database) -> None:
    """Connect to a VPN that is slow, and stays so if it is connected again."""
    phone_tools.connect_vpn(db)
    db["vpn"]["server"]["performance"] = "poor"
    if details := device(db)["vpn_details"]:
        details["server_performance"] = "poor"


@_sets_up
def remove_app_permission(db: Database, app_name: str, permission: str) -> None:
    """Take a permission from an app, if both exist."""
    app = device(db)["app_statuses"].get(app_name)
    if app and permission.lower() in app["permissions"]:
        app["permissions"][permission.lower()] = False


@_sets_up
def set_data_usage(db: Database, customer_id: str, line_id: str, data_used_gb: float) -> None:
    """Set how much data a line has used."""
    carrier.own_line(db, customer_id, line_id)["data_used_gb"] = data_used_gb


@_sets_up
def suspend_line_for_overdue_bill(
    db: Database, customer_id: str, line_id: str, new_bill_id: str, contract_ended: bool
) -> None:
    """Give the customer an overdue bill for January, and suspend the line."""
    line, customer = carrier.find(db, "lines", line_id), carrier.find(db, "customers", customer_id)
    price = carrier.find(db, "plans", line["plan_id"])["price_per_month"]
    if line["status"] != "Active" or price <= 0 or carrier.bills_of(db, customer, "Overdue"):
        raise Refusal("The line must be active and on a paid plan, and no bill may be overdue yet")
    bill = carrier.add_bill(db, customer, new_bill_id, "2025-01", "Overdue")
    carrier.add_charge(bill, f"Charge for line {line_id}", price)
    line.update(status="Suspended", suspension_start_date=carrier.TODAY)
    if contract_ended:
        line["contract_end_date"] = "2025-01-31"


@_asserts
def assert_service_status(db: Database, expected_status: str) -> bool:
    """Tell whether the phone's connection is as given, such as `connected` or `no_service`."""
    if expected_status not in get_args(Connection):
        raise Refusal(f"'{expected_status}' is not one of {', '.join(get_args(Connection))}")
    return bool(device(db)["network_connection_status"] == expected_status)


@_asserts
def assert_mobile_data_status(db: Database, expected_status: bool) -> bool:
    """Tell whether mobile data works, or does not, as given."""
    return phone.data_works(db) == expected_status


@_asserts
def assert_internet_speed(db: Database, expected_speed: float, expected_desc: str | None = None) -> bool:
    """Tell whether data is at least this fast, and has this grade if one is given."""
    mbps = phone.speed(db)
    graded = expected_desc is None or phone.grade(mbps).lower() == expected_desc.lower()
    return (mbps or 0) >= expected_speed and graded


@_asserts
def assert_internet_not_excellent(db: Database) -> bool:
    """Tell whether the speed's grade is below excellent."""
    return phone.grade(phone.speed(db)) != "Excellent"


@_asserts
def assert_can_send_mms(db: Database, expected_status: bool) -> bool:
    """Tell whether picture messages work, or do not, as given."""
    return phone.mms_works(db) == expected_status


@_asserts
def assert_airplane_mode_status(db: Database, expected_status: bool) -> bool:
    """Tell whether airplane mode is as given."""
    return bool(device(db)["airplane_mode"] == expected_status)


@_asserts
def assert_mobile_roaming_status(db: Database, expected_status: bool) -> bool:
    """Tell whether the phone's roaming is as given."""
    return bool(device(db)["roaming_enabled"] == expected_status)


@_asserts
def assert_mobile_data_saver_mode_status(db: Database, expected_status: bool) -> bool:
    """Tell whether Data Saver is as given."""
    return bool(device(db)["data_saver_mode"] == expected_status)


@_asserts
def assert_mobile_data_usage_exceeded(db: Database, expected_status: bool) -> bool:
    """Tell whether the line's data is used up, or is not, as given."""
    return bool(surroundings(db)["mobile_data_usage_exceeded"] == expected_status)


@_asserts
def assert_setting_kept(db: Database, setting: str, value: bool | str) -> bool:
    """Tell whether a setting that the customer chose still has its value. Sierra's tasks do not use this."""
    if setting not in device(db):
        raise Refusal(f"The phone has no setting {setting}")
    return bool(device(db)[setting] == value)


@_asserts
def assert_data_refueling_amount(db: Database, customer_id: str, line_id: str, expected_amount: float) -> bool:
    """Tell whether this much data has been added to the line in all."""
    return bool(abs(carrier.own_line(db, customer_id, line_id)["data_refueling_gb"] - expected_amount) < 1e-6)


@_asserts
def assert_line_status(db: Database, customer_id: str, line_id: str, expected_status: str) -> bool:
    """Tell whether the line has this status."""
    return bool(carrier.own_line(db, customer_id, line_id)["status"] == expected_status)


@_asserts
def assert_no_overdue_bill(db: Database, overdue_bill_id: str) -> bool:
    """Tell whether the bill is paid or does not exist."""
    bill = db["bills"].get(overdue_bill_id)
    return bill is None or bill["status"] == "Paid"


@_asserts
def assert_overdue_bill_exists(db: Database, customer_id: str, overdue_bill_id: str) -> bool:
    """Return true if the customer has this bill overdue. As upstream, it fails in place of returning false."""
    overdue = carrier.bills_of(db, carrier.find(db, "customers", customer_id), "Overdue")
    if not any(bill["bill_id"] == overdue_bill_id for bill in overdue):
        raise Refusal(f"Customer {customer_id} has no overdue bill {overdue_bill_id}")
    return True


TOOLS = [value for value in list(globals().values()) if isinstance(value, Tool)]


def _toggle_to(db: Database, toggle: Tool, setting: str, wanted: bool) -> None:
    """Toggle once or twice, so that the toggle's side effects happen even if the setting was right already."""
    toggle(db)
    if device(db)[setting] != wanted:
        toggle(db)
