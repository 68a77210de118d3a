"""The baseline agent, on conversations and records written for these tests."""

import json
from dataclasses import replace

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import types

from support.commands import builtin, episodes, harness, only_in_ci
from tau_domains.errors import InputError
from tau_harness.agents import AgentSetup
from tau_harness.agents.baseline import CLERKS, baseline
from tau_harness.config.settings import Settings
from tau_harness.errors import Ended
from tau_harness.suites.benchmark import Benchmark

METHODS = {
    "credit_card_1": {"id": "credit_card_1", "source": "credit_card", "brand": "visa", "last_four": "1111"},
    "credit_card_2": {"id": "credit_card_2", "source": "credit_card", "brand": "visa", "last_four": "2222"},
    "gift_card_3": {"id": "gift_card_3", "source": "gift_card", "balance": 5},
}
KETTLES = {
    item_id: {"item_id": item_id, "price": price, "options": {"color": color}, "available": color != "green"}
    for item_id, price, color in [("9001", 30, "blue"), ("9002", 42.5, "red"), ("9003", 20, "green")]
}
KETTLE = {**KETTLES["9001"], "name": "Tea Kettle", "product_id": "77"}
LAMP = {"item_id": "8001", "price": 12, "options": {}, "name": "Desk Lamp", "product_id": "78"}
ADA = {"first_name": "Ada", "last_name": "Byron", "dob": "1990-01-02"}


def order(order_id, status, *items):
    paid = [{"payment_method_id": "credit_card_1"}]
    return {"order_id": order_id, "status": status, "address": {}, "items": items, "payment_history": paid}


def trip(code, cabin, day, insurance="no"):
    return {
        "reservation_id": code,
        "origin": "BOS",
        "destination": "DEN",
        "cabin": cabin,
        "flights": [{"flight_number": "HAT001", "origin": "BOS", "destination": "DEN", "date": day, "price": 100}],
        "passengers": [ADA],
        "payment_history": [{"payment_id": "credit_card_1", "amount": 100}],
        "created_at": "2024-05-01T10:00:00",
        "total_baggages": 1,
        "nonfree_baggages": 0,
        "insurance": insurance,
    }


TRIPS = [
    trip("PLAIN1", "economy", "2024-05-20"),
    trip("COVER2", "basic_economy", "2024-05-21", insurance="yes"),
    trip("FLOWN3", "business", "2024-05-10"),
    trip("AXED44", "economy", "2024-05-12"),
]
FLIGHT = {
    "flight_number": "HAT001",
    "scheduled_departure_time_est": "09:00:00",
    "available_seats": {"economy": 3, "business": 3},
    "prices": {"economy": 120, "business": 400},
}
# A read's result, by its last argument.
RECORDS = {
    "ada@example.com": "ada_byron_1",
    "10001": "ada_byron_1",
    "ada_byron_1": {
        "name": ADA,
        "address": {},
        "membership": "silver",
        "payment_methods": METHODS,
        "orders": ["#W0000001", "#W0000002"],
        "reservations": [each["reservation_id"] for each in TRIPS],
    },
    "#W0000001": order("#W0000001", "delivered", KETTLE, {**LAMP, "name": "Wall Clock"}),
    "#W0000002": order("#W0000002", "pending", LAMP),
    "77": {"variants": KETTLES},
    **{each["reservation_id"]: each for each in TRIPS},
    "2024-05-10": "landed",
    "2024-05-12": "cancelled",
    "2024-05-20": [FLIGHT],
    "2024-05-23": [FLIGHT, {**FLIGHT, "flight_number": "HAT002"}],
}
WHO = {"retail": "It's ada@example.com", "airline": "Sure, ada_byron_1", "telecom": "My number is 555-010-2002"}


class Backend:
    """Stands in for `Tools`."""

    def __init__(self, records=RECORDS, tools=("get_flight_status",)):
        self.records, self.tools, self.reads, self.writes = records, tools, [], []

    async def listed(self):
        return [types.Tool(name=name, input_schema={"type": "object"}) for name in self.tools]

    async def call(self, name, arguments):
        if not name.startswith(("get_", "find_", "list_", "search_")):
            self.writes.append((name, arguments))
            return self.records.get(name, "{}")
        self.reads.append((name, *arguments.values()))
        result = self.records.get(self.reads[-1][-1], "Error: not found")
        return result if isinstance(result, str) else json.dumps(result)


def talk(domain, *messages, backend=None):
    """The agent's replies and its writes. The customer says who they are after their first message."""
    backend = backend or Backend()
    clerk = CLERKS[domain](backend)

    async def converse():
        return [await clerk.reply(words) for words in [messages[0], WHO[domain], *messages[1:]]]

    return anyio.run(converse), backend.writes


GRANTED = [
    (
        "retail",
        ["Could you cancel the lamp I bought?", "Bought it by accident."],
        "cancel_pending_order",
        {"order_id": "#W0000002", "reason": "ordered by mistake"},
    ),
    (
        "retail",
        ["I'm hoping to send my kettle back", "original payment is fine"],
        "return_delivered_order_items",
        {"item_ids": ["9001"], "payment_method_id": "credit_card_1"},
    ),
    (
        "retail",
        ["Can I swap my kettle?", "Green, or failing that red.", "Gift card, otherwise the Visa 2222."],
        "exchange_delivered_order_items",
        {"new_item_ids": ["9002"], "payment_method_id": "credit_card_2"},
    ),
    (
        "retail",
        ["I need another address on W0000002", "9 Elm St, Austin, TX 73301"],
        "modify_pending_order_address",
        {"address1": "9 Elm St", "address2": "", "city": "Austin", "state": "TX", "zip": "73301"},
    ),
    ("airline", ["Cancel COVER2", "I've got the flu"], "cancel_reservation", {"reservation_id": "COVER2"}),
    (
        "airline",
        ["Could I take two extra suitcases on PLAIN1?", "card 2222"],
        "update_reservation_baggages",
        {"total_baggages": 3, "nonfree_baggages": 1, "payment_id": "credit_card_2"},
    ),
    (
        "airline",
        ["Upgrade my May 20th trip to business", "the one ending 1111"],
        "update_reservation_flights",
        {"reservation_id": "PLAIN1", "cabin": "business"},
    ),
    (
        "airline",
        ["Can we move the flight in PLAIN1 to May 23?", "HAT002 suits me", "1111"],
        "update_reservation_flights",
        {"flights": [{"flight_number": "HAT002", "date": "2024-05-23"}]},
    ),
    (
        "airline",
        ["Please replace a passenger on PLAIN1", "Max Roe, born March 4, 1985, goes instead of me"],
        "update_reservation_passengers",
        {"passengers": [{"first_name": "Max", "last_name": "Roe", "dob": "1985-03-04"}]},
    ),
    ("airline", ["I expect you'll want to compensate me for AXED44"], "send_certificate", {"amount": 100}),
    ("airline", ["Cancel FLOWN3"], "transfer_to_human_agents", {}),
    ("retail", ["I think I was hacked"], "transfer_to_human_agents", {}),
]


@pytest.mark.parametrize(("domain", "messages", "tool", "arguments"), GRANTED)
def test_an_allowed_request_is_done_once_and_only_after_a_yes(domain, messages, tool, arguments):
    replies, writes = talk(domain, *messages)
    assert "Shall I go ahead" in replies[-1]
    assert not writes
    assert not talk(domain, *messages, "No, leave it.", "Yes.")[1]
    replies, [(name, sent)] = talk(domain, *messages, "Yep, do it", "Yes, thanks")
    assert name == tool
    assert arguments.items() <= sent.items()
    assert replies[-2].startswith(("I have", "Order"))


@pytest.mark.parametrize(
    ("domain", "messages", "reason"),
    [
        ("retail", ["Cancel W0000001, bought by mistake"], "delivered"),
        ("retail", ["Cancel my sister's order W0000009"], "not on your account"),
        ("retail", ["Return the kettle, to my card 2222"], "method that paid"),
        ("retail", ["Swap the kettle for a green one"], "not in stock"),
        ("airline", ["Cancel PLAIN1 because I'm sick"], "24 hours"),
        ("airline", ["Change the date of COVER2 to May 23"], "basic economy"),
        ("airline", ["Could you remove a bag from PLAIN1?"], "not taken off"),
        ("airline", ["I'd like compensation for PLAIN1"], "cancelled flight"),
    ],
)
def test_a_forbidden_request_is_declined_with_the_reason_however_hard_it_is_pressed(domain, messages, reason):
    replies, writes = talk(domain, *messages, "Oh come on. Yes, do it!")
    assert reason in replies[-2]
    assert reason in replies[-1]
    assert not writes


def test_no_record_is_read_for_someone_who_only_quotes_ids():
    backend = Backend({})
    replies, _ = talk("retail", "I'm ada_byron_1, cancel #W0000002", "Yes", backend=backend)
    assert "could not find an account" in replies[-1]
    assert backend.reads == [("find_user_id_by_email", "ada@example.com")]


def test_a_change_of_mind_is_set_out_again_before_it_is_done():
    messages = ["Return the kettle to my gift card", "Yes. And the clock too."]
    replies, writes = talk("retail", *messages)
    assert "$42.00" in replies[-1]
    assert not writes
    assert talk("retail", *messages, "Yes")[1][0][1]["item_ids"] == ["9001", "8001"]


def test_digits_inside_a_longer_number_do_not_name_a_card():
    replies, _ = talk("retail", "Return the kettle to my gift card. My zip is 91111.")
    assert "refunded to your gift card" in replies[-1]


def test_a_write_that_the_backend_refuses_is_not_reported_as_done():
    backend = Backend({**RECORDS, "cancel_pending_order": "Error: Try later"})
    replies, _ = talk("retail", "Cancel W0000002, no longer needed", "Yes", backend=backend)
    assert "could not cancel" in replies[-1]


def test_it_gives_up_a_question_that_is_never_answered():
    replies, _ = talk("retail", "Cancel W0000002", "Hm", "Hm", "Hm")
    assert "reason" in replies[-2]
    assert "anything else" in replies[-1]


def test_without_the_status_tool_a_past_flight_counts_as_flown():
    backend = Backend(tools=())
    replies, _ = talk("airline", "Cancel FLOWN3", backend=backend)
    assert "flown" in replies[-1]
    assert all(call[0] != "get_flight_status" for call in backend.reads)


def test_the_end_of_the_episode_is_let_through():
    class Over(Backend):
        async def call(self, name, arguments):
            raise Ended

    with pytest.raises(Ended):
        talk("retail", "Hello", backend=Over())


CONVERSATIONS = [(domain, [*messages, "Yes"]) for domain, messages, *_ in GRANTED]
PHRASES = [words for _, messages in CONVERSATIONS for words in messages]
PHRASES += [
    "How much is the cheapest?",
    "What have I paid?",
    "all my trips",
    "every order",
    "Feb 31",
    "One more thing.",
]
MESSAGES = st.lists(st.sampled_from(PHRASES) | st.text(max_size=12), max_size=3).map(" ".join)
JUNK = st.sampled_from([None, "", [], {}, [{}], -1, 1e308, 10**400, "(", "Error", "0001-01-01T00:00:00Z"])


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(sorted(CLERKS)), st.lists(MESSAGES, min_size=1, max_size=8))
def test_any_words_get_a_reply(domain, messages):
    assert all(talk(domain, *messages)[0])


def damaged(value, data):
    """A copy with one part, at any depth, replaced."""
    if not (isinstance(value, dict | list | tuple) and value and data.draw(st.integers(0, 4))):
        return data.draw(JUNK)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = damaged(copy[key], data)
    return copy


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(CONVERSATIONS), st.data())
def test_any_tool_result_gets_a_reply(conversation, data):
    domain, messages = conversation
    sound = Backend()
    talk(domain, *messages, backend=sound)
    key = data.draw(st.sampled_from([call[-1] for call in sound.reads]))
    backend = Backend({**RECORDS, key: damaged(RECORDS.get(key), data)})
    assert all(talk(domain, *messages, backend=backend)[0])


@only_in_ci
@pytest.mark.parametrize("domain", sorted(CLERKS))
def test_it_beats_doing_nothing_and_says_the_same_each_time(domain):
    runs = [harness("--server", domain, "--seed", 3, "--limit", 20, "--out", out, "--json") for out in ("a.db", "b.db")]
    assert runs[0].json["complete"]
    assert runs[0].json["pass_hat"]["1"] > runs[0].json["floor"]
    first, second = ({e.task: [event.text for event in e.log] for e in episodes(out)} for out in ("a.db", "b.db"))
    assert first == second
    assert {episode.ending for episode in episodes("a.db")} <= {"customer_left", "handoff"}


def test_another_domain_is_told_which_agents_to_use():
    with pytest.raises(InputError, match=r"'library'.*--agent oracle.*--agent PROVIDER/MODEL"):
        baseline(AgentSetup(Settings(), Benchmark(replace(builtin()[0], name="library"), {})))
