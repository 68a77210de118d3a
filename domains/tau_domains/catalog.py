"""Find a domain and one of its suites by name."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

from tau_domains.documents.folder import has_documents
from tau_domains.errors import InputError, unknown
from tau_domains.external.folder import ServerSource, is_server_folder
from tau_domains.folder.loader import RESERVED_NAMES, Folder, find_folder, installed
from tau_domains.folder.source import FolderSource
from tau_domains.source import Source

_GENERATED = "tau_domains.suites.builtin:GeneratedSource"
_HARD = "tau_domains.suites.hard:HardSource"
_TAU1, _TAU3 = "tau_domains.suites.tau1:Tau1Source", "tau_domains.suites.tau3:Tau3Source"

DOMAINS: dict[str, dict[str, str]] = {
    "retail": {"builtin": _GENERATED, "hard": _HARD, "tau1": _TAU1, "tau3": _TAU3},
    "airline": {"builtin": _GENERATED, "hard": _HARD, "tau1": _TAU1, "tau3": _TAU3},
    "telecom": {
        "builtin": "tau_domains.telecom.builtin:TelecomGeneratedSource",
        "tau3": "tau_domains.telecom.sierra:TelecomTau3Source",
    },
    "banking": {"tau3": "tau_domains.banking.source:BankingSource"},
}
"""The `Source` class for each suite of each of our domains. A domain's first suite is its default."""
ALIASES = {"banking_knowledge": "banking"}
"""Upstream's names for our domains."""
OWN_SUITE = "builtin"
"""The name of the only suite of a user's own domain."""


def find_source(
    name: str,
    suite: str | None = None,
    data: Path | None = None,
    seed: int = 0,
    options: Mapping[str, str] | None = None,
) -> Source:
    """Return the source for one of our domains, an installed domain or a domain's folder."""
    known_suites = dict.fromkeys(known for suites in DOMAINS.values() for known in suites)
    if suite and (suite := suite.lower()) not in known_suites:
        raise unknown("suite", suite, known_suites)
    if is_ours(name):
        return _our_source(ALIASES.get(name.lower(), name.lower()), suite, data, seed, options or {})
    is_server = is_server_folder(name)
    if not (folder := Folder(Path(name).absolute()) if is_server else name and find_folder(name)):
        raise unknown("domain", name, dict.fromkeys([*DOMAINS, *installed()]))
    if suite not in (None, OWN_SUITE) or data:
        option = "--data" if suite in (None, OWN_SUITE) else f"--suite {suite}"
        raise InputError(f"{option} is for our own domains, not for {name}. Leave it out.")
    if is_server:
        return ServerSource(name, OWN_SUITE, None, seed, _chosen(ServerSource, name, options or {}), path=folder.path)
    chosen = _chosen(FolderSource, name, options or {}) if options or has_documents(folder.path) else {}
    return FolderSource(name, OWN_SUITE, None, seed, chosen, own=folder)


def is_ours(name: str) -> bool:
    """Tell whether a name means one of our domains. A user's domain keeps a name that we took up later."""
    if name.lower() in RESERVED_NAMES:
        return True
    if name.lower() not in DOMAINS and name.lower() not in ALIASES:
        return False
    return not (Path(name, "tools.py").is_file() or is_server_folder(name) or name.lower() in installed())


def _our_source(name: str, suite: str | None, data: Path | None, seed: int, options: Mapping[str, str]) -> Source:
    suites = DOMAINS[name]
    if (suite := suite or next(iter(suites))) not in suites:
        raise InputError(f"{name} has no suite {suite}. Choose from: {', '.join(suites)}.")
    kind: type[Source] = resolve_name(suites[suite])
    if data and not kind.published:
        published = (f"--suite {other}" for other, place in suites.items() if resolve_name(place).published)
        raise InputError(f"--data is for Sierra's suites. Add {' or '.join(published)}, or remove --data.")
    return kind(name, suite, data, seed, _chosen(kind, f"{name} ({suite})", options))


def _chosen(kind: type[Source], label: str, options: Mapping[str, str]) -> dict[str, str]:
    """Check the options against a source's choices, and fill in the defaults."""
    for name, value in options.items():
        if name not in kind.choices:
            raise InputError(f"{label} has no use for --{name}. Remove it.")
        if value not in kind.choices[name]:
            raise unknown(name, value, kind.choices[name])
    return {name: options.get(name, values[0]) for name, values in kind.choices.items()}
