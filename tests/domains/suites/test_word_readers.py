"""Reading prompts and tool specifications out of Python files, on small files of our own."""

import ast
import json
import sys
from pathlib import Path
from types import ModuleType

import pytest

from support.sierra_source import TAU3_AGENT, tau1_files, tau3_files, write
from tau_domains.catalog import find_source
from tau_domains.errors import InputError
from tau_domains.suites import tau1_words, tau3_words
from tau_domains.suites.tau3_tools import Toolkit, tool_specs
from tau_domains.suites.wording import worded

GUIDELINES = {"data/tau2/user_simulator/simulation_guidelines.md": "Play along."}
THINK, LISTED = "tau_bench/envs/airline/tools/think.py", "tau_bench/envs/airline/tools/__init__.py"
TOOLS = "src/tau2/domains/airline/tools.py"
MODELS = '''
from enum import Enum
from typing import Any, Dict, List, Literal, Optional, Union
from pydantic import BaseModel, Field

Size = Literal["small", "large"]

class Colour(str, Enum):
    """Paint."""
    RED = "red"
    BLUE = "blue"

class Box(BaseModel):
    """A box.

    It has sides.
    """
    width_cm: float = Field(..., description="How wide.")
    colour: Colour = Field(Colour.RED, description="Its colour.")
    lining: Optional[Colour] = None
    label: None | str = Field(default="none")
    kind: Literal["box"]
    tags: List[str] = []
    counts: Dict[str, int]
    rest: Dict[str, Any]
    inner: Union[Size, int, dict] = -1
'''
SHOP = '''
class Shop:
    @is_tool(ToolType.WRITE)
    def pack(self, boxes: List[Box | dict], size: Size = "small") -> str:
        """
        Pack boxes,
        one by one.

        Args:
            size: Which
                size.

        Returns:
            Nothing of note.
        """

    def helper(self): ...

    @is_tool()
    def close(self):
        """Close."""
'''


def texts(suite, file=None, old="", new=""):
    files = tau1_files("airline") if suite == "tau1" else tau3_files("airline") | GUIDELINES
    if file:
        assert old in files[file]
        files[file] = files[file].replace(old, new, 1)
    return worded(find_source("airline", suite, write(Path("checkout"), files)), "upstream").texts()


def test_tau1_s_words_are_read():
    read = texts("tau1")
    specs = json.loads(read.pop("agent_tools"))
    assert [spec["name"] for spec in specs] == list(find_source("airline", "tau1").declaration().offered)[::-1]
    assert all(spec["description"] == f"Their  {spec['name']}.\n" for spec in specs)
    assert read == {
        "act_instruction": "Just respond with content.",
        "react_instruction": "Think, then {respond}.",
        "user": "Be a customer. [{scenario}]",
        "thinking_user": "Think first. {scenario}",
        "verify": "Good? {transcript}|{reply}",
        "reflect": "Why not? {transcript}|{reply}",
    }


def test_tau3_s_words_are_read():
    read = texts("tau3")
    assert len(json.loads(read.pop("agent_tools"))) == 14
    assert read == {
        "user_guidelines": "Play along.",
        "agent": "Help. {Rules}: {policy}",
        "judge": "Judge {it}.",
        "judge_case": "{conversation}\nexpectedOutcomes: {assertions}",
    }
    assert tau3_words.solo_texts(TAU3_AGENT) == {"agent_solo": "End with done. {policy} {ticket}"}
    assert tau3_words.plan_texts(TAU3_AGENT) == {
        "agent_plan": "Follow the plan. {policy} {steps}",
        "plan_step_customer": "Ask for {call}!",
        "plan_step_agent": "Do {call}!",
    }
    assert [spec["description"] for spec in tool_specs(tau3_words.DONE, [], TAU3_AGENT)] == ["Finish."]


def test_a_signature_and_its_docstring_give_the_schema_that_pydantic_would(monkeypatch):
    pack, close = tool_specs(Toolkit("shop.py", "Shop"), [ast.parse(MODELS)], SHOP)
    monkeypatch.setitem(sys.modules, "shop", shop := ModuleType("shop"))
    parameters = """class parameters(BaseModel):
    boxes: List[Box | dict]
    size: Size = Field("small", description="Which\\nsize.")"""
    exec(f"{MODELS}\n{parameters}", vars(shop))
    assert json.dumps(pack["parameters"]) == json.dumps(shop.parameters.model_json_schema())
    assert pack["description"] == "Pack boxes,\n\none by one."
    assert close["parameters"] == {"properties": {}, "title": "parameters", "type": "object"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Dict[str, int]", "set[int]", "set.int. is not one"),
        ("Dict[str, int]", "Crate", "Crate is not defined"),
        ("Box(BaseModel)", "Box(Crate)", "neither a plain model"),
        ('description="How wide."', "gt=0", "sets gt"),
        ("= -1", "= make()", "not a plain literal"),
        ("    tags:", "    model_config = {}\n    tags:", "configuration"),
    ],
)
def test_a_type_that_cannot_be_read_is_refused(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        tool_specs(Toolkit("shop.py", "Shop"), [ast.parse(MODELS.replace(old, new))], SHOP)


@pytest.mark.parametrize(
    ("suite", "file", "old", "new"),
    [
        ("tau1", THINK, "'Their  think.\\n'", "open('ran', 'w')"),
        ("tau1", THINK, "return", "if new: return {}\n        return"),
        ("tau1", THINK, "'name':", "'strict': True, 'name':"),
        ("tau1", THINK, "get_info", "info"),
        ("tau1", THINK, "class", "class ("),
        ("tau1", LISTED, "]", "]\nALL_TOOLS.pop()"),
        ("tau1", LISTED, "]", "] + MORE"),
        ("tau1", tau1_words.TYPES_FILE, "'respond'", "'say'"),
        ("tau1", tau1_words.AGENT_FILE, '}}}."', '}}}."\nREACT_INSTRUCTION += "More."'),
        ("tau1", tau1_words.AGENT_FILE, "{RESPOND_ACTION_FIELD_NAME}", "{today()}"),
        ("tau1", tau1_words.USER_FILE, "{shown}", ""),
        ("tau1", tau1_words.USER_FILE, "{shown}", "{shown!r}"),
        ("tau1", tau1_words.USER_FILE, "instruction is not None", "polite"),
        ("tau3", tau3_words.AGENT_FILE, ".strip()", ".lower()"),
        ("tau3", tau3_words.AGENT_FILE, "{{Rules}}", "{today}"),
        ("tau3", tau3_words.AGENT_FILE, ": {domain_policy}", ""),
        ("tau3", tau3_words.AGENT_FILE, "SYSTEM_PROMPT =", "if new: SYSTEM_PROMPT ="),
        ("tau3", tau3_words.JUDGE_FILE, "{nl_assertions}", "{len(nl_assertions)}"),
        ("tau3", TOOLS, "'Their calculate.'", "pass"),
        ("tau3", TOOLS, "expression: str", "expression"),
        ("tau3", TOOLS, "expression: str", "formula: str"),
        ("tau3", TOOLS, "def calculate", "def compute"),
        ("tau3", TOOLS, "AirlineTools", "Tools"),
    ],
)
def test_a_file_of_another_shape_is_named_and_never_run(suite, file, old, new):
    with pytest.raises(InputError, match="--wording ours") as raised:
        texts(suite, file, old, new)
    assert file in str(raised.value)
    assert "\n" not in str(raised.value)
    assert not Path("ran").exists()


def test_files_saved_on_windows_give_the_same_words():
    before = texts("tau3")
    for path in Path("checkout").rglob("*.py"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert worded(find_source("airline", "tau3", Path("checkout")), "upstream").texts() == before
