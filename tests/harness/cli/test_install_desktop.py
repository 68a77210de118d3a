"""`tau-harness install claude-desktop`, on files that the tests make."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.commands import harness
from tau_harness.cli import desktop as command
from tau_harness.desktop import config_file
from tau_harness.desktop.config_file import FILE_NAME

FILE = Path(FILE_NAME)
ENTRY = {"command": sys.executable, "args": ["-m", "tau_server", "--bridge", "http://127.0.0.1:8765/mcp"]}
FULL = (
    '{\r\n\t"mcpServers": {\r\n\t\t"files": {"command": "C:\\\\é\\u00e9}.exe", "env": {"tau": "1"}},\r\n'
    '\t\t"b": {"args": []}\r\n\t},\r\n\t"scale": 1.50, "big": 1e400\r\n}'
)


def install(*flags):
    return harness("install", "claude-desktop", "--config", FILE, *flags)


def backups():
    return [path.read_bytes() for path in sorted(Path().glob("*.before-tau-*"))]


@pytest.mark.parametrize(
    "before",
    [
        *(None, b"", b" \n", b"{}", b"\xef\xbb\xbf", b'{"mcpServers": null}', b'{"mcpServers": { }}', b'{"a":{"b":1}}'),
        *(FULL.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
    ],
    ids=range(11),
)
def test_one_entry_is_added_once_and_remove_undoes_it(before):
    if before is not None:
        FILE.write_bytes(before)
    expected = json.loads(before) if before and b"{" in before else {}
    expected["mcpServers"] = {**(expected.get("mcpServers") or {}), "tau": ENTRY}
    for said in ("Added", "already has"):
        assert said in install().out
        assert json.loads(FILE.read_text(encoding="utf-8")) == expected
        assert backups() == ([] if before is None else [before])
    for said in ("Removed", "no entry"):
        assert said in install("--remove").out
        assert (FILE.read_bytes() if FILE.exists() else None) == before


def test_every_other_character_stays_and_so_do_later_edits():
    FILE.write_bytes(FULL.encode())
    install()
    install("--port", 9000)
    assert json.loads(FILE.read_bytes())["mcpServers"]["tau"]["args"][-1] == "http://127.0.0.1:9000/mcp"
    FILE.write_bytes(FILE.read_bytes().replace(b"1.50", b"2.50"))
    install("--remove")
    assert FILE.read_bytes() == FULL.replace("1.50", "2.50").encode()
    assert backups()[0] == FULL.encode()


@pytest.mark.parametrize("others", [{}, {"z": {}}])
def test_an_entry_that_was_pasted_for_one_domain_is_replaced(others):
    old = {"command": "python", "args": ["-m", "tau_server", "retail", "--bridge", "http://127.0.0.1:8765/mcp"]}
    FILE.write_text(json.dumps({"mcpServers": {"tau": old | {"env": {"A": "1"}}, **others}}))
    assert "Updated" in install().out
    assert json.loads(FILE.read_bytes())["mcpServers"] == {"tau": ENTRY | {"env": {"A": "1"}}, **others}
    install("--remove")
    assert json.loads(FILE.read_bytes()) == {"mcpServers": others}


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        (b'{\n"mcpServers": {"a": {},}}', "line 2"),
        (b'{"a": NaN}', "NaN is not JSON"),
        (b"[]", "JSON object"),
        (b'{"mcpServers": []}', "mcpServers is not"),
        (b'{"a": "\xe9"}', "not UTF-8"),
    ],
)
def test_a_broken_file_is_left_alone_with_the_reason(before, reason):
    FILE.write_bytes(before)
    assert install().refused("left alone", reason)
    assert install("--remove").refused("left alone", reason)
    assert (FILE.read_bytes(), backups()) == (before, [])


def test_another_server_of_the_same_name_is_left_alone():
    FILE.write_text(before := '{"mcpServers": {"tau": {"command": "tau-protein-folder"}}}')
    assert install().refused("another server", "Rename")
    assert "no entry" in install("--remove").out
    assert FILE.read_text() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and permissions")
def test_a_link_and_private_permissions_stay():
    Path("kept.json").write_text("{}")
    Path("kept.json").chmod(0o640)
    FILE.symlink_to("kept.json")
    install()
    assert FILE.is_symlink() and "tau_server" in Path("kept.json").read_text()
    assert [path.stat().st_mode & 0o777 for path in Path().glob("*.json*")] == [0o640] * 3


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Pretend to be on a platform, with an empty home folder."""
    for name, folder in {"HOME": "", "USERPROFILE": "", "APPDATA": "Roaming", "LOCALAPPDATA": "Local"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))

    def pretend(platform, executable=sys.executable):
        for module in (command, config_file):
            monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform, executable=executable))

    return pretend


def test_the_file_is_found_on_macos_and_not_on_linux(machine, tmp_path):
    machine("linux")
    assert harness("install", "claude-desktop").refused("--config")
    machine("darwin", str(tmp_path / "Documents/tau/python"))
    assert "macOS may not let" in harness("install", "claude-desktop").err
    assert "tau_server" in Path("Library/Application Support/Claude", FILE).read_text()
    assert config_file.is_installed(ENTRY["args"][-1])


def test_on_windows_an_msix_package_s_file_comes_first_and_hides_no_server(machine):
    machine("win32")
    usual = Path("Roaming/Claude", FILE)
    harness("install", "claude-desktop")
    assert json.loads(usual.read_bytes()) == {"mcpServers": {"tau": ENTRY}}
    usual.write_bytes(FULL.encode())
    (package := Path("Local/Packages/Claude_pzs8sxrjxfjjc")).mkdir(parents=True)
    private = package / "LocalCache/Roaming/Claude" / FILE
    harness("install", "claude-desktop")
    assert list(json.loads(private.read_bytes())["mcpServers"]) == ["files", "b", "tau"]
    harness("install", "claude-desktop", "--remove")
    assert (usual.read_bytes(), private.exists()) == (FULL.encode(), False)
