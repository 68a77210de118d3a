"""Find banking's folders of documents, tasks and prompts in a checkout, or download them.

`files.txt` names the 812 files, with `NNN` for the numbers in the ranges that follow. One digest checks each folder.
"""

import hashlib
import shutil
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from rich.console import Console
from rich.progress import track

from tau_domains.errors import InputError
from tau_domains.suites import download
from tau_domains.text_files import write_file

if TYPE_CHECKING:
    import requests

ROOT = "data/tau2/domains/banking_knowledge"
DIGESTS = {
    "documents": "8ea7adaa90939ba1b3cd6982daa02d8f2f6dea5ecd5de978bb92f27d839f7238",
    "tasks": "e0363112e7e69186648c9a92b0f4038dfdcdc02d2ba03173cc3aa5cde07caddf",
    "prompts": "ae053b66183bcd3792b8aafe7d79d4d2975fbfacefad32d6fdf334db47154681",
}

_SUITE = "tau3"
_CONNECTIONS = 6
_PAUSES = (1, 4, 15, 40)  # seconds before each new try


def names_in(folder: str) -> list[str]:
    """Return the paths within one of the folders, at the pinned commit."""
    names = []
    for line in files(__package__).joinpath("files.txt").read_text(encoding="ascii").splitlines():
        if line.startswith(f"{folder}/"):
            name, *ranges = line.removeprefix(f"{folder}/").split()
            bounds = [[int(end) for end in found.split("-")] for found in ranges]
            names += [name.replace("NNN", f"{n:03}") for first, last in bounds for n in range(first, last + 1)] or [
                name
            ]
    return names


def folder_digest(contents: Mapping[str, bytes]) -> str:
    """Return the SHA-256 of the lines that `sha256sum` prints for these files, sorted by path."""
    lines = (f"{hashlib.sha256(contents[name]).hexdigest()}  {name}\n" for name in sorted(contents))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def fetch_folder(folder: str) -> Path:
    """Return the path of a checked copy of the folder. After an interruption, only the missing files are fetched."""
    path = download.fetch(_SUITE, "LICENSE").parent / ROOT / folder
    names = names_in(folder)
    while True:
        missing = [name for name in names if not (path / name).is_file()]
        if missing:
            _download(folder, missing, path)
        if folder_digest({name: (path / name).read_bytes() for name in names}) == DIGESTS[folder]:
            return path
        shutil.rmtree(path, ignore_errors=True)  # the digest cannot tell which file is wrong
        if len(missing) == len(names) or path.exists():
            raise InputError(
                f"The download of banking's {folder} has the wrong checksum and was discarded. {_instead()}"
            )


def _download(folder: str, names: list[str], path: Path) -> None:
    import requests  # slow to import, and most runs download nothing

    repository = download.REPOSITORIES[_SUITE]
    base = f"{download.HOST}/{repository.name}/{repository.commit}/{ROOT}/{folder}/"
    console = Console(stderr=True)
    with requests.Session() as client, ThreadPoolExecutor(_CONNECTIONS) as pool:

        def keep(name: str) -> None:
            write_file(path / name, _get(client, base + quote(name)), "Set TAU_CACHE to a folder that you can write.")

        try:
            done, label = pool.map(keep, names), f"Downloading {len(names)} {folder}"
            list(track(done, label, len(names), console=console, transient=True, disable=not console.is_terminal))
        finally:
            pool.shutdown(cancel_futures=True)


def _get(client: "requests.Session", url: str) -> bytes:
    import requests

    for pause in (*_PAUSES, None):
        try:
            response = client.get(url, timeout=30)
        except requests.RequestException as error:
            cause = type(error).__name__
            if pause != _PAUSES[0]:  # a kept-alive connection may drop once, but offline there is no use in waiting
                break
        else:
            if response.status_code == 200:
                return response.content
            cause = f"status {response.status_code}"
            if response.status_code != 429 and response.status_code < 500:
                break
        time.sleep(pause or 0)
    raise InputError(f"Could not download {url} ({cause}). {_instead()}")


def _instead() -> str:
    name = download.REPOSITORIES[_SUITE].name
    return f"Try again, or clone https://github.com/{name} and pass its folder as --data DIR."
