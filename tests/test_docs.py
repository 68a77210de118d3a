"""The documentation's examples run, and its links and flags exist."""

import re
import subprocess
import sys

import pytest

from support.commands import ROOT, SERVER, harness
from tau_harness.cli import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["running.md", "training.md"])
def test_the_python_example_runs(name):
    [example] = re.findall(r"```python\n(.*?)```", text(ROOT / "docs" / name), re.DOTALL)
    assert subprocess.run([sys.executable, "-c", example]).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (path, anchor)


def test_every_flag_in_a_command_exists():
    helps = [harness(command.__name__.replace("_", "-"), "--help").out for command in COMMANDS]
    helps.append(subprocess.check_output([*SERVER, "--help"], encoding="utf-8"))
    known = set(re.findall(r"--[a-z][\w-]*", "".join(helps)))
    commands = [line for page in PAGES for line in re.findall(r"tau-(?:harness|server) [^`#\n]*", text(page))]
    used = {flag for line in commands for flag in re.findall(r"--[a-z][\w-]*", re.sub(r"'.*?'", "", line))}
    assert len(used) > 20
    assert used <= known
