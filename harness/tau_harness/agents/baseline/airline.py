"""Serves airline customers by rules. It makes no bookings, and moves a journey only to a non-stop flight."""

import re
from datetime import date, datetime, timedelta

from tau_harness.agents import Tools
from tau_harness.agents.baseline import trips
from tau_harness.agents.baseline.clerk import Answer, Ask, Change, Clerk, Decline, Plan, failed, payer
from tau_harness.agents.baseline.payments import Method, named
from tau_harness.agents.baseline.trips import Flight, Leg, Profile, Reservation
from tau_harness.agents.baseline.wording import listing, money, says

NOW = datetime(2024, 5, 15, 15)
"""The time that the policy gives."""
_BAG_FEE = 50
# Each step up in cabin or in membership brings one more free bag.
_FREE_BAGS = {"economy": 1, "business": 2, "silver": 1, "gold": 2}
_ALL_TRIPS = r"(all|every)( of)?( my| upcoming| future| business| class)* (trip|reservation|booking)"
_COVERED = r"(ill|illness|sick|health|medical|doctor|hospital|flu)\b|surgery|weather|storm|hurricane|snow"
_OTHER_REASON = r"plan|my mind|because|reason|no longer|clash|conflict|delay|airline|mistake|can't (go|make)"


class Airline(Clerk):
    services = "cancellations, compensation, and changes to dates, cabins, bags and passengers"

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._last_reservation = ""
        self._first_seen: dict[str, Reservation] = {}
        """A change of flights takes the delayed one off the record, and compensation depends on it."""
        self._has_status_tool: bool | None = None

    def topics(self) -> dict[Plan, str]:
        return {
            self._book: r"book (a|me|all|the same)\b|(new|separate|another) (booking|reservation)",
            self._cancel: r"cancel\b|call off",
            self._change_flights: r"(change|move|switch|reschedule)\b.{0,25}\b(journey|flights?|date)\b|fly to|goes to",
            self._change_cabin: r"upgrade|downgrade|(to|like|want|have) (basic economy|economy|business)",
            self._add_bags: r"bags?\b|baggage|luggage|suitcase",
            self._change_passenger: r"(change|update|add|remove|replace|correct|swap)\b.{0,20}\b(passenger|name)",
            self._change_insurance: r"(add|remove|take|drop|buy|refund)\b.{0,15}\binsurance",
            self._compensate: r"compensat|voucher",
        }

    async def identify(self) -> str:
        quoted: list[str] = re.findall(r"\b[a-z]+_[a-z]+_\d+\b", self.said[-1].lower())
        for user_id in quoted[:2]:
            if not failed(await self.look_up("get_user_details", user_id=user_id)):
                return user_id
        opening = "I could not find that account." if quoted else "I'll be glad to help."
        raise Ask(f"{opening} Could you give me your user id?")

    async def _profile(self) -> Profile:
        return await self.read(Profile, "get_user_details", user_id=self.user_id)

    async def _payer(self, trip: Reservation, charge: float) -> Method:
        methods = (await self._profile()).payment_methods.values()
        return payer(named(self.said, methods, trip.payment_history[0].payment_id), charge)

    async def _trips(self) -> list[Reservation]:
        """Read the reservation that the customer quotes, or else all of theirs."""
        own = (await self._profile()).reservations
        codes = re.findall(r"\b(?!HAT\d{3})[A-Z0-9]{6}\b", self.text)
        quoted = [code for code in codes if code in own]
        if codes and not quoted:
            raise Decline(f"reservation {codes[-1]} is not on your account")
        return [await self.read(Reservation, "get_reservation_details", reservation_id=r) for r in quoted[-1:] or own]

    async def _trip(self) -> Reservation:
        def likelihood(trip: Reservation) -> tuple[list[int], bool]:
            return [trip.fit(words) for words in self.said], trip.reservation_id == self._last_reservation

        ranked = sorted(await self._trips(), key=likelihood, reverse=True)
        if not ranked:
            raise Decline("there are no reservations on your account")
        if ranked[1:] and likelihood(ranked[0]) == likelihood(ranked[1]):
            raise Ask("Which reservation is this about? Its id, or its airport codes and date, will do.")
        self._last_reservation = ranked[0].reservation_id
        self._first_seen.setdefault(self._last_reservation, ranked[0])
        return ranked[0]

    async def _live_trip(self) -> Reservation:
        trip = await self._trip()
        if trip.status == "cancelled":
            raise Decline(f"{trip} has been cancelled")
        return trip

    async def _upcoming(self) -> list[Reservation]:
        return [trip for trip in await self._trips() if not trip.status and trip.flights[0].date >= NOW.date()]

    async def _statuses(self, legs: list[Leg]) -> set[str]:
        if self._has_status_tool is None:
            self._has_status_tool = any(tool.name == "get_flight_status" for tool in await self.tools.listed())
        if not self._has_status_tool:
            return {"landed" if leg.date < NOW.date() else "available" for leg in legs}
        return {await self.look_up("get_flight_status", **leg.key) for leg in legs}

    async def _flown(self, legs: list[Leg]) -> bool:
        due = [leg for leg in legs if leg.date <= NOW.date()]
        return bool(due and await self._statuses(due) & {"flying", "landed"})

    async def _book(self) -> list[Change]:
        raise Decline("I am not able to make new bookings")

    async def _change_insurance(self) -> list[Change]:
        raise Decline("insurance can be neither added nor removed once a trip is booked")

    async def _cancel(self) -> list[Change]:
        if says(_ALL_TRIPS, self.said[0]):
            wanted = [trip for trip in await self._upcoming() if not await self._flown(trip.flights)]
        else:
            wanted = [await self._live_trip()]
            if await self._flown(wanted[0].flights):
                self.transfer_reason = f"The customer wants to cancel {wanted[0]}, which is partly flown."
                raise Answer(f"Part of {wanted[0]} has been flown, so a colleague has to handle it.")
        if not says(f"{_COVERED}|{_OTHER_REASON}", self.text) and len(self.said) < 4:
            raise Ask("What is the reason for cancelling?")
        allowed = [trip for trip in wanted if await self._cancellable(trip)]
        if not allowed:
            raise Decline(
                "a trip can be cancelled only within 24 hours of booking, in business, after we cancel a flight, "
                "or with insurance for illness or weather"
            )
        return [
            Change(
                f"cancel {trip} and refund {money(trip.paid)} to the methods that paid",
                f"I have cancelled {trip}. The refund of {money(trip.paid)} takes 5 to 7 business days.",
                "cancel_reservation",
                {"reservation_id": trip.reservation_id},
                refund=trip.paid,
            )
            for trip in allowed
        ]

    async def _cancellable(self, trip: Reservation) -> bool:
        return (
            NOW - trip.created_at <= timedelta(hours=24)
            or trip.cabin == "business"
            or (trip.insurance == "yes" and says(_COVERED, self.text))
            or "cancelled" in await self._statuses(trip.flights)
        )

    async def _search(self, origin: str, destination: str, day: date, cabin: str, seats: int) -> list[Flight]:
        found = await self.read(
            list[Flight], "search_direct_flight", origin=origin, destination=destination, date=day.isoformat()
        )
        return [flight for flight in found if cabin in flight.prices and flight.available_seats.get(cabin, 0) >= seats]

    async def _rebook(self, trip: Reservation, cabin: str, legs: list[Leg], what: str) -> Change:
        charge = (sum(leg.price for leg in legs) - sum(leg.price for leg in trip.flights)) * len(trip.passengers)
        method = await self._payer(trip, charge)
        return Change(
            f"move {trip} to {what}, {method.settles(charge)}",
            f"I have moved {trip} to {what}, {method.settles(charge)}.",
            "update_reservation_flights",
            {
                "reservation_id": trip.reservation_id,
                "cabin": cabin,
                "flights": [leg.key for leg in legs],
                "payment_id": method.id,
            },
            refund=max(-charge, 0),
        )

    async def _change_cabin(self) -> list[Change]:
        if says(r"(just|only) (for )?(my|me|one|the (first|outbound|return))\b", self.text):
            raise Decline("a cabin change applies to every passenger and every flight")
        cabins = next(filter(None, map(trips.cabins, self.said)), None)
        if not cabins:
            raise Ask("Which cabin would you like: basic economy, economy or business?")
        if says(_ALL_TRIPS, self.said[0]):
            wanted = [trip for trip in await self._upcoming() if trip.cabin in cabins[:-1] or len(cabins) == 1]
        else:
            wanted = [await self._live_trip()]
        if changes := [await self._move_cabin(trip, cabins[-1]) for trip in wanted if trip.cabin != cabins[-1]]:
            return changes
        raise Answer("That is the cabin that you have already.")

    async def _move_cabin(self, trip: Reservation, cabin: str) -> Change:
        if await self._flown(trip.flights):
            raise Decline(f"part of {trip} has been flown")
        legs = []
        for leg in trip.flights:
            flights = await self._search(leg.origin, leg.destination, leg.date, cabin, len(trip.passengers))
            fares = [flight.prices[cabin] for flight in flights if flight.flight_number == leg.flight_number]
            if not fares:
                raise Decline(f"flight {leg.flight_number} has too few seats on sale in that cabin")
            legs.append(leg.model_copy(update={"price": fares[0]}))
        return await self._rebook(trip, cabin, legs, cabin.replace("_", " "))

    async def _change_flights(self) -> list[Change]:
        trip = await self._live_trip()
        if trip.cabin == "basic_economy":
            raise Decline("flights cannot be changed in basic economy")
        if set(trips.airports(self.said[0])) - {trip.origin, *(leg.destination for leg in trip.flights)}:
            raise Decline("the origin and the destination of a trip cannot be changed")
        turn = next((n for n, leg in enumerate(trip.flights) if n and leg.origin == trip.destination), None)
        start, end = (turn, None) if turn and says("return|back|home", self.said[0]) else (0, turn)
        old = trip.flights[start:end]
        if await self._flown(old):
            raise Decline("that journey has been flown")
        days = trips.days(self.text, NOW.year)
        if not days and not says("same da|non-?stop|direct", self.text):
            raise Ask("Which date would you like to fly on?")
        leg = await self._non_stop(trip, old, days[-1] if days else old[0].date)
        legs = [*trip.flights[:start], leg, *trip.flights[start + len(old) :]]
        if [each.date for each in legs] != sorted(each.date for each in legs):
            raise Decline("the return would come before the outbound journey")
        return [await self._rebook(trip, trip.cabin, legs, f"flight {leg.flight_number} on {leg.date}")]

    async def _non_stop(self, trip: Reservation, old: list[Leg], day: date) -> Leg:
        origin, destination = old[0].origin, old[-1].destination
        flights = await self._search(origin, destination, day, trip.cabin, len(trip.passengers))
        if not flights:
            raise Decline(f"I found no non-stop flight with enough seats on {day}")
        if picked := [flight for flight in flights if flight.flight_number in " ".join(self.said[1:])]:
            flights = picked
        elif says("earliest|latest", self.text):
            flights.sort(key=lambda flight: flight.departure, reverse=says("latest", self.text))
        elif says("cheapest", self.text):
            flights.sort(key=lambda flight: flight.prices[trip.cabin])
        elif flights[1:]:
            options = (f"{f.flight_number} at {f.departure[:5]} for {money(f.prices[trip.cabin])}" for f in flights)
            raise Ask(f"The non-stop flights on {day} are {listing(options)}. Which flight would you prefer?")
        number, price = flights[0].flight_number, flights[0].prices[trip.cabin]
        return Leg(flight_number=number, origin=origin, destination=destination, date=day, price=price)

    async def _add_bags(self) -> list[Change]:
        trip = await self._live_trip()
        count = trips.bag_count(self.text)
        if says(r"remove|fewer|take\b.{0,20}\boff", self.said[0]):
            raise Decline("bags can be added, but not taken off")
        if not count:
            raise Ask("How many checked bags would you like to add?")
        total = trip.total_baggages + count
        each = _FREE_BAGS.get(trip.cabin, 0) + _FREE_BAGS.get((await self._profile()).membership, 0)
        paid = max(total - each * len(trip.passengers), trip.nonfree_baggages)
        charge = _BAG_FEE * (paid - trip.nonfree_baggages)
        method = await self._payer(trip, charge)
        what = f"the checked bags on {trip} from {trip.total_baggages} to {total}, {method.settles(charge)}"
        arguments = {
            "reservation_id": trip.reservation_id,
            "total_baggages": total,
            "nonfree_baggages": paid,
            "payment_id": method.id,
        }
        return [Change(f"raise {what}", f"I have raised {what}.", "update_reservation_baggages", arguments)]

    async def _change_passenger(self) -> list[Change]:
        if says(r"(add|remove)\b.{0,20}\bpassenger", self.said[0]):
            raise Decline("the number of passengers cannot be changed")
        trip, profile = await self._live_trip(), await self._profile()
        leaving = [person for person in trip.passengers if str(person) in self.text]
        if not leaving and says(r"my (place|seat|\w* ?name)|(of|replace) me|myself", self.text):
            leaving = [person for person in trip.passengers if str(person) == str(profile.name)]
        new = trips.newcomer(self.text, trip.passengers, profile.saved_passengers)
        if leaving and (renamed := re.findall(r"(?:last name|surname)(?: [a-z]+){0,3} ([A-Z][\w'-]+)", self.text)):
            new = leaving[0].model_copy(update={"last_name": renamed[-1]})
        if not leaving or not new:
            raise Ask("Which passenger should change, and what are the new name and date of birth?")
        what = f"passenger {leaving[0]} to {new} (born {new.dob}) on {trip}"
        passengers = [(new if person is leaving[0] else person).model_dump() for person in trip.passengers]
        arguments = {"reservation_id": trip.reservation_id, "passengers": passengers}
        return [Change(f"change {what}", f"I have changed {what}.", "update_reservation_passengers", arguments)]

    async def _compensate(self) -> list[Change]:
        trip, profile = await self._trip(), await self._profile()
        if profile.membership == "regular" and trip.insurance != "yes" and trip.cabin != "business":
            raise Decline("compensation is for silver and gold members, and for insured or business trips")
        before = self._first_seen[trip.reservation_id]
        statuses = await self._statuses(before.flights)
        if "cancelled" in statuses:
            amount = 100 * len(trip.passengers)
        elif "delayed" in statuses and (trip.status == "cancelled" or trip.flights != before.flights):
            amount = 50 * len(trip.passengers)
        else:
            raise Decline("compensation is due only for a cancelled flight, or a delay that made you change the trip")
        what = f"you a certificate for {money(amount)} for {trip}"
        change = Change(
            f"send {what}", f"I have sent {what}.", "send_certificate", {"user_id": self.user_id, "amount": amount}
        )
        if change in self.made:
            raise Decline("I have already sent the certificate for that reservation")
        return [change]

    async def answer(self) -> str:
        for kind in ("gift card", "certificate"):
            if says(kind, self.text):
                cards = [card for card in (await self._profile()).payment_methods.values() if card.kind == kind]
                return f"Your {kind}s hold {money(sum(card.funds for card in cards))} in all."
        if says("paid|payment|spent", self.text):
            found = await self._trips()
            paid = money(sum(trip.paid for trip in found))
            return f"You have paid {paid} for {listing(trip.reservation_id for trip in found)}."
        raise Decline("I have no answer to that question")
