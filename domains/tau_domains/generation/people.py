"""Customers as both domains hold them, and invented ones for the generated databases."""

from typing import Literal

from typing_extensions import TypedDict

from tau_domains.database import Record
from tau_domains.generation.chance import Chance

FIRST_NAMES = """
    Abel Adaeze Alma Amir Anika Arlo Beatriz Bram Callum Carmen Cleo Dara Dmitri Edith Eitan Elif Esme Farid Felix
    Freya Gideon Greta Hamza Hana Hugo Idris Imani Ingrid Jonas Joaquin Kenji Kiran Lars Leila Linnea Malik Marisol
    Milo Nadia Nikhil Noor Oona Orla Paolo Priya Quinn Rafael Renata Rohan Sanna Selim Tariq Thea Tomas Uma Vera
    Wendell Ximena Yuna Zane
""".split()  # noqa: SIM905
LAST_NAMES = """
    Abara Acosta Baptiste Becker Bianchi Calloway Castillo Chowdhury Dang Delgado Dubois Eriksen Farouk Fischer
    Gallagher Haddad Halloran Hoang Ibarra Iyer Jansen Kaplan Kimura Kowalski Larsen Lindqvist Mahlangu Marino Mbeki
    Nakamura Novak Okafor Olsen Ortega Pereira Petrov Quintero Rahman Reyes Sandoval Sato Schneider Tanaka Thorne
    Underwood Varga Vasquez Whitlock Yilmaz Zhou
""".split()  # noqa: SIM905
_STREETS = """
    Alder Aspen Birchwood Canal Chapel Clover Foundry Garnet Harbor Hawthorn Juniper Kestrel Lantern Linden Meadow
    Mill Orchard Prospect Quarry Ridgeline Saddle Sycamore Tanner Union Vineyard Wharf
""".split()  # noqa: SIM905
_CITIES = (  # with the first three digits of their zip codes
    ("Albuquerque", "NM", "871"),
    ("Atlanta", "GA", "303"),
    ("Baltimore", "MD", "212"),
    ("Boise", "ID", "837"),
    ("Boston", "MA", "021"),
    ("Chicago", "IL", "606"),
    ("Cleveland", "OH", "441"),
    ("Denver", "CO", "802"),
    ("Houston", "TX", "770"),
    ("Madison", "WI", "537"),
    ("Miami", "FL", "331"),
    ("Minneapolis", "MN", "554"),
    ("Nashville", "TN", "372"),
    ("Omaha", "NE", "681"),
    ("Pittsburgh", "PA", "152"),
    ("Portland", "OR", "972"),
    ("Raleigh", "NC", "276"),
    ("Sacramento", "CA", "958"),
    ("Seattle", "WA", "981"),
    ("Tucson", "AZ", "857"),
)


class Name(TypedDict):
    first_name: str
    last_name: str


class CreditCard(TypedDict):
    source: Literal["credit_card"]
    id: str
    brand: str
    last_four: str


def address(chance: Chance) -> Record:
    city, state, prefix = chance.pick(_CITIES)
    return {
        "address1": f"{chance.between(10, 989)} {chance.pick(_STREETS)} {chance.pick(('Street', 'Avenue', 'Road'))}",
        "address2": f"{chance.pick(('Suite', 'Unit', 'Apt'))} {chance.between(2, 940)}",
        "city": city,
        "country": "USA",
        "state": state,
        "zip": f"{prefix}{chance.between(1, 99):02}",
    }


def customers(chance: Chance, count: int) -> list[Record]:
    """The start of each user record. No two share a name, so any way of identifying one finds the right one."""
    names = chance.sample([(first, last) for first in FIRST_NAMES for last in LAST_NAMES], count)
    return [
        {
            "user_id": f"{first}_{last}_{chance.digits(4)}".lower(),
            "name": {"first_name": first, "last_name": last},
            "address": address(chance),
            "email": f"{first}.{last}{chance.digits(4)}@example.com".lower(),
        }
        for first, last in names
    ]


def credit_card(chance: Chance, brand: str) -> Record:
    key = f"credit_card_{chance.digits(7)}"
    return {"source": "credit_card", "id": key, "brand": brand, "last_four": chance.digits(4)}


def in_split(user_ids: list[str], split: str) -> list[str]:
    """The customers of a split. Training tasks share none with the test tasks."""
    return user_ids[0::2] if split == "test" else user_ids[1::2]
