"""A domain of one's own: the template, the guide, and what is said about each mistake in a folder."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support.commands import HARNESS, ROOT, SERVER, harness, only_in_ci
from tau_domains.catalog import find_source


@pytest.fixture
def desk():
    assert harness("new", "desk").status == 0
    return Path("desk")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def add_tool(desk, code, name="extra"):
    """Returns the line on which the code starts."""
    line = (desk / "tools.py").read_text(encoding="utf-8").partition("domain = Domain(")[0].count("\n") + 1
    edit(desk / "tools.py", "domain = Domain(", f"{code}\n\ndomain = Domain(")
    edit(desk / "tools.py", "tools=[", f"tools=[{name}, ")
    return line


def test_the_commands_that_new_prints_work():
    commands = re.findall(r"^  tau-harness (.*)", harness("new", "my desk").out, re.MULTILINE)
    checked, ran = (harness(*shlex.split(command), "--json").json for command in commands)
    assert checked["findings"] == []
    assert (ran["passed"], ran["episodes"], ran["floor"]) == (4, 4, 0)
    assert harness("--server", "my desk", "--agent", "null", "--json").json["passed"] == 0


def test_the_guide_leads_to_a_tool_and_a_task_of_ones_own():
    guide = (ROOT / "docs/own-domain.md").read_text(encoding="utf-8")
    tools, results = Path("desk/tools.py"), []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL):
        if language == "sh":
            results += [harness(*shlex.split(line)[1:]) for line in block.splitlines()]
        elif language == "text":
            assert block in results[-1].out
        elif block.startswith("@tool"):
            edit(tools, "domain = Domain(", f"{block}\n\ndomain = Domain(")
        elif language == "python":
            edit(tools, re.search(r" +tools=.*\n", tools.read_text(encoding="utf-8"))[0], block)
        else:
            with Path("desk", {"yaml": "tasks.yaml", "markdown": "policy.md"}[language]).open("a") as file:
                file.write(block)
    assert [result.status for result in results] == [0] * 5
    assert "5 tasks and 6 tools. 0 errors, 0 warnings" in results[-2].out
    assert "5 of 5 episodes passed" in results[-1].out
    assert harness("check", "runs/desk-001.db").status == 0
    edit(Path("desk/tasks.yaml"), "The new one is 02139.", "It is new.")
    assert [found["rule"] for found in harness("check", "desk", "--json").json["findings"]] == ["ungiven_argument"]


def test_new_overwrites_nothing_and_takes_no_built_in_name(desk):
    (desk / "policy.md").write_text("Mine.")
    assert harness("new", desk).refused("not an empty folder")
    assert (desk / "policy.md").read_text() == "Mine."
    assert harness("new", "Retail").refused("built-in")


def test_an_own_domain_cannot_pass_for_the_benchmark(desk):
    assert harness("--server", desk, "--suite", "tau1").refused("--suite tau1", "Leave it out")
    assert harness("--server", desk, "--data", ".").refused("--data", "Leave it out")
    edit(desk / "tools.py", 'name="desk"', 'name="Retail"')
    assert harness("--server", desk, "--agent", "oracle").refused("tools.py", "Rename it")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("@tool\ndef extra(db, when): ...", ["no type for when", "`when: str`"]),
        ("@tool\ndef extra(db, when: date): ...", ["takes when as datetime.date", "Use str"]),
        ("@tool\ndef extra(db, days: list[set[str]]): ...", ["takes days as", "plain JSON"]),
        ("@tool\ndef extra(db, what: 'Missing'): ...", ["Missing", "annotations"]),
        ("@tool\ndef extra(db, **rest: str): ...", ["rest", "plain name"]),
        ("@tool\ndef extra(db, session_id: str): ...", ["session_id", "Rename"]),
        ("@tool\ndef extra(member_id: str): ...", ["`db: Database`"]),
        ("@tool\nasync def extra(db): yield", ["yields", "Return a list"]),
        ("def extra(db): ...", ["Put @tool above it"]),
        ("import no_such_module", ["no_such_module", "Install it"]),
        ("def extra(:", ["SyntaxError"]),
        ("raise SystemExit('no key')", ["no key", "Fix that line"]),
    ],
)
def test_a_mistake_in_the_tools_names_the_file_the_line_and_the_fix(desk, code, words):
    line = add_tool(desk, code)
    assert harness("check", desk).refused(f"tools.py, line {line}:", *words)


def test_two_tools_cannot_have_one_name(desk):
    line = add_tool(desk, "@tool\ndef renew_loan(db): ...", "renew_loan")
    assert harness("check", desk).refused(f"line {line}:", "renew_loan", "Rename one")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("tools.py", "FORMAT_VERSION = 1", "FORMAT_VERSION = 2\nimport of_a_later_release", ["version 2", "Upgrade"]),
        ("tools.py", "domain = Domain(", "mine = Domain(", ["declares no domain"]),
        ("tools.py", '"loans": Loan', '"loan": Loan', ["'loan'", "Did you mean 'loans'"]),
        ("tools.py", 'name="desk"', 'name="desk", unordered=["members.loan_idz"]', ["'members.loan_idz'", "no list"]),
        ("tools.py", 'name="desk"', 'name="desk", unordered=["members.zip"]', ["'members.zip'", "no list"]),
        ("tools.py", 'name="desk"', 'name="desk", unordered=[1]', ["unordered is not a list of names"]),
        ("data.json", '"zip": "60614"', '"zip": 60614', ["data.json, line 4", "members.M2.zip", "in quotes"]),
        ("data.json", '"title": "Walden"', '"titel": "Walden"', ["line 11", "Did you mean 'title'"]),
        ("data.json", '"L4": {', '"L3": {', ["line 11", "'L3' is given twice"]),
        ("data.json", '"loans": {', '"loans" {', ["line 7, column"]),
    ],
)
def test_a_mistake_in_the_folder_gets_one_line(desk, file, old, new, words):
    edit(desk / file, old, new)
    assert harness("check", desk).refused(*words)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("identified_by=None", "identified_by is not a list of names"),
        ("rules='none'", "rules is not a function"),
        ("sync=True", "sync is not a function. Give one of (db)"),
        ("records={'loans': Annotated[dict, AfterValidator(lambda loan: loan['x'])]}", "crash with KeyError: 'x'"),
    ],
)
def test_a_mistake_in_the_declaration_gets_one_line(desk, change, words):
    imports = "from dataclasses import replace\nfrom typing import Annotated\nfrom pydantic import AfterValidator"
    with (desk / "tools.py").open("a") as file:
        file.write(f"{imports}\ndomain = replace(domain, {change})\n")
    assert harness("check", desk).refused(words)


def test_a_further_data_file_cannot_make_a_table_by_a_typo(desk):
    (desk / "data-more.json").write_text('{"loanz": {}}')
    assert harness("check", desk).refused("data-more.json", "Did you mean 'loans'")


def test_an_unordered_list_may_lie_inside_another(desk):
    edit(desk / "data.json", '"loans": {', '"boxes": {"B1": {"bags": [{"tags": []}]}}, "new": {}, "loans": {')
    edit(desk / "tools.py", 'name="desk"', 'name="desk", unordered=["boxes.bags", "boxes.bags.tags", "new.tags"]')
    assert harness("check", desk).status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_folder_reads_the_same_however_it_was_saved(desk, encoding):
    source = find_source("desk")
    before = source.domain()
    tasks = source.tasks(before)
    for name in ("data.json", "tasks.yaml", "policy.md"):
        text = (desk / name).read_text(encoding="utf-8").replace("ë", "e\u0308")
        (desk / name).write_text(text, encoding=encoding, newline="\r\n")
    after = source.domain()
    assert after.digest == before.digest
    assert after.tables["members"]["M2"]["name"] == "Zoë Marchand"
    assert source.tasks(after) == tasks


def test_each_domain_imports_its_own_siblings():
    for name, line in (("one", "import wording"), ("two", "import wording"), ("three", "from . import wording")):
        harness("new", name)
        Path(name, "wording.py").write_text(f"WORD = {name!r}")
        add_tool(Path(name), f"{line}\n@tool\ndef extra(db): return wording.WORD")
    domains = [find_source(name).domain() for name in ("one", "two", "three")]
    assert [domain.call(domain.open(), "extra", {}).text for domain in domains] == ["one", "two", "three"]


def test_a_tool_keeps_a_name_or_an_argument_that_a_suite_treats_specially(desk):
    add_tool(desk, "@tool\ndef think(db, amount: float): ...", "think")
    assert find_source("desk").domain().schemas["think"]["properties"]["amount"] == {"type": "number"}


@only_in_ci
@pytest.mark.anyio
async def test_what_a_domain_prints_stays_out_of_mcp_and_json(desk):
    edit(desk / "tools.py", "MAX_RENEWALS = 2", "MAX_RENEWALS = 2\nprint('loading')")
    edit(desk / "tools.py", '    loan["renewals"] += 1', '    loan["renewals"] += 1\n    print("renewed", end="")')
    done = harness("--server", desk, "--agent", "oracle", "--json")
    assert done.json["passed"] == 4
    assert "loading" in done.err and "renewed" in done.err
    (desk / "tasks.yaml").write_text("a server never reads this: [")
    async with Client(StdioServerParameters(command=SERVER[0], args=[*SERVER[1:], "desk"])) as client:
        result = await client.call_tool("renew_loan", {"loan_id": "L1", "weeks": 1})
    assert json.loads(result.content[0].text)["due"] == "2025-03-21"


@only_in_ci
def test_an_installed_package_offers_a_domain(tmp_path, monkeypatch):
    harness("new", "site/acme_desk")
    Path("site/acme_desk/__init__.py").touch()
    Path("site/acme-1.dist-info").mkdir()
    Path("site/acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    Path("site/acme-1.dist-info/entry_points.txt").write_text("[tau_harness.domains]\nacme = acme_desk\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    done = subprocess.run([*HARNESS, "--server", "acme", "--agent", "oracle", "--json"], capture_output=True)
    assert json.loads(done.stdout)["passed"] == 4
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])
    assert find_source("acme").folder == tmp_path / "site/acme_desk"
    assert find_source("retail").folder is None
    assert harness("check", "acne").refused("Did you mean 'acme'")
