"""The commands as Windows programs. `.ci/run-wine` runs this file, and on Windows so does `pytest` if it is named."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support.chat import Chat
from support.commands import HARNESS, builtin, episodes, harness
from support.services import Live, done, free_port
from tau_harness import InputError
from tau_server import prompts
from tau_server.shell import quote

assert sys.platform == "win32", "these checks are for Windows"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def run(*arguments, typed=""):
    """Run the command with pipes, and return its two outputs, which must be UTF-8."""
    result = subprocess.run([*HARNESS, *map(str, arguments)], input=typed.encode(), capture_output=True, timeout=150)
    out, err = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == 0 and "Traceback" not in err, err
    return out, err


def in_cmd(command):
    """Run a suggested command in cmd.exe, as it was printed."""
    Path("tau-harness.bat").write_text(f"@{quote(*HARNESS)} %*")
    result = subprocess.run(command, shell=True, input=b"", capture_output=True, timeout=150)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def test_the_main_job_is_killed_resumed_and_reported_as_suggested():
    def saved():
        try:
            return len(episodes("my run.db"))
        except InputError:
            return 0

    with subprocess.Popen([*HARNESS, "--server", "retail", "-k", "2", "--out", "my run.db"], **PIPES) as process:
        while not saved():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        process.kill()
    before = episodes("my run.db")
    assert len(before) < 240
    [resume] = set(re.findall(r'tau-harness --resume "[^"]+"', harness("show", "my run.db").out))
    summary = in_cmd(resume)
    played = episodes("my run.db")
    assert len(played) == 240 and all(episode.outcome != "unscored" for episode in played)
    assert all(episode in played for episode in before)
    in_cmd(re.search(r'tau-harness report "[^"]+"', summary)[0])
    assert "retail" in next(Path().glob("*.html")).read_text(encoding="utf-8")


def test_json_is_quoted_for_cmd():
    words = ['{"a": "b c", "d": 1}', "my runs\\"]
    Path("echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    assert json.loads(in_cmd(quote(sys.executable, "echo.py", *words))) == words


def test_a_person_plays_the_customer_and_pipes_keep_every_script():
    words = "Привет, 你好, τ"
    _, asked = run("--user", "human", "--limit", 1, "--out", "run.db", typed=f"{words}\r\n/stop\r\n")
    assert asked.count("You:") == 2
    assert words in run("show", "run.db", builtin()[1][0].id)[0]
    assert "τ-bench" in run("--help")[0]


@pytest.mark.parametrize("command", [("--help",), ("show", "run.db")])
def test_a_closed_pipe_is_no_error_to_report(command):
    if "run.db" in command:
        harness("--agent", "null", "--limit", 1, "--out", "run.db")
    read, write = os.pipe()
    os.close(read)
    result = subprocess.run([*HARNESS, *command], stdout=write, stderr=subprocess.PIPE, timeout=150)
    os.close(write)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.anyio
async def test_one_chat_serves_two_customers_through_the_installed_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("APPDATA", str(tmp_path / "Roaming"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    config = Path("Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json")
    config.parent.mkdir(parents=True)
    config.write_bytes(before := '{\r\n  "mcpServers": {"é": {}}\r\n}'.encode("utf-8-sig"))
    run("install", "claude-desktop", "--port", port := free_port())
    entry = json.loads(config.read_text(encoding="utf-8"))["mcpServers"]["tau"]
    flags = ["--agent", "connect", "--limit", "2", "--per-chat", "2", "--port", str(port), "--out", "run.db"]
    with subprocess.Popen([*HARNESS, *flags], **PIPES) as process:
        try:
            async with Client(StdioServerParameters(**entry, env=dict(os.environ)), mode="legacy") as desktop:
                await desktop.list_tools()
                chat = Chat(desktop)
                for task in builtin()[1][:2]:
                    last = await (await chat.start(chat.id)).solve(task)
            assert last == prompts.LAST_CUSTOMER
            assert b"Claude Desktop is set up" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert [episode.outcome for episode in episodes("run.db")] == ["passed"] * 2
    run("install", "claude-desktop", "--remove")
    assert config.read_bytes() == before


def test_a_deployed_service_passes(provider):
    def respond(request):
        if len(request.messages) == 1:
            live.solve()
        return done()

    live = Live()
    out, _ = run("--agent", f"chat:{provider(respond).url}/v1", "--port", live.port, "--limit", 1, "--json")
    assert json.loads(out)["passed"] == 1
