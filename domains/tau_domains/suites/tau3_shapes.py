"""Reshape retail's and airline's records as tau3 does when it loads them, since agents see the result."""

from typing import Any

from tau_domains.database import Record, Tables
from tau_domains.domain import Domain
from tau_domains.suites.edition import TAU3

# In a shape, a dict gives the keys in order, with any that is missing set to null. {"*": shape} is a map by id,
# [shape] a list, `float` a number that is stored as a float, and None a value that stays as it is.


def _keys(names: str, **shapes: Any) -> dict[str, Any]:
    return {name: shapes.get(name) for name in names.split()}


def _method(method: dict[str, Any]) -> dict[str, Any]:
    rest = [key for key in ("brand", "last_four", "balance", "amount") if key in method]
    reshaped: dict[str, Any] = _reshape(method, _keys(" ".join(["source", "id", *rest]), balance=float, amount=float))
    return reshaped


_ADDRESS = _keys("address1 address2 city country state zip")
_PASSENGER = _keys("first_name last_name dob")
_USER = {"name": _keys("first_name last_name"), "address": _ADDRESS, "payment_methods": {"*": _method}}

_SHAPES = {
    "retail": {
        "products": _keys(
            "name product_id variants", variants={"*": _keys("item_id options available price", price=float)}
        ),
        "users": _keys("user_id name address email payment_methods orders", **_USER),
        "orders": _keys(
            "order_id user_id address items status fulfillments payment_history cancel_reason exchange_items "
            "exchange_new_items exchange_payment_method_id exchange_price_difference return_items "
            "return_payment_method_id",
            address=_ADDRESS,
            items=[_keys("name product_id item_id price options", price=float)],
            fulfillments=[_keys("tracking_id item_ids")],
            payment_history=[_keys("transaction_type amount payment_method_id", amount=float)],
        ),
    },
    "airline": {
        "flights": _keys(
            "flight_number origin destination scheduled_departure_time_est scheduled_arrival_time_est dates"
        ),
        "users": _keys(
            "user_id name address email dob payment_methods saved_passengers membership reservations",
            saved_passengers=[_PASSENGER],
            **_USER,
        ),
        "reservations": _keys(
            "reservation_id user_id origin destination flight_type cabin flights passengers payment_history "
            "created_at total_baggages nonfree_baggages insurance status",
            flights=[_keys("flight_number origin destination date price")],
            passengers=[_PASSENGER],
            payment_history=[_keys("payment_id amount")],
        ),
    },
}


def table_names(domain: str) -> list[str]:
    return list(_SHAPES[domain])


def required_keys(domain: str, table: str) -> set[str]:
    """Return the keys that every record of the table has, in both releases' files."""
    optional = {"users": ("user_id",), "orders": ("cancel_", "exchange_", "return_"), "reservations": ("status",)}
    return {key for key in _SHAPES[domain][table] if not key.startswith(optional.get(table, ()))}


def check_keys(key: str, table: str, record: Any, required: set[str]) -> None:
    if not isinstance(record, dict) or not required <= record.keys():
        raise ValueError(f"record {key} of {table} needs the keys {', '.join(sorted(required))}")


def as_loaded(domain: Domain, table: str, key: str, record: Record) -> Record:
    """Check a record that a task adds or changes, and give it the shape of the table's other records."""
    if domain.edition != TAU3 or table not in _SHAPES.get(domain.name, ()):
        return record
    check_keys(key, table, record, required_keys(domain.name, table))
    reshaped: Record = _reshape(record, _SHAPES[domain.name][table])
    return reshaped


def reshape(domain: str, tables: Tables) -> Tables:
    return {table: _reshape(tables[table], {"*": shape}) for table, shape in _SHAPES[domain].items()}


def _reshape(value: Any, shape: Any) -> Any:
    if shape is None or value is None:
        return value
    if callable(shape):
        return shape(value)
    if isinstance(shape, list):
        return [_reshape(item, shape[0]) for item in value]
    if "*" in shape:
        return {key: _reshape(item, shape["*"]) for key, item in value.items()}
    return {key: value.get(key) if inner is None else _reshape(value.get(key), inner) for key, inner in shape.items()}
