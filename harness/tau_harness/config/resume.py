"""Which settings may change when a run is resumed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tau_domains.errors import InputError
from tau_harness.config.settings import RULES, Settings, flag


def resumed(stored: Settings, given: Mapping[str, Any], used: Mapping[str, Any], *, judged: bool) -> Settings:
    """Return the stored settings with the given changes, or refuse a change to what the run measures.

    `used` is what the run took for settings that were not set. Giving one of those values changes nothing.
    """
    if given.get("out"):
        raise InputError("--out cannot go with --resume, which goes on in the same file. Remove --out.")
    changes = {}
    for name, value in given.items():
        old = getattr(stored, name)
        old = used.get(name) if old is None else tuple(old) if isinstance(old, list) else old
        if value == old or (name == "split" and str(value).lower() == str(old).lower()):
            continue
        if name == "k" and value < old:
            raise InputError(f"The run has -k {old}, which can be raised but not lowered. Remove -k.")
        moved = name == "server" and "://" in value and stored.remote
        if not (RULES[name].free or name == "k" or moved or (name.startswith("judge") and not judged)):
            raise InputError(
                f"{flag(name)} is {_shown(value)}, but the run has {_shown(old)}. Leave it out, or start a new run."
            )
        changes[name] = value
    return replace(stored, **changes)


def _shown(value: object) -> str:
    return "none" if value is None or value == () else str(value)
