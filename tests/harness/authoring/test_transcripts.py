"""`generate --transcripts` drafts one task from each conversation."""

import json
from pathlib import Path

import pytest
import yaml

from support.commands import harness
from support.shop import CANCEL, call, new_shop, played, task


def draft(order):
    return task(f"cancel {order}", call("cancel_order", order_id=order))


def generate(provider, path, answer):
    asked = []

    def respond(request):
        if request.is_check:
            return "OK"
        asked.append(request.messages[-1]["content"])
        return json.dumps({"tasks": answer(asked[-1])})

    flags = ["--writer", "openai/writer", "--writer-base-url", provider(respond).url, "--out", "drafts.yaml"]
    return harness("generate", "shop", "--transcripts", path, *flags, "--json"), asked


def test_a_draft_is_kept_only_if_its_calls_run_and_is_marked(provider):
    new_shop()
    chats = [{"messages": [{"role": "user", "content": f"Cancel {order}."}]} for order in ("A9", "A2")]
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    done, asked = generate(
        provider, "chats.jsonl", lambda text: [draft("A9")] if "user: Cancel A9" in text else [draft("A2"), draft("A1")]
    )
    assert (done.status, done.json["kept"], len(done.json["rejected"]), len(asked)) == (3, 1, 2, 3)
    assert "No such order" in asked[1]
    [kept] = yaml.safe_load(Path("drafts.yaml").read_text())["tasks"]
    assert kept["source"] == {
        "model_written": True,
        "model": "openai/writer",
        "transcript": "chats.jsonl, conversation 2",
    }
    assert played("--agent", "oracle", "--task-file", "drafts.yaml")[0].outcome == "passed"


def test_a_run_gives_one_conversation_for_each_task(provider):
    new_shop(CANCEL)
    played("--agent", "oracle", "-k", 2)
    done, asked = generate(provider, "runs/shop-001.db", lambda _: [draft("A2")])
    assert (done.status, done.json["kept"], len(asked)) == (0, 1, 1)
    assert 'call: cancel_order {"order_id": "A1"}' in asked[0]


@pytest.mark.parametrize(("text", "words"), [('[{"messages": [3]}]', "conversation 1"), ("[]", "no conversation")])
def test_a_file_that_holds_no_messages_is_refused(text, words):
    Path("chats.json").write_text(text)
    assert harness("generate", "retail", "--transcripts", "chats.json", "--writer", "openai/x").refused(words)
