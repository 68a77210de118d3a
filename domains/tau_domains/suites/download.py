"""Fetch Sierra's files from GitHub, at the commits whose behaviour we match, into the user's cache."""

import hashlib
import os
import re
import sys
from collections.abc import Collection
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tau_domains.errors import InputError
from tau_domains.text_files import read_text


class Repository(NamedTuple):
    name: str
    commit: str
    credit: str


HOST = "https://raw.githubusercontent.com"
REPOSITORIES = {
    "tau1": Repository(
        "sierra-research/tau-bench",
        "59a200c6d575d595120f1cb70fea53cef0632f6b",
        "τ-bench (arXiv:2406.12045), © 2024 Sierra",
    ),
    "tau3": Repository(
        "sierra-research/tau2-bench",
        "a2c024725189473d2d7cea3a5cfdbcc67478e41f",
        "τ²-Bench (arXiv:2506.07982), © 2025 Sierra Research",
    ),
}


def checksums(suite: str) -> dict[str, str]:
    lines = files(__package__).joinpath(f"{suite}.sha256").read_text(encoding="ascii").splitlines()
    return dict(line.split() for line in lines)


def altered(suite: str, domain: str, checkout: Path, also: Collection[str] = ()) -> list[str]:
    """Return the domain's data files, and those of `also`, that differ from the pinned commit.

    How a file was saved makes no difference.
    """
    return [
        name
        for name, known in checksums(suite).items()
        if (name in also or _is_data(name, domain))
        and (checkout / name).is_file()
        and hashlib.sha256(read_text(checkout / name).encode()).hexdigest() != known
    ]


def _is_data(name: str, domain: str) -> bool:
    is_code = name.endswith(".py") and not Path(name).name.startswith("tasks")
    return not is_code and (f"/{domain}/" in name or "/user_simulator/" in name)


def folder(suite: str) -> Path:
    """Return where a suite's downloads are kept. They are laid out as in a checkout."""
    import pooch

    return Path(os.environ.get("TAU_CACHE") or pooch.os_cache("tau-harness")) / suite / REPOSITORIES[suite].commit


def fetch(suite: str, name: str) -> Path:
    """Return the path of a checked copy of the file. Pooch keeps a download only once its checksum is right."""
    import pooch  # slow to import, and most runs download nothing

    repository, known, root = REPOSITORIES[suite], checksums(suite), folder(suite)
    pooch.get_logger().setLevel("ERROR")
    for wanted in ("LICENSE", name):  # the licence must travel with the data
        path = root / wanted
        if path.is_file() and pooch.file_hash(str(path)) == known[wanted]:
            continue
        url = f"{HOST}/{repository.name}/{repository.commit}/{wanted}"
        instead = f"Try again, or clone https://github.com/{repository.name} and pass its folder as --data DIR."
        if sys.stderr.isatty():
            print(f"Downloading {wanted}...", file=sys.stderr)
        try:
            downloader = pooch.HTTPDownloader(timeout=30)
            pooch.retrieve(url, known[wanted], fname=path.name, path=path.parent, downloader=downloader)
        except (OSError, ValueError) as error:  # requests and urllib3 raise ValueError too, as for a proxy's address
            if str(error).startswith("SHA256 hash"):
                raise InputError(f"The download of {url} has the wrong checksum and was discarded. {instead}") from None
            raise InputError(f"Could not download {url} ({_cause(error)}). {_proxy_advice(url)}{instead}") from None
        if wanted == "LICENSE":
            print(f"The {suite} data is from {repository.credit}, under the MIT licence: {path}", file=sys.stderr)
    return root / name


def _cause(error: BaseException) -> str:
    """Return the innermost error's words, without the user and password of any address in them."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    while inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = inner
    words = re.sub(r"[^\s/]*@", "", " ".join(str(error).split())[:1000])
    return words[:200].rstrip(".") or type(error).__name__


def _proxy_advice(url: str) -> str:
    from requests.utils import get_environ_proxies, select_proxy

    proxy = select_proxy(url, get_environ_proxies(url))
    if not proxy:
        return ""
    if proxy.lower().startswith("socks") and not find_spec("socks"):
        return "A SOCKS proxy is set, which needs `pip install pysocks`. "
    return "It went through a proxy, so check HTTPS_PROXY and ALL_PROXY. "
