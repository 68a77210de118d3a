"""The customer's tools, over their phone. A complaint from the phone is an ordinary result, not an error."""

from typing import Annotated, Any, get_args

from pydantic import ValidationError, WithJsonSchema

from tau_domains import Database, Refusal, tool
from tau_domains.database import Record
from tau_domains.telecom import phone
from tau_domains.telecom.phone import device, search, sim_state, status_bar, surroundings
from tau_domains.telecom.records import Apn, NetworkMode

_reads = tool(side="customer")
_writes = tool(writes=True, side="customer")

_ADVICE = {
    "Very Poor": "Connection is very slow. Basic web browsing might be difficult.",
    "Poor": "Connection is slow. Web browsing may be sluggish, streaming difficult.",
    "Fair": "Connection is okay for web browsing and some standard definition streaming.",
    "Good": "Connection is good for most activities, including HD streaming.",
    "Excellent": "Connection is very fast.",
}
_SIM_TEXTS = {
    "active": "Your SIM card is active and working.",
    "missing": "No SIM card detected in the phone.",
    "locked_pin": "The SIM card is locked with a PIN code.",
    "locked_puk": "The SIM card is locked with a PUK code.",
}
# As upstream, the schema lets any object through, and the tool itself turns down a wrong one.
_APN_SCHEMA = WithJsonSchema({"anyOf": [Apn.model_json_schema(), {"additionalProperties": True, "type": "object"}]})


@_reads
def check_status_bar(db: Database) -> str:
    """Look at the icons at the top of the screen: signal, network, data, Wi-Fi, VPN and battery."""
    return status_bar(db)


@_reads
def check_network_status(db: Database) -> str:
    """Open the network screen: airplane mode, SIM, connection, signal, mobile data, roaming and Wi-Fi."""
    state = device(db)
    lines = [
        f"Airplane Mode: {_on_off(state['airplane_mode'])}",
        f"SIM Card Status: {sim_state(db)}",
        f"Cellular Connection: {state['network_connection_status']}",
        f"Cellular Signal: {state['network_signal_strength']}",
        f"Cellular Network Type: {state['network_technology_connected']}",
        f"Mobile Data Enabled: {_yes_no(state['data_enabled'])}",
        f"Data Roaming Enabled: {_yes_no(state['roaming_enabled'])}",
        f"Wi-Fi Radio: {_on_off(state['wifi_enabled'])}",
        f"Wi-Fi Connected: {_yes_no(state['wifi_connected'])}",
    ]
    if state["wifi_connected"]:
        lines.append(f"Connected Wi-Fi Network: {state['wifi_ssid']}")
    return "\n".join(lines)


@_reads
def check_network_mode_preference(db: Database) -> str:
    """See which kinds of network the phone is set to use."""
    return f"Network Mode Preference: {device(db)['network_mode_preference']}"


@_writes
def set_network_mode_preference(db: Database, mode: NetworkMode | str) -> str:
    """Choose which kinds of network the phone uses.

    Args:
        mode: One of 4g_5g_preferred, 4g_only, 3g_only and 2g_only.
    """
    if mode not in (modes := get_args(NetworkMode)):
        choices = f"Please use one of: {', '.join(modes)}"
        return _with_bar(db, f"Failed to set network mode: '{mode}' is not a valid option. {choices}")
    device(db)["network_mode_preference"] = mode
    search(db)
    return _with_bar(db, f"Preferred Network Mode set to: {mode}")


@_reads
def run_speed_test(db: Database) -> str:
    """Measure the speed of mobile data."""
    if (mbps := phone.speed(db)) is None:
        return "Speed test failed: No Connection."
    grade = phone.grade(mbps)
    return f"Speed Test Result: {mbps:.2f} Mbps ({grade}). {_ADVICE[grade]}"


@_writes
def toggle_airplane_mode(db: Database) -> str:
    """Turn airplane mode on if it is off, and off if it is on."""
    state = device(db)
    if not state["airplane_mode"] or state["wifi_enabled"]:
        _drop_wifi(state)
    if not state["airplane_mode"] and state["vpn_connected"]:
        state.update(vpn_connected=False, vpn_details=None)
    return _flip(db, "airplane_mode", "Airplane Mode", searches=True)


@_reads
def check_sim_status(db: Database) -> str:
    """See whether the SIM card is working, missing or locked."""
    return _SIM_TEXTS[sim_state(db)]


@_writes
def reseat_sim_card(db: Database) -> str:
    """Take the SIM card out and put it back in."""
    device(db)["sim_card_missing"] = False
    search(db)
    return _with_bar(db, "SIM card re-seated successfully.")


@_writes
def toggle_data(db: Database) -> str:
    """Turn mobile data on if it is off, and off if it is on."""
    return _flip(db, "data_enabled", "Mobile Data", searches=True)


@_writes
def toggle_roaming(db: Database) -> str:
    """Turn the phone's data roaming on if it is off, and off if it is on."""
    return _flip(db, "roaming_enabled", "Data Roaming", searches=True)


@_reads
def check_data_restriction_status(db: Database) -> str:
    """See whether Data Saver is on."""
    return "Data Saver mode is ON (limits data usage)." if device(db)["data_saver_mode"] else "Data Saver mode is OFF."


@_writes
def toggle_data_saver_mode(db: Database) -> str:
    """Turn Data Saver on if it is off, and off if it is on."""
    return _flip(db, "data_saver_mode", "Data Saver Mode")


@_reads
def check_apn_settings(db: Database) -> str:
    """Read the access point (APN) settings: its name, and the address for picture messages."""
    apn = device(db)["active_apn_settings"]
    return (
        f"Current APN Name: {apn['apn_name']}\nMMSC URL (for picture messages): {apn['mmsc_url'] or 'Not Set'}\n"
        "(These are technical settings, usually best left unchanged.)"
    )


@_writes
def set_apn_settings(db: Database, apn_settings: Annotated[dict[str, Any], _APN_SCHEMA]) -> str:
    """Enter access point (APN) settings by hand.

    Args:
        apn_settings: The values to enter. Any that are left out go back to their defaults.
    """
    try:
        apn = Apn.model_validate(apn_settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(f"Invalid APN setting {first['loc'][0]}: {first['msg']}") from None
    device(db)["active_apn_settings"] = apn.model_dump()
    search(db)
    return _with_bar(db, f"APN settings set to: {apn.apn_name}")


@_writes
def reset_apn_settings(db: Database) -> str:
    """Have the access point (APN) settings go back to their defaults at the next restart."""
    device(db)["active_apn_settings"]["reset_at_reboot"] = True
    search(db)
    return _with_bar(db, "APN settings will reset at reboot.")


@_reads
def check_wifi_status(db: Database) -> str:
    """See whether Wi-Fi is on, and what it is connected to."""
    state = device(db)
    if not state["wifi_enabled"]:
        return "Wi-Fi is turned OFF."
    if not state["wifi_connected"]:
        return "Wi-Fi is ON but not connected to any network."
    return f"Wi-Fi is ON and connected to '{state['wifi_ssid']}'. Signal strength: {state['wifi_signal_strength']}."


@_writes
def toggle_wifi(db: Database) -> str:
    """Turn Wi-Fi on if it is off, and off if it is on."""
    if device(db)["airplane_mode"]:
        return _with_bar(db, "Cannot change Wi-Fi settings while Airplane Mode is ON.")
    if device(db)["wifi_enabled"]:
        _drop_wifi(device(db))
    return _flip(db, "wifi_enabled", "Wi-Fi")


@_reads
def check_wifi_calling_status(db: Database) -> str:
    """See whether Wi-Fi Calling is on."""
    return f"Wi-Fi Calling is currently turned {_on_off(device(db)['wifi_calling_enabled'])}."


@_writes
def toggle_wifi_calling(db: Database) -> str:
    """Turn Wi-Fi Calling on if it is off, and off if it is on."""
    return _flip(db, "wifi_calling_enabled", "Wi-Fi Calling")


@_reads
def check_vpn_status(db: Database) -> str:
    """See whether a VPN is connected, and how well its server performs."""
    state = device(db)
    if not state["vpn_connected"]:
        idle = "VPN is turned ON in settings, but currently not connected."
        return idle if state["vpn_enabled_setting"] else "VPN is turned OFF."
    if not (details := state["vpn_details"]):
        return "VPN is ON and connected (no specific details available)."
    level = details["server_performance"]
    return (
        f"VPN is ON and connected. Details: {{'server_address': {details['server_address']!r}, "
        f"'protocol': {details['protocol']!r}, 'server_performance': <PerformanceLevel.{level.upper()}: {level!r}>}}"
    )


@_writes
def connect_vpn(db: Database) -> str:
    """Connect to the VPN."""
    if device(db)["vpn_connected"]:
        return "VPN already connected."
    performance = db["vpn"]["server"]["performance"]
    details = {"server_address": "192.168.1.1", "protocol": "OpenVPN", "server_performance": performance}
    device(db).update(vpn_connected=True, vpn_details=details)
    return _with_bar(db, "VPN connected successfully.")


@_writes
def disconnect_vpn(db: Database) -> str:
    """Disconnect from the VPN."""
    if not device(db)["vpn_connected"]:
        return _with_bar(db, "No active VPN connection to disconnect.")
    device(db).update(vpn_connected=False, vpn_details=None)
    return _with_bar(db, "VPN disconnected successfully.")


@_reads
def check_installed_apps(db: Database) -> str:
    """List the apps on the phone."""
    return f"The following apps are installed on the phone: {', '.join(device(db)['app_statuses'])}"


@_reads
def check_app_status(db: Database, app_name: str) -> str:
    """Open an app's information screen.

    Args:
        app_name: The app, as the list of installed apps names it.
    """
    if (granted := _granted(db, app_name)) is None:
        return f"App '{app_name}' not found on this phone."
    if not granted:
        return f"Status for App: {app_name}\n - Permissions: None granted."
    return "\n   - ".join([f"Status for App: {app_name}\n - Permissions Granted:", *granted])


@_reads
def check_app_permissions(db: Database, app_name: str) -> str:
    """See what an app is allowed to use.

    Args:
        app_name: The app, as the list of installed apps names it.
    """
    if (granted := _granted(db, app_name)) is None:
        return f"App '{app_name}' not found on this phone."
    if not granted:
        return f"App '{app_name}' currently has no permissions granted."
    return f"App '{app_name}' has permission for: {', '.join(granted)}."


@_writes
def grant_app_permission(db: Database, app_name: str, permission: str) -> str:
    """Allow an app to use something.

    Args:
        app_name: The app, as the list of installed apps names it.
        permission: One of sms, storage, phone and network.
    """
    permission = permission.lower()
    if not (app := device(db)["app_statuses"].get(app_name)):
        return _with_bar(db, f"Error. App '{app_name}' not found. Cannot grant permission.")
    if permission not in app["permissions"]:
        known = f"available permissions: {list(app['permissions'])}"
        return _with_bar(db, f"Error. Permission '{permission}' not tracked for app '{app_name}', {known}")
    app["permissions"][permission] = True
    return _with_bar(db, f"Success. Permission '{permission}' granted to app '{app_name}'.")


@_reads
def can_send_mms(db: Database) -> str:
    """Try to send a picture message (MMS)."""
    return f"Your messaging app {'can' if phone.mms_works(db) else 'cannot'} send MMS messages."


@_writes
def reboot_device(db: Database) -> str:
    """Restart the phone."""
    text = "Restarting network services..."
    if device(db)["active_apn_settings"]["reset_at_reboot"]:
        device(db)["active_apn_settings"] = Apn().model_dump()
        text = f"Resetting APN settings...\n{text}"
    search(db)
    return _with_bar(db, text)


@_reads
def check_payment_request(db: Database) -> str:
    """See whether the carrier has sent a request to pay a bill."""
    if not (request := surroundings(db)["payment_request"]):
        return "No payment request has been made."
    return f"You have a payment request for bill {request['bill_id']} of {request['amount_due']} USD."


@_writes
def make_payment(db: Database) -> str:
    """Pay the bill that the carrier's payment request is for."""
    if not (request := surroundings(db)["payment_request"]):
        return "You do not have a payment request."
    request["paid"] = True
    return f"Payment of {request['amount_due']} USD has been made for bill {request['bill_id']}."


TOOLS = [
    check_status_bar,
    check_network_status,
    check_network_mode_preference,
    set_network_mode_preference,
    run_speed_test,
    toggle_airplane_mode,
    check_sim_status,
    reseat_sim_card,
    toggle_data,
    toggle_roaming,
    check_data_restriction_status,
    toggle_data_saver_mode,
    check_apn_settings,
    set_apn_settings,
    reset_apn_settings,
    check_wifi_status,
    toggle_wifi,
    check_wifi_calling_status,
    toggle_wifi_calling,
    check_vpn_status,
    connect_vpn,
    disconnect_vpn,
    check_installed_apps,
    check_app_status,
    check_app_permissions,
    grant_app_permission,
    can_send_mms,
    reboot_device,
    check_payment_request,
    make_payment,
]


def _flip(db: Database, setting: str, label: str, *, searches: bool = False) -> str:
    state = device(db)
    state[setting] = not state[setting]
    if searches:
        search(db)
    return _with_bar(db, f"{label} is now {_on_off(state[setting])}.")


def _drop_wifi(state: Record) -> None:
    state.update(wifi_connected=False, wifi_ssid=None, wifi_signal_strength="none")


def _granted(db: Database, app_name: str) -> list[str] | None:
    app = device(db)["app_statuses"].get(app_name)
    return [name for name, granted in app["permissions"].items() if granted] if app else None


def _with_bar(db: Database, text: str) -> str:
    return f"{text}\n{status_bar(db)}"


def _on_off(value: bool) -> str:
    return "ON" if value else "OFF"


def _yes_no(value: bool) -> str:
    return "Yes" if value else "No"
