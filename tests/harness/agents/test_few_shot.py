"""Example conversations from a JSONL file."""

import json
from pathlib import Path

import pytest

from support.staged_runs import SHOP
from tau_domains import InputError
from tau_harness.agents.few_shot import read_examples
from tau_harness.config.settings import Settings
from tau_harness.suites.benchmark import Benchmark


def examples(*messages):
    Path("shots.jsonl").write_text("\n" + json.dumps({"messages": messages}))
    return read_examples(Settings(agent_strategy="few-shot", examples=Path("shots.jsonl")), Benchmark(SHOP, {}))


def test_a_message_with_an_unknown_role_is_named_and_not_dropped():
    with pytest.raises(InputError, match=r"shots.jsonl, line 2 .* role 'gpt'.*assistant"):
        examples({"role": "user", "content": "Hi"}, {"role": "gpt", "content": "Hello"})


def test_openais_older_form_of_a_call_is_read():
    call = {"role": "assistant", "function_call": {"name": "find", "arguments": '{"email": "a@b"}'}}
    text = examples({"role": "developer", "content": "Secret"}, call, {"role": "function", "content": "a"})
    assert text.endswith('## Example 1\n\nAgent calls find with {"email": "a@b"}\nResult: a')
