"""Version 2 of the task file: set-up calls, checks, and the customer's own tools."""

import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from support.commands import ROOT, builtin
from tau_domains import InputError
from tau_domains.catalog import find_source
from tau_domains.folder.task_file import json_schema, read_tasks, stored
from tau_domains.task import Action, CallCheck, StateCheck
from tau_harness.authoring.saving import Output

SAMPLE = ROOT / "tests/formats/domain_v2"


def read(old="", new=""):
    text = (SAMPLE / "tasks.yaml").read_text()
    assert old in text
    Path("tasks.yaml").write_text(text.replace(old, new, 1))
    return read_tasks(Path("tasks.yaml"), find_source(str(SAMPLE)).domain())


def test_the_frozen_sample_reads_with_each_call_typed_by_its_own_sides_tool():
    (task,) = read()
    assert task.setup_actions == [Action(name="slow_down", side="task", arguments={"line": "007", "speed": 1})]
    assert task.actions[1] == Action(name="switch_router", side="customer", arguments={"line": "007", "on": True})
    assert task.state_checks == [StateCheck(name="measured_speed", arguments={"line": "007"}, returns=100)]
    assert task.required_calls == [CallCheck(name="set_speed", arguments={"line": "007"})]
    assert (task.customer_tools, task.graded) == (["switch_router"], [])


@pytest.mark.parametrize("name", ["again.yaml", "again.json"])
def test_only_tasks_that_need_version_2_are_written_with_it(name):
    tasks = read()
    Output(Path(name), False).save(stored(tasks, ""))
    assert read_tasks(Path(name), find_source(str(SAMPLE)).domain()) == tasks
    jsonschema.validate(written := yaml.safe_load(Path(name).read_text()), json_schema())
    unscripted = [task.model_copy(update={"script": None}) for task in builtin()[1][:3]]
    assert [written["version"], *(stored(some, "")["version"] for some in (builtin()[1], unscripted))] == [2, 2, 1]
    only_a_side = builtin()[1][0].model_copy(update={"alternatives": [tasks[0].actions]})
    assert stored([only_a_side], "")["version"] == 2


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("version: 2", "version: 1", 5, "Write `version: 2`"),
        ("side: customer, ", "", 10, "Write `side: customer`"),
        ("side: customer", "side: user", 10, "not allowed"),
        ("side: customer", "side: task", 10, "Use agent or customer"),
        ("on: yes", "on: 3", 10, "true or false"),
        ("speed: 1}", "sped: 1}", 6, "Did you mean 'speed'"),
        ("line: 007, speed: 1}", "line: 008, speed: 1}", 5, "slow_down, which fails: Line not found"),
        ("[switch_router]", "[switch_ruter]", 7, "Did you mean 'switch_router'"),
        ("[switch_router]", "[]", 7, "Add it to customer_tools"),
        ("name: measured_speed", "name: slow_down", 12, "a tool that only reads"),
        ("returns: 100", "returns: 50", 11, "gives 100 after the reference actions, and not 50"),
        ("set_speed, arguments: {line: 007}", "set_speed, compare: [speed]", 14, "not among the arguments"),
    ],
)
def test_a_mistake_names_the_line_and_the_fix(old, new, line, words):
    with pytest.raises(InputError, match=rf"^tasks.yaml, line {line}: .*{re.escape(words)}"):
        read(old, new)
