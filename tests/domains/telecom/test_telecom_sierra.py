"""Loading Sierra's telecom suite."""

import re
import shutil

import pytest

from support.telecom import passes, sierra
from tau_domains import InputError
from tau_domains.catalog import find_source

FOLDER = "data/tau2/domains/telecom"


def source(root, **options):
    return find_source("telecom", "tau3", root, options=options)


def test_every_task_has_a_short_id_of_its_own_that_a_shell_leaves_alone(reference):
    _, tasks = sierra(reference)
    short = [task.short_id for task in tasks.values()]
    assert len(set(short)) == 2285
    assert all(re.fullmatch(r"(data|service|mms)_[0-9a-f]{7}", name) for name in short)
    assert tasks["[service_issue]airplane_mode_on|overdue_bill_suspension[PERSONA:None]"].short_id == "service_01dcf0b"


def test_the_default_split_is_base_in_the_order_of_the_task_file(reference):
    domain, tasks = sierra(reference)
    suite = source(reference / "tau3")
    base = [task.id for task in suite.tasks(domain)]
    assert len(base) == 114
    assert base == [key for key in tasks if key in base]
    assert suite.altered() is None
    with pytest.raises(InputError, match="Choose from"):
        suite.tasks(domain, "tiny")


def test_in_solo_mode_the_agent_has_every_tool_and_makes_every_call(reference):
    both, _ = sierra(reference)
    domain, tasks = sierra(reference, "solo", "base")
    assert list(domain.offered) == [*both.offered, *both.sides["customer"], "done"]
    assert {action.side for task in tasks.values() for action in task.actions + task.diagnosis} == {"agent"}
    assert all(task.ticket and passes(domain, task, task.actions) for task in tasks.values())


def test_an_agent_that_is_given_the_plan_need_not_diagnose(reference):
    _, tasks = sierra(reference, "plan", "base")
    assert sum(task.handoff for task in tasks.values()) == 20
    assert not any(task.diagnosis for task in tasks.values())


@pytest.mark.parametrize(
    ("mode", "policy", "main", "support"),
    [
        ("default", "manual", "main_policy", "tech_support_manual"),
        ("plan", "workflow", "main_policy", "tech_support_workflow"),
        ("solo", "manual", "main_policy_solo", "tech_support_manual"),
        ("solo", "workflow", "main_policy_solo", "tech_support_workflow_solo"),
    ],
)
def test_each_mode_has_its_policy(reference, mode, policy, main, support):
    main, support = ((reference / "tau3" / FOLDER / f"{name}.md").read_text() for name in (main, support))
    expected = f"<main_policy>\n{main}\n</main_policy>\n<tech_support_policy>\n{support}\n</tech_support_policy>"
    assert source(reference / "tau3", mode=mode, policy=policy).domain().policy == expected


@pytest.fixture
def checkout(reference, tmp_path):
    ignored = shutil.ignore_patterns("tasks.json")
    shutil.copytree(reference / "tau3" / FOLDER, tmp_path / FOLDER, ignore=ignored, copy_function=shutil.copyfile)
    return tmp_path


def test_files_saved_on_windows_read_like_clean_ones(reference, checkout):
    for path in (checkout / FOLDER).iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert source(checkout).domain().digest == sierra(reference)[0].digest


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("db.toml", 'status = "Active"', 'status = "Asleep"', "status"),
        ("db.toml", "[[plans]]", "[[plans", "line 1"),
        ("user_db.toml", "battery_level = 80", 'battery_level = "full"', "battery_level"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(checkout, name, old, new, cause):
    path = checkout / FOLDER / name
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"{name} is damaged: .*{cause}"):
        source(checkout).domain()
