"""Read text as people really save it."""

import codecs
from pathlib import Path

from tau_domains.errors import InputError

MEGABYTE = 2**20


def read_text(path: Path, limit: int = 200 * MEGABYTE) -> str:
    """The file's text, whatever its byte-order mark and line endings. A file past `limit` bytes is not opened."""
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size / MEGABYTE:.0f} MB, and the limit is {limit // MEGABYTE}. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if 0 in data[:2]:  # UTF-16 without a mark: our formats all start with an ASCII character
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"
