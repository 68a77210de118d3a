"""Write reports and plots over earlier ones, and over nothing else."""

from collections.abc import Mapping
from pathlib import Path

from tau_domains.errors import InputError
from tau_domains.text_files import write_file

MARK = "tau-harness-report/1"
"""Named as the generator near the start of each report and plot."""


def check_free(path: Path) -> None:
    """Refuse a path that holds anything but an earlier report or plot."""
    try:
        if not path.exists():
            return
        if path.is_file():
            with path.open("rb") as file:
                if MARK.encode() in file.read(1024):
                    return
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    raise InputError(f"{path} exists, and is not a report or plot by tau-harness. Move it, or choose another name.")


def save(contents: Mapping[Path, bytes]) -> None:
    for path in contents:
        check_free(path)
    for path, content in contents.items():
        write_file(path, content)
