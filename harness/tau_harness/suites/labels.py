"""Describe a run's suite to a reader."""

from tau_domains.catalog import DOMAINS
from tau_harness.results.types import Identity
from tau_harness.suites import SUITES


def is_own_domain(identity: Identity) -> bool:
    """Tell whether the domain is a user's own, which may have the name of one that we added later."""
    return identity["domain"] not in DOMAINS or "domain code" in identity.get("versions", {})


def suite_label(identity: Identity) -> str:
    """Return the suite with its seed and options, such as `builtin, seed 0`."""
    played = [f"flaky {rate:g}"] if (rate := identity.get("flaky")) else []
    played += [f"{count} per chat"] if (count := identity.get("per_chat")) else []
    if is_own_domain(identity):
        return ", ".join(["your own domain", *played])
    seed = [] if SUITES[identity["suite"]].upstream else [f"seed {identity.get('seed')}"]
    options = [f"{name} {value}" for name, value in identity.get("options", {}).items()]
    if identity.get("options", {}).get("mode") == "plan":
        options.append("given the answers")
    return ", ".join([identity["suite"], *seed, *options, *played])


def comparability(identity: Identity) -> str:
    """Return a caution for a score that could be mistaken for one on Sierra's tasks, or else nothing."""
    if is_own_domain(identity) or SUITES[identity["suite"]].upstream:
        return ""
    return f"{identity['suite']} scores are not comparable with Sierra's published ones"
