"""A stream is put together into the reply that it stands for, and one that breaks off is never a reply."""

import json

import pytest

from support.completions import HELLO, ORDER, TOOLS, calls_of, chunk, events, one_by_one, said, streamed
from support.scripted_model import Raw, render
from tau_harness.models.client import ProviderError

pytestmark = pytest.mark.anyio
WRITTEN = json.dumps(ORDER)
START, END = WRITTEN[:6], WRITTEN[6:]
OTHER = {"order_id": "#W2"}


def piece(arguments, name=None, **fields):
    return {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}


def first(arguments="", **fields):
    return piece(arguments, "get_order", **{"id": "a", "index": 0, **fields})


ONE_CALL = {
    "usual": [first(), piece(START, index=0), piece(END, index=0)],
    "no index": [first(START, index=None), piece(END)],
    "the index drifts": [first(START), piece(END, index=1)],
    "name and id each time": [first(START), first(END), first()],
    "a new id each time": [first(START), first(END, id="b")],
    "the name in pieces": [piece("", "get_", id="a", index=0), piece(WRITTEN, "order", index=0)],
    "the name comes late": [piece(START, id="a", index=0), piece(END, "get_order", index=0)],
    "an empty object first": [first("{}"), first(START), piece(END, index=0)],
    "all so far each time": [first(START), piece(WRITTEN, index=0)],
    "all again at the end": [first(START), piece(END, index=0), first(WRITTEN)],
    "again at another index": [first(WRITTEN), first(WRITTEN, index=1)],
    "an object": [first(ORDER)],
    "legacy": [{"function_call": {"name": "get_order", "arguments": START}}, {"function_call": {"arguments": END}}],
}
TWO_CALLS = {
    "interleaved": [first(START), first(json.dumps(OTHER), id="b", index=1), piece(END, index=0)],
    "both at index 0": [first(WRITTEN), first(id="b"), piece(json.dumps(OTHER), index=0)],
    "no index": [first(WRITTEN, index=None), first(json.dumps(OTHER), id="b", index=None)],
    "no index and no id": [first(WRITTEN, id="", index=None), first(json.dumps(OTHER), id="", index=None)],
    "one id": [first(WRITTEN), first(index=1), piece(json.dumps(OTHER), id="a", index=1)],
    "one id, interleaved": [first(), first(json.dumps(OTHER), index=1), piece(WRITTEN, id="a", index=0)],
}


@pytest.mark.parametrize(("shapes", "orders"), [(ONE_CALL, [ORDER]), (TWO_CALLS, [ORDER, OTHER])], ids=["one", "two"])
@pytest.mark.parametrize("name", ["openai/agent", "hosted_vllm/agent"])
async def test_calls_are_put_together(provider, model_at, transport, name, shapes, orders):
    server = provider(one_by_one(*(streamed(*deltas, finish="tool_calls") for deltas in shapes.values())))
    model = model_at(server, name, attempts=1, stream=True)
    for shape in shapes:
        message = await model.complete(HELLO, {}, TOOLS)
        assert calls_of(message) == [("get_order", order) for order in orders], shape
        assert len({call["id"] for call in message["tool_calls"]}) == len(orders), shape


async def test_text_reasoning_signatures_and_usage_are_put_together(provider, model_at, transport):
    def thought(**fields):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}

    deltas = [{"role": "assistant", "reasoning": "h", **thought(text="h")}, {"reasoning": "m", **thought(text="m")}]
    deltas += [thought(signature="SIGNED"), {"role": "assistant", "content": "Gr\u2028ü"}, {"content": "ße"}]
    server, usage = provider(lambda _: streamed(*deltas, first(WRITTEN, extra_content={"a": "b"}))), {}
    message = await model_at(server, "openai/gpt-4o", stream=True).complete(HELLO, usage, TOOLS)
    assert message.pop("tool_calls")[0]["extra_content"] == {"a": "b"}
    assert message == {"role": "assistant", "content": "Gr\u2028üße", "reasoning": "hm"} | thought(
        text="hm", signature="SIGNED"
    )
    assert (usage["agent"].input_tokens, usage["agent"].dollars) == (10, pytest.approx(10 * 2.5e-6 + 5 * 1e-5))
    assert server.requests[0].body["stream_options"] == {"include_usage": True}


HALF = chunk({"content": "One mo"})
BROKEN = {
    "it just ends": events(HALF),
    "the connection is lost": events(HALF, missing=100),
    "done, but not finished": events(HALF, "[DONE]"),
    "an error": events(HALF, {"error": {"message": "busy", "code": 503}}, chunk({}, "stop"), "[DONE]"),
    "an error event": Raw(f"{events(HALF).text}event: error\ndata: busy\n\n{events(chunk({}, 'stop')).text}"),
    "aborted": streamed({"content": "One mo"}, finish="abort"),
    "a chunk is damaged": events(HALF, '{"choices": [{"del', chunk({}, "stop"), "[DONE]"),
    "inside a call": events(chunk(first(START))),
}


@pytest.mark.parametrize("name", ["openai/agent", "hosted_vllm/agent"])
async def test_a_stream_that_breaks_off_is_retried(provider, model_at, transport, name):
    server = provider(one_by_one(*(reply for broken in BROKEN.values() for reply in (broken, "Whole"))))
    model = model_at(server, name, stream=True)
    for shape in BROKEN:
        assert (await model.complete(HELLO, {}, TOOLS))["content"] == "Whole", shape


async def test_a_server_that_streams_unasked_can_be_run(provider, model_at, transport):
    model = model_at(provider(lambda _: streamed({"content": "Hi"})), attempts=1)
    await model.check()
    assert (await model.complete(HELLO, {}))["content"] == "Hi"


async def test_a_stream_is_read_however_it_is_laid_out_and_need_not_be_one(provider, model_at, transport):
    text = ": waiting\n\n" + streamed({"content": "H"}, {"content": "i"}).text
    replies = [said(content="Hi"), Raw(text), Raw(text.replace("\n", "\r\n")), Raw(text.replace("\n\n", "\n"))]
    model = model_at(provider(one_by_one(*replies)), attempts=1, stream=True)
    assert [(await model.complete(HELLO, {}))["content"] for _ in replies] == ["Hi"] * len(replies)


@pytest.mark.parametrize("name", ["anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-pro", "openai/responses/gpt-4o"])
async def test_other_wire_formats_stream_too(provider, model_at, name):
    def broken(request):
        items = render(request, "One mo")[1]
        for candidate in items[0].get("candidates", []):
            del candidate["finishReason"]
        return events(*items[:3])

    replies, usage = iter([lambda _: [("get_order", ORDER)], broken, broken]), {}
    model = model_at(provider(lambda request: next(replies)(request)), name, stream=True)
    assert calls_of(await model.complete(HELLO, usage, TOOLS)) == [("get_order", ORDER)]
    assert (usage["agent"].input_tokens, usage["agent"].output_tokens, usage["agent"].dollars > 0) == (10, 5, True)
    with pytest.raises(ProviderError):
        await model.complete(HELLO, usage, TOOLS)
