"""How the customer's phone behaves: what it connects to, what works, and what its status bar shows."""

from tau_domains.database import Database, Record

_TECHNOLOGIES = {"4g_only": "4G", "3g_only": "3G", "2g_only": "2G"}
_MBPS = {"2G": 0.25, "3G": 3.0, "4G": 55.0, "5G": 275.0, "none": 0.0}
_SIGNAL_FACTORS = {"poor": 0.2, "fair": 0.5, "good": 0.8, "excellent": 1.0}
_GRADES = ((1, "Very Poor"), (5, "Poor"), (25, "Fair"), (100, "Good"))
_SIGNAL_ICONS = {
    "none": "📵 No Signal",
    "poor": "📶¹ Poor",
    "fair": "📶² Fair",
    "good": "📶³ Good",
    "excellent": "📶⁴ Excellent",
}


def device(db: Database) -> Record:
    return db["user"]["device"]


def surroundings(db: Database) -> Record:
    return db["user"]["surroundings"]


def sim_state(db: Database) -> str:
    return "missing" if device(db)["sim_card_missing"] else str(device(db)["sim_card_status"])


def can_connect(db: Database) -> bool:
    """Tell whether a search would find the network."""
    phone = device(db)
    blocked = phone["airplane_mode"] or phone["active_apn_settings"]["apn_name"] == "broken"
    return sim_state(db) == "active" and not blocked and surroundings(db)["line_active"]


def search(db: Database) -> None:
    """Look for the network. Between searches the phone keeps the connection that it had."""
    phone, signals = device(db), surroundings(db)["signal_strength"]
    connection, technology, signal = "no_service", "none", "none"
    if can_connect(db):
        fastest = "4G" if signals.get("5G", "none") == "none" else "5G"
        technology = _TECHNOLOGIES.get(phone["network_mode_preference"], fastest)
        connection, signal = "connected", signals.get(technology, "none")
    phone.update(
        network_connection_status=connection, network_technology_connected=technology, network_signal_strength=signal
    )


def data_works(db: Database) -> bool:
    phone, around = device(db), surroundings(db)
    return not (
        phone["airplane_mode"]
        or phone["network_signal_strength"] == "none"
        or phone["network_connection_status"] == "no_service"
        or (around["is_abroad"] and not (phone["roaming_enabled"] and around["roaming_allowed"]))
        or not phone["data_enabled"]
        or around["mobile_data_usage_exceeded"]
    )


def vpn_is_slow(db: Database) -> bool:
    phone = device(db)
    return bool(phone["vpn_connected"] and (phone["vpn_details"] or {}).get("server_performance") == "poor")


def speed(db: Database) -> float | None:
    """Return the speed in Mbps, or None with no data."""
    if not data_works(db):
        return None
    phone = device(db)
    slowdown = (0.1 if vpn_is_slow(db) else 1.0) * (0.2 if phone["data_saver_mode"] else 1.0)
    top = _MBPS[phone["network_technology_connected"]] * _SIGNAL_FACTORS[phone["network_signal_strength"]]
    return round(top * slowdown, 2)


def grade(mbps: float | None) -> str:
    if mbps is None:
        return "No Connection"
    return next((word for limit, word in _GRADES if mbps < limit), "Excellent")


def messaging_may_use(db: Database, permission: str) -> bool:
    app = device(db)["app_statuses"].get("messaging")
    return bool(app and app["permissions"][permission])


def calling_blocks_mms(db: Database) -> bool:
    return bool(device(db)["wifi_calling_enabled"] and device(db)["wifi_calling_mms_over_wifi"])


def mms_works(db: Database) -> bool:
    return (
        data_works(db)
        and device(db)["network_technology_connected"] != "2G"
        and not calling_blocks_mms(db)
        and device(db)["active_apn_settings"]["mmsc_url"] is not None
        and messaging_may_use(db, "sms")
        and messaging_may_use(db, "storage")
    )


def status_bar(db: Database) -> str:
    phone = device(db)
    parts = ["✈️ Airplane Mode"] if phone["airplane_mode"] else _cellular_icons(phone)
    if phone["wifi_enabled"] and phone["wifi_connected"]:
        parts.append(f"📡 Connected to {phone['wifi_ssid']}" if phone["wifi_ssid"] else "📡 Enabled")
    if phone["vpn_connected"]:
        parts.append("🔒 VPN Connected")
    return "Status Bar: " + " | ".join([*parts, f"🔋 {phone['battery_level']}%"])


def _cellular_icons(phone: Record) -> list[str]:
    icons = [_SIGNAL_ICONS[phone["network_signal_strength"]]]
    if (technology := phone["network_technology_connected"]) != "none":
        icons.append(technology)
    if technology == "none" or not phone["data_enabled"]:
        return [*icons, "📵 Data Disabled"]
    icons.append("📱 Data Enabled")
    return [*icons, "🔽 Data Saver"] if phone["data_saver_mode"] else icons
