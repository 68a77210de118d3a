"""Check the address by which others reach a server, through a tunnel or a proxy."""

from urllib.parse import urlsplit

from tau_domains.errors import InputError

MCP_TOKEN_VARIABLE = "TAU_MCP_TOKEN"


def checked_public_url(url: str) -> str:
    """Return the base URL without a final slash, or raise `InputError`."""
    try:
        parts = urlsplit(url := url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and len(url.split()) == 1
    except ValueError:
        usable = False
    if not usable or any(mark in url for mark in "@?#"):
        raise InputError("--public-url takes a base URL with no login or query, such as https://tau.example.com.")
    return url.rstrip("/").removesuffix("/live/mcp").removesuffix("/mcp")
