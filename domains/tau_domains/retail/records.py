"""The types of the retail records. Keys that the 2024 release leaves out are not required."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from tau_domains.generation.people import CreditCard, Name


class Address(TypedDict):
    address1: str
    address2: str
    city: str
    country: str
    state: str
    zip: str


class Variant(TypedDict):
    item_id: str
    options: dict[str, str]
    available: bool
    price: float


class Product(TypedDict):
    name: str
    product_id: str
    variants: dict[str, Variant]


class GiftCard(TypedDict):
    source: Literal["gift_card"]
    id: str
    balance: float


class PayPal(TypedDict):
    source: Literal["paypal"]
    id: str


class User(TypedDict):
    user_id: NotRequired[str]
    name: Name
    address: Address
    email: str
    payment_methods: dict[str, CreditCard | GiftCard | PayPal]
    orders: list[str]


class Item(TypedDict):
    name: str
    product_id: str
    item_id: str
    price: float
    options: dict[str, str]


class Fulfillment(TypedDict):
    tracking_id: list[str]
    item_ids: list[str]


class Transaction(TypedDict):
    transaction_type: Literal["payment", "refund"]
    amount: float
    payment_method_id: str


class Order(TypedDict):
    order_id: str
    user_id: str
    address: Address
    items: list[Item]
    status: Literal[
        "pending",
        "pending (item modified)",
        "processed",
        "delivered",
        "cancelled",
        "exchange requested",
        "return requested",
    ]
    fulfillments: list[Fulfillment]
    payment_history: list[Transaction]
    cancel_reason: NotRequired[Literal["no longer needed", "ordered by mistake"] | None]
    exchange_items: NotRequired[list[str] | None]
    exchange_new_items: NotRequired[list[str] | None]
    exchange_payment_method_id: NotRequired[str | None]
    exchange_price_difference: NotRequired[float | None]
    return_items: NotRequired[list[str] | None]
    return_payment_method_id: NotRequired[str | None]


RECORDS = {"products": Product, "users": User, "orders": Order}
