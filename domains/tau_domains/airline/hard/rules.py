"""The airline's handbook as code. Each ruling gives the call that is due, from the records as they stand."""

from tau_domains.airline.hard import terms
from tau_domains.airline.hard.itineraries import layover, minutes
from tau_domains.airline.hard.tools import fares
from tau_domains.database import Database, Record
from tau_domains.generation import bulletins
from tau_domains.generation.days import TODAY, YEAR, age, weekday
from tau_domains.generation.handbook import figure, fixed_figures
from tau_domains.generation.households import all_notes, household, notes, promised
from tau_domains.generation.long_story import Ruling, call
from tau_domains.task import Action

_BASIC = "basic_economy"


def cancellation(db: Database, trip: Record, reason: str) -> Ruling:
    fixed, twists = fixed_figures(db), [*_notes(db, trip), *_notes(db, trip, "cancellation")]
    kept, refund_to, waiver, refusal = 0, "original_payment", False, None
    if age(trip["booked_on"]) <= fixed["cooling_days"] and trip["channel"] != fixed["agency"]:
        twists.append("just booked")
    elif _rescheduled(db, trip):
        pass
    elif _insured(db, trip, reason):
        kept = figure(db, terms.DEDUCTIBLE, trip["insurance"]["plan"], on=trip["booked_on"])
        twists.append("insured")
    else:
        kept, waiver = _fee(db, trip, terms.CANCELLATION, "cancellation")
        refund_to, refusal = "travel_credit", "This fare cannot be cancelled." if trip["cabin"] == _BASIC else None
        twists.append("membership waiver" if waiver else f"fee ${kept}")
    extra = {} if refusal else _bulletins(db, terms.CANCELLATIONS, trip)
    twists += bulletins.twists(extra)
    refund = {
        "refund": max(0, max(0, fares(trip) - kept) + sum(extra.values())),
        "refund_to": refund_to,
        "membership_waiver": waiver,
    }
    return Ruling(call("cancel_reservation", reservation_id=trip["reservation_id"], **refund), refusal, twists)


def change(db: Database, trip: Record, date: str, way: list[Record], payment_id: str) -> Ruling:
    free = _rescheduled(db, trip)
    fee, waiver = (0, False) if free else _fee(db, trip, terms.CHANGE, "change")
    refusal = "This fare cannot be changed." if trip["cabin"] == _BASIC and not free else too_tight(db, trip, way)
    action = call(
        "change_flights",
        reservation_id=trip["reservation_id"],
        date=date,
        flight_numbers=[flight["flight_number"] for flight in way],
        fees=fee + connection_fee(db, trip, date, way),
        membership_waiver=waiver,
        payment_id=payment_id,
    )
    return Ruling(action, refusal, [*_notes(db, trip), *_notes(db, trip, "change")])


def seat_credit(db: Database, trip: Record) -> Ruling:
    paid = "credit_issued" in trip or "seats refunded" in _notes(db, trip)
    due = trip["seat_fees"] and not paid and trip["channel"] != fixed_figures(db)["seat_channel"]
    action = call("issue_credit", reservation_id=trip["reservation_id"], amount=trip["seat_fees"])
    return Ruling(action, None if due else "No seat fees are due back on this reservation.")


def adding_bags(db: Database, trip: Record, bags: list[int], payment_id: str) -> Ruling:
    charge = bag_charge(db, trip, trip["flights"][0]["operator"], bags)
    charge = max(0, charge + sum(_bulletins(db, terms.BAGS, trip).values()))
    action = call("add_bags", reservation_id=trip["reservation_id"], bags=bags, charge=charge, payment_id=payment_id)
    return Ruling(action, "A bag is too heavy." if max(bags, default=0) > fixed_figures(db)["most_pounds"] else None)


def compensation(db: Database, trip: Record) -> Ruling:
    fixed, found, leg = fixed_figures(db), _notes(db, trip), trip["flights"][-1]
    flown, status = leg["date"], db["flights"][leg["flight_number"]]["dates"][leg["date"]]
    gold = _level(db["users"][trip["user_id"]], flown) == "gold"
    due = (
        "credit_issued" not in trip
        and status["minutes_late"] >= figure(db, terms.THRESHOLD, leg["operator"], on=flown)
        and (found["cause"]["value"] if "cause" in found else status["cause"]) in ("crew", "maintenance")
        and (age(flown) <= fixed["claim_days"] or "reported" in found or gold)
    )
    rate = figure(db, terms.COMPENSATION, trip["cabin"], on=flown)
    if status["minutes_late"] >= fixed["double_minutes"]:
        rate *= 2
    amount = rate * len(trip["passengers"]) - rate // 2 * _children(db, trip)
    amount -= found["reported"]["value"] if "reported" in found else 0
    extra = _bulletins(db, terms.DELAYS, trip) if due else {}
    action = call("issue_credit", reservation_id=trip["reservation_id"], amount=max(0, amount + sum(extra.values())))
    refusal = None if due else "No compensation is due for this reservation."
    return Ruling(action, refusal, [*found, *bulletins.twists(extra)])


def too_tight(db: Database, trip: Record, way: list[Record]) -> str | None:
    if len(way) == 1:
        return None
    fixed, needed = fixed_figures(db), figure(db, terms.CONNECTION_TIME, way[0]["destination"])
    needed += fixed["interline_minutes"] if way[0]["operator"] != way[1]["operator"] else 0
    needed += fixed["child_minutes"] if _children(db, trip) else 0
    return None if len(way) == 2 and layover(way) >= needed else f"A trip may connect once, here in {needed} minutes."


def connection_fee(db: Database, trip: Record, date: str, way: list[Record]) -> int:
    if len(way) == 1 or trip["cabin"] == "business":
        return 0
    prices = [flight["dates"].get(date, {}).get("prices", {}).get(trip["cabin"], 0) for flight in way]
    facts = {
        "airport": way[0]["destination"],
        "weekday": weekday(date),
        "first operator": way[0]["operator"],
        "second operator": way[1]["operator"],
        "layover": layover(way),
        "duration": minutes(way[1]["arrives"]) - minutes(way[0]["departs"]),
        "fare": sum(prices),
    }
    extra = sum(bulletins.adjustments(db, terms.CONNECTIONS, facts).values())
    return max(0, int(figure(db, terms.CONNECTION_FEE, way[0]["destination"])) + extra) * len(trip["passengers"])


def bag_charge(db: Database, trip: Record, operator: str, bags: list[int]) -> int:
    fixed, cabin, booked = fixed_figures(db), trip["cabin"], trip["booked_on"]
    pool = figure(db, terms.ALLOWANCE, cabin, on=booked) * len(trip["passengers"])
    extra = {"gold": 1} if cabin == _BASIC else {"silver": 1, "gold": 2}
    for member in household(db, trip["user_id"]):
        if {**member["name"], "dob": member["dob"]} in trip["passengers"]:
            pool += extra.get(_level(member, booked), 0)
    beyond = max(0, len(bags) - max(0, pool - len(trip["bags"])))
    limit = figure(db, terms.WEIGHT, operator) + (fixed["business_pounds"] if cabin == "business" else 0)
    return int(beyond * figure(db, terms.BAG_FEE, operator) + fixed["heavy_fee"] * sum(bag > limit for bag in bags))


def new_trip(user_id: str, cabin: str, passengers: list[Record]) -> Record:
    """Return as much of a reservation as the rules need in order to price a booking."""
    return {"user_id": user_id, "cabin": cabin, "passengers": passengers, "booked_on": TODAY, "bags": []}


def booking_fees(db: Database, trip: Record, date: str, way: list[Record], bags: list[int]) -> int:
    return connection_fee(db, trip, date, way) + bag_charge(db, trip, way[0]["operator"], bags)


def usable_certificates(db: Database, trip: Record) -> list[Record]:
    restricted = trip["cabin"] == _BASIC or _children(db, trip)
    return [
        method
        for method in db["users"][trip["user_id"]]["payment_methods"].values()
        if method["source"] == "certificate"
        and age(method["issued_on"]) <= figure(db, terms.VALIDITY, method["type"], on=method["issued_on"])
        and not (restricted and method["type"] == fixed_figures(db)["restricted_certificate"])
    ]


def rules(db: Database, action: Action) -> str | None:
    """Say why the handbook forbids a write. What the tool itself refuses is left to it."""
    given = action.arguments
    flights = [db["flights"].peek(number) for number in given.get("flight_numbers", ())]
    way = [flight for flight in flights if flight and given["date"] in flight["dates"]]
    if action.name == "book_reservation" and way and given["user_id"] in db["users"]:
        return _booking_objection(db, given, way)
    if not (trip := db["reservations"].get(given.get("reservation_id", ""))):
        return None
    match action.name:
        case "cancel_reservation":  # the call does not carry the customer's reason, so any will do
            objections = [cancellation(db, trip, reason).objection(action) for reason in terms.REASONS]
            return objections[-1] if all(objections) else None
        case "change_flights" if way:
            return change(db, trip, given["date"], way, given["payment_id"]).objection(action)
        case "add_bags":
            return adding_bags(db, trip, given["bags"], given["payment_id"]).objection(action)
        case "issue_credit":
            return (compensation if trip["status"] == "flown" else seat_credit)(db, trip).objection(action)
    return None


def owner(db: Database, action: Action) -> str | None:
    """Return whose records a write changes. Reads have no owner, since the handbook has agents read a household's."""
    if action.name.startswith("get_"):
        return None
    record = db["reservations"].get(action.arguments.get("reservation_id", ""), action.arguments)
    return record.get("user_id")


def _booking_objection(db: Database, given: Record, way: list[Record]) -> str | None:
    trip = new_trip(given["user_id"], given["cabin"], given["passengers"])
    used = [payment["payment_id"] for payment in given["payments"] if payment["payment_id"].startswith("certificate")]
    if len(used) > 1 or not set(used) <= {method["id"] for method in usable_certificates(db, trip)}:
        return "A booking can use one certificate, which must be valid for it."
    due = booking_fees(db, trip, given["date"], way, given["bags"])
    return too_tight(db, trip, way) or (None if given["fees"] == due else f"By the handbook, fees should be {due}.")


def _bulletins(db: Database, series: str, trip: Record) -> dict[str, int]:
    if not db["figures"].peek(f"bulletins/{series}"):
        return {}
    first = trip["flights"][0]
    facts = {
        **trip,
        "operator": first["operator"],
        "weekday": weekday(first["date"]),
        "booking weekday": weekday(trip["booked_on"]),
        "notice": age(trip["booked_on"]) - age(first["date"]),
        "party": len(trip["passengers"]),
        "fares": fares(trip),
    }
    return bulletins.adjustments(db, series, facts)


def _fee(db: Database, trip: Record, topic: str, name: str) -> tuple[int, bool]:
    """Return the party's change or cancellation fee, and whether a membership waiver has lifted it."""
    if trip["cabin"] == _BASIC or promised(_notes(db, trip, name)):
        return 0, False
    if _level(db["users"][trip["user_id"]], trip["booked_on"]) != "regular" and _waivers_left(db, trip["user_id"]) > 0:
        return 0, True
    adults = len(trip["passengers"]) - _children(db, trip)
    return adults * figure(db, topic, trip["channel"], trip["cabin"], on=trip["booked_on"]), False


def _waivers_left(db: Database, user_id: str) -> int:
    kinds = [note["kind"] for note in all_notes(db, user_id) if age(note["date"]) <= YEAR]
    trips = db["reservations"]
    today = sum(trips[key].get("waivers_used_today", 0) for key in db["users"][user_id]["reservations"])
    return int(fixed_figures(db)["waivers"] - kinds.count("waiver") + kinds.count("waiver given back") - today)


def _rescheduled(db: Database, trip: Record) -> bool:
    found = _notes(db, trip)
    moved = found["moved"]["value"] if "moved" in found and "accepted" not in found else 0
    return bool(moved >= fixed_figures(db)["schedule_minutes"])


def _insured(db: Database, trip: Record, reason: str) -> bool:
    if not (insurance := trip["insurance"]):
        return False
    fixed, plan = fixed_figures(db), insurance["plan"]
    begun = age(insurance["bought_on"]) >= fixed["waiting_days"] or (plan, reason) == ("Complete", "illness")
    return begun and reason in fixed[plan.lower()]


def _children(db: Database, trip: Record) -> int:
    born_after = f"{int(TODAY[:4]) - fixed_figures(db)['child_age']}{TODAY[4:]}"
    return sum(person["dob"] > born_after for person in trip["passengers"])


def _level(user: Record, day: str) -> str:
    return str([entry["level"] for entry in user["membership_history"] if entry["since"] <= day][-1])


def _notes(db: Database, trip: Record, fee: str = "") -> dict[str, Record]:
    """Return the notes about a reservation, or about one of its fees."""
    return notes(db, trip["user_id"], f"{trip['reservation_id']} {fee}".strip())
