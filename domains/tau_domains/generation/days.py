"""Count and word ISO dates around the day on which the `hard` suite takes place."""

from datetime import date, timedelta
from functools import cache

TODAY = "2024-05-15"
YEAR = 365
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_MONTHS = "January February March April May June July August September October November December"


@cache
def ago(days: int) -> str:
    """Return the date this many days before today. A negative number gives a later date."""
    return (date.fromisoformat(TODAY) - timedelta(days)).isoformat()


@cache
def age(day: str) -> int:
    """Return the days that have passed since this date."""
    return (date.fromisoformat(TODAY) - date.fromisoformat(day)).days


@cache
def weekday(day: str) -> str:
    return WEEKDAYS[date.fromisoformat(day).weekday()]


def spoken(day: str) -> str:
    """Word a date as "May 3", whatever the locale."""
    return f"{_MONTHS.split()[int(day[5:7]) - 1]} {int(day[8:])}"
