"""Generate the carrier's records from a seed. Nothing is broken here: each task sets up its own faults."""

from tau_domains.database import Record, Tables
from tau_domains.generation import people
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import total
from tau_domains.telecom.records import RECORDS, carrier_tables, phone_tables

CUSTOMERS = 120

_PLANS = (("Starter", 3, 6), ("Everyday", 8, 12), ("Streamer", 18, 25), ("Household", 30, 50))  # and GB, least to most
_HANDSETS = ("Aurora 7", "Aurora 8 Mini", "Kite S", "Kite S Plus", "Pebble 3", "Vantage One")


def generate(seed: int) -> Tables:
    chance = Chance("telecom", seed, "data")
    lists: dict[str, list[Record]] = {table: [] for table in RECORDS}
    lists["plans"] = [_plan(chance, number, *plan) for number, plan in enumerate(_PLANS, 1)]
    numbers = [f"555-{n // 100 + 200}-01{n % 100:02}" for n in chance.sample(range(4000), 3 * CUSTOMERS)]
    for person in people.customers(chance, CUSTOMERS):
        lines = [_add_line(lists, chance, numbers.pop()) for _ in range(chance.weighted({1: 1, 2: 2, 3: 2}))]
        if len(lines) > 1:
            _add_decoy(lists, chance, chance.pick(lines))
        _add_customer(lists, chance, person, lines)
    return carrier_tables(lists) | phone_tables({})


def _plan(chance: Chance, number: int, name: str, least: int, most: int) -> Record:
    return {
        "plan_id": f"P{2000 + number}",
        "name": name,
        "data_limit_gb": chance.between(least, most),
        "price_per_month": 15 * number + chance.between(5, 15),
        "data_refueling_price_per_gb": chance.between(12 - 2 * number, 14 - 2 * number) / 2,
    }


def _add_line(lists: dict[str, list[Record]], chance: Chance, phone_number: str) -> Record:
    number, plan = 2001 + len(lists["lines"]), chance.pick(lists["plans"])
    device = {
        "device_id": f"D{number}",
        "device_type": "phone",
        "model": chance.pick(_HANDSETS),
        "imei": chance.digits(15),
        "is_esim_capable": chance.happens(0.7),
        "activated": True,
        "activation_date": f"{_day(chance, 2024)} 12:00:00",
    }
    line = {
        "line_id": f"L{number}",
        "phone_number": phone_number,
        "status": "Active",
        "plan_id": plan["plan_id"],
        "device_id": device["device_id"],
        "data_used_gb": round(plan["data_limit_gb"] * chance.between(10, 96) / 100, 1),
        "roaming_enabled": chance.happens(0.3),
        "contract_end_date": _day(chance, chance.between(2026, 2027)),
    }
    lists["devices"].append(device)
    lists["lines"].append(line)
    return line


def _add_decoy(lists: dict[str, list[Record]], chance: Chance, line: Record) -> None:
    """Sometimes give a line that nobody calls about a problem, to catch an agent that reads the wrong one."""
    if chance.happens(0.3):
        line["data_used_gb"] = round(_plan_of(lists, line)["data_limit_gb"] + chance.between(1, 9) / 10, 1)
    elif chance.happens(0.2):
        line.update(status="Suspended", suspension_start_date=f"2025-02-{chance.between(2, 20):02}")


def _add_customer(lists: dict[str, list[Record]], chance: Chance, person: Record, lines: list[Record]) -> None:
    key, address = f"C{2001 + len(lists['customers'])}", person["address"]
    bills = [
        _add_bill(lists, key, lines, "2025-02", 28, chance.weighted({"Paid": 9, "Disputed": 1})),
        _add_bill(lists, key, lines, "2025-03", 31, "Draft"),
    ]
    card = {
        "method_type": chance.pick(("Credit Card", "Debit Card")),
        "account_number_last_4": chance.digits(4),
        "expiration_date": f"{chance.between(1, 12):02}/{chance.between(2026, 2029)}",
    }
    customer = {
        "customer_id": key,
        "full_name": " ".join(person["name"].values()),
        "date_of_birth": _day(chance, chance.between(1948, 2004)),
        "email": person["email"],
        "phone_number": lines[0]["phone_number"],
        "address": {
            "street": address["address1"],
            "city": address["city"],
            "state": address["state"],
            "zip_code": address["zip"],
        },
        "account_status": "Active",
        "payment_methods": [card],
        "line_ids": [line["line_id"] for line in lines],
        "bill_ids": bills,
        "created_at": f"{_day(chance, chance.between(2022, 2023))} 09:30:00",
    }
    lists["customers"].append(customer)


def _add_bill(
    lists: dict[str, list[Record]], customer_id: str, lines: list[Record], month: str, days: int, status: str
) -> str:
    key = f"B{2001 + len(lists['bills'])}"
    items = [
        {
            "description": f"Monthly plan for line {line['line_id']}",
            "amount": _plan_of(lists, line)["price_per_month"],
            "date": f"{month}-01",
            "item_type": "Charge",
        }
        for line in lines
    ]
    bill = {
        "bill_id": key,
        "customer_id": customer_id,
        "period_start": f"{month}-01",
        "period_end": f"{month}-{days}",
        "issue_date": f"{month}-01",
        "total_due": total(item["amount"] for item in items),
        "due_date": f"{month}-15",
        "line_items": items,
        "status": status,
    }
    lists["bills"].append(bill)
    return key


def _plan_of(lists: dict[str, list[Record]], line: Record) -> Record:
    return next(plan for plan in lists["plans"] if plan["plan_id"] == line["plan_id"])


def _day(chance: Chance, year: int) -> str:
    return f"{year}-{chance.between(1, 12):02}-{chance.between(1, 28):02}"
