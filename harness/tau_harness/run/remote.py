"""Ask a running tau-server what it serves."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from tau_domains.catalog import is_ours
from tau_domains.errors import InputError
from tau_domains.folder.loader import installed
from tau_harness.agents.registry import agent_kind
from tau_harness.blocking import run_blocking
from tau_harness.config.settings import Settings, flag
from tau_harness.run.search_models import ROLES
from tau_server.control_client import TOKEN_VARIABLE, RemoteControl, ServerError, http_client


def ask_server(settings: Settings, given: Collection[str], token: str) -> tuple[Settings, list[str]]:
    """Return the settings with the server's domain, suite, seed, wording and options, and two digests.

    The first is of what it serves, and the second is of the same without upstream's words.
    """
    if not token:
        raise InputError(f"--server URL needs that server's token. Set {TOKEN_VARIABLE} to the one that it printed.")

    async def ask() -> Any:
        async with http_client() as http:
            return await RemoteControl(http, settings.server, token).request("GET", "/about")

    try:
        about = run_blocking(ask)
        served = {"suite": about["suite"], "seed": about["seed"], **about.get("options", {})}
        if not agent_kind(settings.agent).calibration:
            served["wording"] = "upstream" if about.get("wording") == "upstream" else "ours"
            served |= {role: about.get("search_models", {}).get(role) for role in ROLES}
        if idle := [
            name for name in given if name.partition("_")[0] in ROLES and name not in ROLES and getattr(settings, name)
        ]:
            raise InputError(f"With --server URL it is the server that searches. Leave out {flag(min(idle))}.")
        for name, value in served.items():
            if name in given and getattr(settings, name) not in (value, None):
                raise InputError(
                    f"{flag(name)} is {getattr(settings, name)}, but the server has {value or 'none'}. Leave it out."
                )
        # A name from the network must not choose which folder's code we run.
        name = about["domain"]
        if not (settings.domain or is_ours(name) or (name in installed() and not Path(name).exists())):
            raise InputError(f"The server has the domain {name}. Give its folder with --domain.")
        digests = [about["digest"], about.get("unworded_digest", about["digest"])]
        return replace(settings, domain=settings.domain or name, **served), digests
    except ServerError as error:
        raise InputError(f"{error} Check the URL and {TOKEN_VARIABLE}, and that `tau-server --http` runs.") from None
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"What answers at {settings.server} is not a tau-server. Check the URL.") from None
