"""The shapes of telecom's records. Results list a record's keys in the order given here."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from tau_domains.database import Record, Tables

Date = Annotated[str, BeforeValidator(str)]
Timestamp = Annotated[str, BeforeValidator(lambda value: str(value).replace("T", " "))]
Signal = Literal["none", "poor", "fair", "good", "excellent"]
NetworkMode = Literal["4g_5g_preferred", "4g_only", "3g_only", "2g_only"]
Connection = Literal["connected", "no_service", "searching", "emergency_only"]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Plan(_Model):
    plan_id: str
    name: str
    data_limit_gb: float
    price_per_month: float
    data_refueling_price_per_gb: float


class Address(_Model):
    street: str
    city: str
    state: str
    zip_code: str


class PaymentMethod(_Model):
    method_type: str
    account_number_last_4: str
    expiration_date: str


class Customer(_Model):
    customer_id: str
    full_name: str
    date_of_birth: Date
    email: str
    phone_number: str
    address: Address
    account_status: Literal["Active", "Suspended", "Pending Verification", "Closed"]
    payment_methods: list[PaymentMethod] = []
    line_ids: list[str] = []
    bill_ids: list[str] = []
    created_at: Timestamp
    last_extension_date: Date | None = None
    goodwill_credit_used_this_year: float = 0.0


class Line(_Model):
    line_id: str
    phone_number: str
    status: Literal["Active", "Suspended", "Pending Activation", "Closed"]
    plan_id: str
    device_id: str | None = None
    data_used_gb: float = 0.0
    data_refueling_gb: float = 0.0
    roaming_enabled: bool = False
    contract_end_date: Date | None = None
    last_plan_change_date: Date | None = None
    last_sim_replacement_date: Date | None = None
    suspension_start_date: Date | None = None


class BillItem(_Model):
    description: str
    amount: float
    date: Date
    item_type: str


class Bill(_Model):
    bill_id: str
    customer_id: str
    period_start: Date
    period_end: Date
    issue_date: Date
    total_due: float
    due_date: Date
    line_items: list[BillItem] = []
    status: Literal["Draft", "Issued", "Awaiting Payment", "Paid", "Overdue", "Disputed"]


class Device(_Model):
    """The carrier's note of a handset. It says nothing about the state of the customer's phone."""

    device_id: str
    device_type: str
    model: str
    imei: str | None = None
    is_esim_capable: bool
    activated: bool = False
    activation_date: Timestamp | None = None
    last_esim_transfer_date: Timestamp | None = None


RECORDS: dict[str, type[BaseModel]] = {
    "plans": Plan,
    "customers": Customer,
    "lines": Line,
    "bills": Bill,
    "devices": Device,
}
"""The carrier's tables."""


class Apn(_Model):
    apn_name: Literal["internet", "broken"] = "internet"
    reset_at_reboot: bool = False
    mms_apn: str | None = "mms"
    mmsc_url: str | None = "http://mms.carrier.com/mms/wapenc"
    mms_proxy: str | None = None
    mms_port: int | None = None


class Permissions(_Model):
    sms: bool = False
    storage: bool = False
    phone: bool = False
    network: bool = False


class App(_Model):
    app_name: str
    permissions: Permissions


class Phone(_Model):
    sim_card_status: Literal["active", "locked_pin", "locked_puk", "missing"] = "active"
    sim_card_missing: bool = False
    airplane_mode: bool = False
    network_signal_strength: Signal = "good"
    network_technology_connected: Literal["none", "2G", "3G", "4G", "5G"] = "5G"
    network_connection_status: Connection = "connected"
    battery_level: int = 80
    data_enabled: bool = True
    roaming_enabled: bool = False
    network_mode_preference: NetworkMode = "4g_5g_preferred"
    active_apn_settings: Apn = Apn()
    wifi_enabled: bool = False
    wifi_connected: bool = False
    wifi_ssid: str | None = None
    wifi_signal_strength: Signal = "none"
    wifi_calling_enabled: bool = False
    wifi_calling_mms_over_wifi: bool = False
    data_saver_mode: bool = False
    vpn_enabled_setting: bool = False
    vpn_connected: bool = False
    vpn_details: dict[str, str] | None = None
    app_statuses: dict[str, App] = {
        "messaging": App(app_name="messaging", permissions=Permissions(sms=True, storage=True, phone=True)),
        "browser": App(app_name="browser", permissions=Permissions(storage=True, network=True)),
    }


class Surroundings(_Model):
    name: str | None = None
    phone_number: str | None = None
    is_abroad: bool = False
    roaming_allowed: bool = False
    signal_strength: dict[str, Signal] = {"2G": "poor", "3G": "fair", "4G": "good", "5G": "excellent"}
    mobile_data_usage_exceeded: bool = False
    line_active: bool = True
    payment_request: dict[str, Any] | None = None


def carrier_tables(lists: dict[str, list[Record]]) -> Tables:
    """Check lists of records, fill in what they leave out, and key each by its id."""
    tables: Tables = {}
    for table, shape in RECORDS.items():
        records = [shape.model_validate(record).model_dump() for record in lists[table]]
        if not records:
            raise ValueError(f"the table {table} holds no records")
        tables[table] = {next(iter(record.values())): record for record in records}
    return tables


def phone_tables(given: dict[str, Record]) -> Tables:
    """Return the tables of the customer's side, with defaults for whatever is not given."""
    return {
        "user": {
            "device": Phone.model_validate(given.get("device", {})).model_dump(),
            "surroundings": Surroundings.model_validate(given.get("surroundings", {})).model_dump(),
        },
        # Upstream keeps this outside its databases, where it leaks from one episode into the next.
        "vpn": {"server": {"performance": "excellent"}},
    }
