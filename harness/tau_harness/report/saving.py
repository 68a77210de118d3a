"""Write reports and plots over earlier ones, and over nothing else."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tau_domains.errors import InputError

MARK = "tau-harness-report/1"
"""Named as the generator near the start of each file that we write."""


def check_free(path: Path) -> None:
    try:
        if not path.exists():
            return
        if path.is_file():
            with path.open("rb") as file:
                if MARK.encode() in file.read(1024):
                    return
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    raise InputError(f"{path} exists, and is not a report or plot of ours. Move it, or choose another name.")


def save(contents: Mapping[Path, bytes]) -> None:
    for path in contents:
        check_free(path)
    for path, content in contents.items():
        draft = path.with_name(f".report.{secrets.token_hex(4)}")  # a full disk leaves the earlier report whole
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
        finally:
            with suppress(OSError):
                draft.unlink()
