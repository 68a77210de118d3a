"""A prompt that a server cut in silence is found from the token counts, and a whole one raises no doubt."""

import json

import pytest

from support.completions import TOOLS, USAGE, choice, completion
from tau_harness.models.truncation import TruncationWatch
from tau_server.console import verbosity

SYSTEM = {"role": "system", "content": "policy " * 1500}


def conversation():
    """Yield each request of a conversation in which the customer speaks and a tool answers by turns."""
    messages = [SYSTEM]
    for turn in range(12):
        words = {"role": "tool", "content": "result " * 200} if turn % 3 else {"role": "user", "content": "Yes."}
        yield (messages := [*messages, words])
        messages = [*messages, {"role": "assistant", "content": f"Reply {turn}"}]


def whole(messages):
    return len(json.dumps([messages, TOOLS])) // 4


def doubted(count):
    watch = TruncationWatch()
    return any(watch.was_cut(messages, TOOLS, count(messages)) for messages in conversation())


def without_oldest(messages):
    while whole(messages) > 4096:
        messages = [SYSTEM, *messages[2:]]
    return whole(messages)


@pytest.mark.parametrize("count", [lambda _: 2050, lambda messages: min(whole(messages), 4096), without_oldest])
def test_a_cut_prompt_is_found(count):
    assert doubted(count)


def test_a_first_prompt_that_is_far_too_long_is_found_alone():
    assert TruncationWatch().was_cut([SYSTEM, {"role": "user", "content": "Hi"}], None, 1026)


@pytest.mark.parametrize(
    "count",
    [
        whole,
        lambda messages: whole(messages) * 2 // 3,
        lambda messages: whole(messages) + (3000 if messages[-1]["role"] == "tool" else 0),
        lambda _: 1000,
    ],
    ids=["usual", "a thrifty tokenizer", "reasoning kept between calls", "a placeholder"],
)
def test_a_whole_prompt_raises_no_doubt(count):
    assert not doubted(count)


@pytest.mark.anyio
async def test_the_doubt_names_the_remedy_and_is_announced_once(provider, model_at, transport, capsys):
    body = completion(choice(content="Hi"), usage={**USAGE, "prompt_tokens": 2050})
    model, doubts = model_at(provider(lambda _: body)), {}
    for messages in list(conversation())[:3]:
        with verbosity(True):
            await model.complete(messages, {}, TOOLS, doubts)
    assert "num_ctx" in doubts["prompt_cut"]
    assert capsys.readouterr().err.count("num_ctx") == 1
