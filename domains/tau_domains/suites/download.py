"""Fetch Sierra's files from GitHub, at the commits whose behaviour we match, into the user's cache."""

import hashlib
import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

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


def altered(suite: str, domain: str, checkout: Path) -> list[str]:
    """The domain's files in a checkout that are not as in the pinned commit, apart from how they were saved."""
    return [
        name
        for name, known in checksums(suite).items()
        if (f"/{domain}/" in name or "/user_simulator/" in name)
        and (checkout / name).is_file()
        and hashlib.sha256(read_text(checkout / name).encode()).hexdigest() != known
    ]


def fetch(suite: str, name: str) -> Path:
    """The path of a checked copy of the file. Pooch keeps a download only once its checksum is right."""
    import pooch  # slow to import, and most runs download nothing

    repository, known = REPOSITORIES[suite], checksums(suite)
    folder = Path(os.environ.get("TAU_CACHE") or pooch.os_cache("tau-harness")) / suite / repository.commit
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    pooch.get_logger().setLevel("ERROR")
    for wanted in ("LICENSE", name):  # the licence must travel with the data
        path = folder / wanted
        if path.is_file() and pooch.file_hash(str(path)) == known[wanted]:
            continue
        url = f"{HOST}/{repository.name}/{repository.commit}/{wanted}"
        instead = f"Try again, or clone https://github.com/{repository.name} and pass its folder as --data DIR."
        try:
            with _Bar(console, wanted) as bar:
                downloader = pooch.HTTPDownloader(progressbar=bar, timeout=30)
                pooch.retrieve(url, known[wanted], fname=path.name, path=path.parent, downloader=downloader)
        except ValueError:
            raise InputError(f"The download of {url} has the wrong checksum and was discarded. {instead}") from None
        except OSError as error:
            cause = f"{error.strerror}: {error.filename}" if error.filename else type(error).__name__
            raise InputError(f"Could not download {url} ({cause}). {instead}") from None
        if wanted == "LICENSE":
            console.print(f"The {suite} data is from {repository.credit}, under the MIT licence: {path}")
    return folder / name


class _Bar:
    """A rich progress bar with the methods that pooch calls."""

    total = 0

    def __init__(self, console: Console, name: str) -> None:
        columns = (TextColumn(f"Downloading {name}"), BarColumn(), DownloadColumn())
        self._progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._progress.add_task(name)

    def __enter__(self) -> "_Bar":
        self._progress.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def update(self, size: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop()
