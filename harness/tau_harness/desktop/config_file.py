"""Find Claude Desktop's configuration file, and add or remove our entry in it."""

import glob
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from tau_domains.errors import InputError
from tau_domains.text_files import replacing, unused_path
from tau_harness.desktop.json_edit import with_member, without_member

FILE_NAME = "claude_desktop_config.json"
KEYS = SERVERS, NAME = "mcpServers", "tau"
_BLANK = "{}\n"
_ADVICE = "Check its permissions, quit Claude Desktop, and try again."


def entry(url: str) -> dict[str, Any]:
    """Return the entry that serves every run at `url`. Its command is absolute, since Desktop has hardly any PATH."""
    return {"command": sys.executable, "args": ["-m", "tau_server", "--bridge", url]}


def config_files() -> list[Path]:
    """Return the files that Claude Desktop reads on this machine. They need not exist."""
    if sys.platform == "darwin":
        return [Path.home() / "Library/Application Support/Claude" / FILE_NAME]
    if usual := usual_windows_file():
        packages = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local", "Packages").glob("Claude_*")
        return [package / "LocalCache/Roaming/Claude" / FILE_NAME for package in sorted(packages)] or [usual]
    return []


def usual_windows_file() -> Path | None:
    """Return the file of an install that is not an MSIX package."""
    roaming = os.environ.get("APPDATA") or Path.home() / "AppData/Roaming"
    return Path(roaming, "Claude", FILE_NAME) if sys.platform == "win32" else None


def is_installed(url: str) -> bool:
    with suppress(InputError):
        return any(_our_entry(_parsed(path, _read(path))) == entry(url) for path in config_files())
    return False


def add_entry(path: Path, ours: dict[str, Any], hidden: Path | None = None) -> str:
    """Put our entry in the file, and say what was done.

    `hidden` is a file that Desktop may read only while `path` is missing. A new file starts as a copy of it.
    """
    source = hidden if hidden and hidden.exists() and not path.exists() else path
    before = _read(source)
    present = _our_entry(_parsed(source, before))
    if present is not None and not _is_ours(present):
        raise InputError(f"{source} already has another server named {NAME}. Rename it there, and try again.")
    if present and present | ours == present and source == path:
        return f"{path} already has the entry {NAME}."
    backup = None
    if path.exists() and not (backup := next((old for old in _backups(path) if _read(old) == before), None)):
        _write(backup := unused_path(path.parent, f"{path.name}.before-tau", ""), before, like=path)
    # With no byte-order mark, at which JavaScript's parser stops. What the user added to an entry, such as env, stays.
    _write(path, with_member(_text(before), KEYS, (present or {}) | ours).encode(), like=source)
    done = f"{'Updated' if present else 'Added'} the entry {NAME} in {path}"
    return f"{done}\nThe file as it was: {backup}" if backup else done


def remove_entry(path: Path, hidden: Path | None = None) -> str | None:
    """Take our entry out of the file, and say so. If nothing else has changed since, the file is again as it was."""
    now = _read(path)
    if not _is_ours(present := _our_entry(_parsed(path, now))):
        return None

    def gave_this(before: bytes) -> bool:
        with suppress(InputError):
            return not _our_entry(_parsed(path, before)) and with_member(_text(before), KEYS, present).encode() == now
        return False

    if (original := next(filter(gave_this, map(_read, _backups(path))), None)) is not None:
        _write(path, original, like=path)
    elif not path.is_symlink() and (gave_this(b"") or (hidden and gave_this(_read(hidden)))):
        try:
            path.unlink()
        except OSError as error:
            raise InputError(f"Cannot remove {path}: {error.strerror}. {_ADVICE}") from None
    else:
        _write(path, without_member(_text(now), KEYS).encode(), like=path)
    return f"Removed the entry {NAME} from {path}"


def _our_entry(config: dict[str, Any]) -> Any:
    return (config.get(SERVERS) or {}).get(NAME)


def _is_ours(present: Any) -> bool:
    """Tell whether an entry is our bridge, as this release or an earlier one wrote it."""
    arguments = present.get("args") if isinstance(present, dict) else None
    return isinstance(arguments, list) and "tau_server" in arguments and "--bridge" in arguments


def _backups(path: Path) -> Iterator[Path]:
    """Yield the file's backups, the latest first."""
    yield from sorted(path.parent.glob(f"{glob.escape(path.name)}.before-tau-*"), reverse=True)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _text(content: bytes) -> str:
    text = content.decode(json.detect_encoding(content))
    return text if text.strip() else _BLANK


def _parsed(path: Path, content: bytes) -> dict[str, Any]:
    def refuse(reason: str) -> NoReturn:
        raise InputError(f"{path} was left alone: {reason}. Correct it, and try again.") from None

    try:
        config = json.loads(_text(content), parse_constant=lambda word: refuse(f"{word} is not JSON"))
    except UnicodeDecodeError:
        refuse("it is not UTF-8 or UTF-16 text")
    except json.JSONDecodeError as error:
        refuse(f"it is not JSON at line {error.lineno}, column {error.colno} ({error.msg})")
    except (ValueError, RecursionError):
        refuse("it has a number that is too long, or is nested too deeply")
    if not isinstance(config, dict):
        refuse("it does not hold a JSON object")
    if not isinstance(config.get(SERVERS), dict | None):
        refuse(f"its {SERVERS} is not a JSON object")
    return config


def _write(path: Path, content: bytes, like: Path) -> None:
    """Replace a file, or what it links to. It gets the permissions of `like`, since other entries may hold keys."""
    with replacing(path.resolve(), _ADVICE) as draft:
        draft.touch(0o600)
        draft.write_bytes(content)
        if like.exists():
            shutil.copymode(like, draft)
