"""The task file: what it means, what is said about each mistake, and that a suite survives the trip through it."""

import json
import re
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.commands import ROOT, builtin, harness, only_in_ci
from tau_domains import Domain, InputError, tool
from tau_domains.catalog import find_source
from tau_domains.folder.task_file import json_schema, read_tasks
from tau_domains.folder.validate import Shape
from tau_domains.folder.yaml_reader import MAX_SIZE, FieldError, read_document
from tau_harness.authoring.saving import Output
from tau_harness.grading.grader import Grader


@tool(writes=True)
def note(db, key: str, text: str = "", count: int = 0, price: float = 0, gift: bool = False, tags: list[str] = ()):
    db["notes"][key] = {"text": text, "count": count, "price": price, "gift": gift, "tags": list(tags)}


@cache
def notes():
    old = {"text": "x", "count": 1, "price": 2.5, "gift": False, "tags": ["a"], "day": "2024-01-31"}
    return Domain(name="notes", tools=[note], tables={"notes": {"old": old}})


def read(text, name="tasks.yaml", domain=None):
    Path(name).write_text(text, encoding="utf-8")
    return read_tasks(Path(name), domain or notes())


def task(arguments="key: a", more=""):
    lines = "".join(f"\n      {line}" for line in arguments.splitlines())
    return f"tasks:\n- id: 1\n  instruction: Hello\n  actions:\n  - name: note\n    arguments:{lines}\n{more}"


@pytest.mark.parametrize("text", ["no", "02134", "1e3", "12:30", "2024-05-01", "1.10", "0x1F", "True", "1_000", ".inf"])
def test_text_stays_as_it_was_written(text):
    more = f"  outputs:\n  - {text}\n  setup: {{notes: {{old: {{text: {text}, tags: [{text}]}}}}}}"
    (found,) = read(task(f"key: a\ntext: {text}", more))
    assert found.actions[0].arguments["text"] == text
    assert found.outputs == [text]
    assert (found.setup["notes"]["old"]["text"], found.setup["notes"]["old"]["tags"]) == (text, [text])


def test_numbers_and_booleans_come_where_the_tool_wants_them():
    (found,) = read(task("key: 7\ncount: 010\nprice: 1e3\ngift: no", "  handoff: No"))
    assert json.dumps(found.actions[0].arguments) == '{"key": "7", "count": 10, "price": 1000.0, "gift": false}'
    assert (found.id, found.handoff) == ("1", False)


def test_setup_follows_the_record_types_and_keeps_the_fields_that_it_does_not_give():
    domain, _ = builtin()
    key, user = next(iter(domain.tables["users"].items()))
    address = "{address1: 1, address2: 2, city: c, country: NO, state: ON, zip: 02134}"
    (found,) = read(f"- {{id: a, instruction: b, setup: {{users: {{{key}: {{address: {address}}}}}}}}}", domain=domain)
    assert list(found.setup["users"][key]["address"].values()) == ["1", "2", "c", "NO", "ON", "02134"]
    assert found.setup["users"][key]["orders"] == user["orders"]


def test_short_wordings_are_written_so_that_they_can_be_read_back():
    written = {"say": ["Renew it", "Extend it"]}
    Output(Path("short.yaml"), False).save(written)
    assert read_document(Path("short.yaml")).value == written


def test_quoted_ids_comments_aliases_and_merges_are_read():
    text = (
        "# order #W1 is the old one\n#outputs: [x]\n---\n"
        "- &first\n  id: a  # see #W2\n  instruction: |\n    Café: cancel #W3.\n    #W4 too.\n"
        "  outputs: ['#W5', \"é #W6\", No#7]\n- <<: *first\n  id: b\n---\n"
    )
    first, second = read(text)
    assert (first.instruction, first.outputs) == ("Café: cancel #W3.\n#W4 too.\n", ["#W5", "é #W6", "No#7"])
    assert second == first.model_copy(update={"id": "b"})


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (task("key: #W123"), 7, 'in quotes, as in "#W123"'),
        (task("key: a\ntext: Please cancel #W123 today"), 8, '"#W123"'),
        (task("key: a\ntags: [#W123, #W456]\ntext: b\ncount: 1"), 8, '"#W123"'),
        (task("key: a\ntags: ['#W1',#W123]"), 8, '"#W123"'),
        (task("key: a\ntags:\n- #W123"), 9, '"#W123"'),
        (task("key: a\ntext: Cancel reservation #ZFAQYL and refund me."), 8, '"#ZFAQYL"'),
        (task(more="  script: {requests: [{say: [Renew Walden, by two weeks]}]}"), 8, "Put each wording in quotes"),
        (task("key: #urgent"), 7, '"#urgent"'),
        (task(more="  setup:\n    notes:\n      #W123: {text: a}"), 10, '"#W123"'),
        (task(more="  outputs: [1,250]"), 8, "1,250 would be read as two entries"),
        (task(more="  output: [a]"), 8, "Did you mean 'outputs'"),
        (task(more="  outputs: a"), 8, "Write a list"),
        (task(more="  kind: []\n  outputs: a\n  extra: 1"), 8, "kind is a list"),
        (task(more="  outputs: ['']"), 8, "is blank"),
        (task(more="  handoff: maybe"), 8, "true or false"),
        (task(more="  handoff: true"), 8, "Add transfer_to_human_agents"),
        (task(more="  customer: nobody"), 8, "not in the data"),
        (task(more="  graded: [sate]"), 8, "Did you mean 'state'"),
        (task(more="  instruction: Again"), 8, "'instruction' is given twice"),
        (task(more="  script: {requests: [{say: []}]}"), 8, "no entries"),
        (task(more="  setup: {note: {}}"), 8, "Did you mean 'notes'"),
        (task(more="  setup: {notes: {old: {cont: 2}}}"), 8, "Did you mean 'count'"),
        (task(more="  setup: {notes: {old: {day: 01/02/2024}}}"), 8, "YYYY-MM-DD"),
        (task(more="  setup: {notes: {new: {text: a}}}"), 8, "lacks the key 'count'"),
        (task(more="- id: 1\n  instruction: Again"), 8, "its own id"),
        (task(more="- id: 2"), 8, "Add an instruction or a script"),
        (task("key: a\ncount: many"), 8, "a whole number"),
        (task("key: a\ntxt: b"), 8, "Did you mean 'text'"),
        (task("text: b"), 6, "lacks the key 'key'"),
        (task("key: !!python/name:os.system"), 7, "tags are not read"),
        (task("key: a: b"), 7, "in quotes"),
        (task().replace("name: note", "name: nota"), 5, "Did you mean 'note'"),
        (task().replace("  instruction", "\tinstruction"), 3, "spaces, not tabs"),
        (task().replace("id: ", "id:\xa0"), 2, "no-break space"),
        (task(more="---\ntasks: []"), 9, "second document"),
    ],
)
def test_a_mistake_names_the_file_the_line_and_the_fix(text, line, words):
    with pytest.raises(InputError, match=rf"^tasks.yaml, line {line}: .*{re.escape(words)}"):
        read(text)


def test_json_has_lines_too_and_may_give_numbers_as_ids_and_outputs():
    (found,) = read('[{"id": 1, "instruction": "a", "outputs": [12.5]}]', "t.json")
    assert (found.id, found.outputs) == ("1", ["12.5"])
    with pytest.raises(InputError, match=r"t.json, line 3: \[0\].kind is 5"):
        read('[{\n\t"id": "a", "instruction": "a",\n\t"kind": 5}]', "t.json")


def test_a_line_is_found_in_json_after_an_escaped_emoji():
    with pytest.raises(InputError, match=r"t.json, line 2: \[0\].kind is 5"):
        read('[{"id": "a", "instruction": "\\ud83d\\ude00",\n"kind": 5}]', "t.json")


def test_an_anchor_may_be_defined_again_and_a_tag_may_mark_text():
    _, second = read("- {id: &a x, instruction: *a}\n- {id: &a y, instruction: *a, source: {n: !!str 5, m: 5}}")
    assert (second.instruction, second.source) == ("y", {"n": "5", "m": 5})


def test_in_a_union_the_member_with_the_right_label_types_the_values_and_words_the_fault():
    def member(label, kind):
        return {"type": "object", "properties": {"by": {"const": label}, "to": {"type": kind}}}

    def fit(text):
        Path("a.yaml").write_text(text)
        shape = Shape({"oneOf": [{"type": "null"}, member("post", "string"), member("phone", "integer")]})
        return shape.fit(read_document(Path("a.yaml")).value)

    assert [fit(f"{{by: {label}, to: 010}}")["to"] for label in ("post", "phone")] == ["010", 10]
    with pytest.raises(FieldError, match=r'to is "x". Write a whole number'):
        fit("{by: phone, to: x}")


def test_a_transfer_among_the_actions_is_due_unless_the_task_says_that_either_will_do():
    entry = "- {id: %s, instruction: b, actions: [{name: transfer_to_human_agents, arguments: {summary: c}}], %s}\n"
    text = entry % ("a", "") + entry % ("b", "handoff: null") + entry % ("c", "alternatives: [[]]")
    assert [found.handoff for found in read(text, domain=builtin()[0])] == [True, None, None]


def test_a_later_version_is_refused_before_its_new_keys_are_met():
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        read("new_key: 1\nversion: 3\n" + task())


BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(20))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(500))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.yaml", BOMB, "aliases repeat more than 5 MB"),
        ("a.yaml", CHAIN, "more than 40 deep"),
        ("a.yaml", "&a [*a]", "stands for nothing"),
        ("a.yaml", "[" * 500_000, "more than 40 deep"),
        ("a.json", "[" * 500_000, "more than 40 deep"),
        ("a.json", "[" * 41 + "]" * 41, "more than 40 deep"),
    ],
    ids=["bomb", "chain", "cycle", "deep yaml", "deep json", "just too deep"],
)
def test_a_file_past_a_limit_is_refused(name, text, words):
    with pytest.raises(InputError, match=words):
        read(text, name)


def test_a_file_past_the_size_limit_is_not_opened():
    with Path("big.yaml").open("wb") as file:
        file.truncate(MAX_SIZE + 1)
    with pytest.raises(InputError, match=r"has 100\.1 MB, and the limit is 100 MB"):
        read_tasks(Path("big.yaml"), notes())


def test_a_run_refuses_a_write_that_fails_but_not_a_read_that_is_turned_down():
    harness("new", "desk")
    entry = "- id: a\n  instruction: b\n  actions:\n  - {name: %s, arguments: {%s: L9}}\n"
    Path("write.yaml").write_text(entry % ("report_lost", "loan_id"))
    Path("read.yaml").write_text(entry % ("get_member", "member_id"))
    run = ("--server", "desk", "--agent", "oracle", "--task-file")
    assert harness(*run, "write.yaml").refused("write.yaml, line 4", "Loan not found", "Fix or remove")
    assert not list(Path().glob("runs/*.db"))
    assert harness(*run, "read.yaml").status == 0


TEXTS = st.text("aN0 1.e-:#,'\"\n\t\\é[{&*!|~\x85\u2028", max_size=6) | st.sampled_from(["no", "null", "1e3", "true"])
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-9999, 9999) | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
def test_what_we_write_reads_back_the_same_here_and_in_any_yaml_reader(value):
    output = Output(Path("any.yaml"), overwrite=True)
    output.save([value])
    ours, theirs = Shape({}).fit(read_document(output.path).value), yaml.safe_load(output.path.read_bytes())
    assert json.dumps(ours) == json.dumps(theirs) == json.dumps([value])


@only_in_ci
@pytest.mark.parametrize(("name", "file"), [("retail", "t.yaml"), ("airline", "t.json")])
def test_builtin_tasks_come_back_as_they_were_and_fit_the_schema(name, file):
    domain, tasks = builtin(name)
    assert harness("export-tasks", name, "--out", file).status == 0
    assert read_tasks(Path(file), domain) == tasks
    jsonschema.validate(yaml.load(Path(file).read_bytes(), yaml.CSafeLoader), json_schema())
    assert harness("export-tasks", name, "--out", file).refused("exists", "--overwrite")


@pytest.mark.parametrize("suite", ["tau1", "tau3"])
@pytest.mark.parametrize("name", ["retail", "airline"])
def test_sierras_tasks_come_back_with_the_same_goals(reference, suite, name):
    source = find_source(name, suite, reference / suite)
    domain = source.domain()
    export = ("export-tasks", name, "--suite", suite, "--data", reference / suite, "--out", "t.yaml", "--overwrite")
    if name == "retail":
        assert "--drop-failed" in harness(*export).out
        with pytest.raises(InputError, match=r"which fails.*--drop-failed"):
            read_tasks(Path("t.yaml"), domain)
    harness(*export, "--drop-failed")
    for old, new in zip(source.tasks(domain), read_tasks(Path("t.yaml"), domain), strict=True):
        assert old.model_dump(exclude={"actions", "source"}) == new.model_dump(exclude={"actions", "source"})
        assert repr(Grader(domain).goals(old)[0].changes()) == repr(Grader(domain).goals(new)[0].changes())


def test_the_schema_for_editors_takes_the_template_and_the_reference_example_but_no_mistyped_key():
    harness("new", "desk")
    harness("export-tasks", "retail", "--schema")
    schema = json.loads(Path("tasks.schema.json").read_text())
    assert schema == json.loads(Path("desk/tasks.schema.json").read_text())
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/tasks.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    for text in (Path("desk/tasks.yaml").read_text(), example):
        jsonschema.validate(yaml.safe_load(text), schema)
    with pytest.raises(jsonschema.ValidationError, match="output"):
        jsonschema.validate({"tasks": [{"id": "a", "output": []}]}, schema)
    Path("example.yaml").write_text(example)
    assert harness("check", "desk", "--task-file", "example.yaml", "--json").json["findings"] == []
