"""Read text however it was saved, and write files without leaving half of one behind."""

import itertools
import json
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tau_domains.errors import InputError

MEGABYTE = 2**20


def read_text(path: Path, limit: int = 200 * MEGABYTE) -> str:
    """Return a file's text, whatever its byte-order mark and line endings. A file over `limit` bytes is refused."""
    try:
        if (size := path.stat().st_size) > limit:
            shown = math.ceil(size * 10 / MEGABYTE) / 10  # rounded up, so that it never equals the limit
            raise InputError(f"{path} has {shown:,} MB, and the limit is {limit // MEGABYTE:,} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path, advice: str = "Choose another place.") -> Iterator[Path]:
    """Yield a draft file to write, which then takes the place of `path`. After an error, `path` is as it was."""
    with _draft(path, advice) as draft:
        yield draft
        draft.replace(path)


def write_file(path: Path, content: bytes, advice: str = "Choose another place.") -> None:
    """Write a file whole or not at all. `advice` is the next step that an error names."""
    with replacing(path, advice) as draft:
        draft.write_bytes(content)


def check_writable(path: Path, advice: str = "Choose another place.") -> None:
    """Raise the error that writing to `path` would raise, without writing to it."""
    with _draft(path, advice) as draft:
        draft.touch()


def unused_path(folder: Path, stem: str, suffix: str) -> Path:
    """Return the first of `stem-001`, `stem-002` and so on that does not exist in the folder."""
    return next(path for path in numbered_paths(folder, stem, suffix) if not os.path.lexists(path))


def numbered_paths(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """Yield `stem-001`, `stem-002` and so on, without end."""
    return (folder / f"{stem}-{number:03}{suffix}" for number in itertools.count(1))


@contextmanager
def _draft(path: Path, advice: str) -> Iterator[Path]:
    draft = path.parent / f".{secrets.token_hex(4)}.draft"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. {advice}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
