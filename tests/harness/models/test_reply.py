"""A reply is read alike on both transports, however it was packed, and a failure is never taken for one."""

import json

import pytest

from support.completions import HELLO, ORDER, TOOLS, call, calls_of, choice, completion, one_by_one, said
from support.scripted_model import Raw, Status
from tau_harness.models.client import ModelFault, Overflow, ProviderError
from tau_harness.models.reply import read_reply

pytestmark = pytest.mark.anyio
WRITTEN = json.dumps(ORDER)
GET_ORDER = [("get_order", ORDER)]
HERMES = json.dumps({"name": "get_order", "arguments": ORDER})
NAMES = {"get_order", "list_products"}


@pytest.fixture
def ask(provider, model_at, transport):
    """Return the message and the doubts that these responses give, and keep the server as `ask.server`."""

    async def ask(*replies, **options):
        ask.server, doubts = provider(one_by_one(*replies)), {}
        ask.model = model_at(ask.server, **options)
        return await ask.model.complete(HELLO, {}, TOOLS, doubts), doubts

    return ask


ODD_CALLS = {
    "arguments as an object": said(tool_calls=[call(arguments=ORDER)]),
    "encoded twice": said(tool_calls=[call(arguments=json.dumps(WRITTEN))]),
    "after an empty object": said(tool_calls=[call(arguments="{}" + WRITTEN)]),
    "arguments repeated": said(tool_calls=[call(arguments=WRITTEN * 2)]),
    "a token after them": said(tool_calls=[call(arguments=WRITTEN + "<|call|>")]),
    "the whole call as arguments": said(tool_calls=[call(arguments=HERMES)]),
    "no id": said(tool_calls=[call(id=None, type=None)]),
    "reported twice": said(tool_calls=[call(), call()]),
    "no list": said(tool_calls=call()),
    "flat": said(tool_calls=[{"id": 7, "name": "get_order", "parameters": ORDER}]),
    "legacy": said("function_call", function_call=call()["function"]),
    "legacy beside the new": said(tool_calls=[call()], function_call=call()["function"]),
    "channel in the name": said(tool_calls=[call("get_order<|channel|>commentary")]),
    "namespace": said(tool_calls=[call("functions.get_order:0")]),
    "Gemini's namespace": said(tool_calls=[call("default_api:get_order")]),
    "json glued on": said(tool_calls=[call(" get_orderjson\n")]),
    "name repeated": said(tool_calls=[call("get_orderget_order")]),
    "in a second choice": completion(choice(content="One moment."), choice("tool_calls", 1, tool_calls=[call()])),
    "as a part": said(content=[{"type": "tool_use", "id": "toolu_1", "name": "get_order", "input": ORDER}]),
    "in an envelope": {"success": True, "data": said(tool_calls=[call()])},
    "bundled": said(
        tool_calls=[
            call(
                "multi_tool_use.parallel",
                {"tool_uses": [{"recipient_name": "functions.get_order", "parameters": ORDER}]},
            )
        ]
    ),
}


async def test_an_oddly_packed_call_is_read(provider, model_at, transport):
    model = model_at(provider(one_by_one(*ODD_CALLS.values())), attempts=1)
    for shape in ODD_CALLS:
        doubts = {}
        message = await model.complete(HELLO, {}, TOOLS, doubts)
        assert (calls_of(message), doubts) == (GET_ORDER, {}), shape
        assert isinstance(message["tool_calls"][0]["id"], str) and "function_call" not in message, shape


ODD_TEXTS = {
    "parts": said(content=[{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Hi"}, " there"]),
    "one part": said(content={"type": "output_text", "text": "Hi there"}),
    "a refusal": said(refusal="Hi there"),
    "a refusal that is called filtered": said("content_filter", refusal="Hi there"),
    "no calls": said(content="Hi there", tool_calls=[], function_call={}),
    "a placeholder": said(content="Hi there", tool_calls=[call("", "")]),
    "an empty error": {**said(content="Hi there"), "error": {"code": 0, "message": ""}},
    "a delta": completion({"index": 0, "finish_reason": "eos", "delta": {"content": "Hi there"}}),
    "no usage": completion(choice(None, content="Hi there"), usage=None),
    "after the reasoning": said(reasoning_content="hm</think>Hi there"),
    "filed as reasoning": said(content="", reasoning="Hi there<｜end▁of▁sentence｜>"),
}


async def test_an_oddly_packed_text_is_read(provider, model_at, transport):
    model = model_at(provider(one_by_one(*ODD_TEXTS.values())), attempts=1)
    for shape in ODD_TEXTS:
        doubts = {}
        message = await model.complete(HELLO, {}, TOOLS, doubts)
        assert (message["content"], "tool_calls" in message, doubts) == ("Hi there", False, {}), shape


@pytest.mark.parametrize("empty", ["", None, "null", "[]", {}, " "])
def test_empty_arguments_are_an_empty_object(empty):
    body = said(tool_calls=[{"id": "a", "function": {"name": "list_products", "arguments": empty}}])
    assert calls_of(read_reply(json.loads(json.dumps(body)), NAMES).message) == [("list_products", {})]


def read(body, **options):
    return read_reply(json.loads(json.dumps(body)), NAMES, **options)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("get_orders", WRITTEN),
        ("functions.cancel", WRITTEN),
        ("get_order", '{"order_id": "#W1"'),
        ("get_order", WRITTEN + '{"order_id": "#W2"}'),
        ("get_order", WRITTEN + "}"),
        ("get_order", f"[{WRITTEN}]"),
        ("get_order", '{ "order_id" :"#W1"}'),
    ],
)
def test_what_the_model_itself_wrote_is_not_put_right(name, arguments):
    assert read(said(tool_calls=[call(name, arguments)])).message["tool_calls"] == [call(name, arguments)]


def test_different_calls_with_one_id_each_get_their_own():
    calls = read(said(tool_calls=[call(), call("list_products", "{}"), call(id=""), call(id="")])).message["tool_calls"]
    assert (calls[0]["id"], len({each["id"] for each in calls})) == ("call_1", 4)


def test_alternatives_that_were_asked_for_are_not_merged():
    body = completion(choice(content="Hi"), choice("abort", 1, tool_calls=[call()]))
    assert read(body, alternatives=True).message == {"role": "assistant", "content": "Hi"}


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{HERMES}\n</tool_call>",
        f"<think>hm</think>One moment. <tool_call>{HERMES}",
        f"[TOOL_CALLS][{HERMES}]",
        f"[TOOL_CALLS]get_order[ARGS]{WRITTEN}",
        f'<|python_tag|>{{"name": "get_order", "parameters": {WRITTEN}}}<|eom_id|>',
        f"<function=get_order>{WRITTEN}</function>",
        "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>commentary to=functions.get_order "
        f"<|constrain|>json<|message|>{WRITTEN}<|call|>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.get_order:0<|tool_call_argument_begin|>"
        f"{WRITTEN}<|tool_call_end|><|tool_calls_section_end|>",
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_order<｜tool▁sep｜>{WRITTEN}<｜tool▁call▁end｜>",
    ],
)
@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_a_whole_call_that_the_parser_missed_is_run_and_doubted(text, field):
    reply = read(said(**{field: text.removeprefix("<think>hm</think>") if field != "content" else text}))
    assert (calls_of(reply.message), reply.doubts) == (GET_ORDER, ["calls_as_text"])
    assert "#W1" not in (reply.message["content"] or "")


@pytest.mark.parametrize(
    ("text", "doubted"),
    [
        (HERMES, True),
        (f"```json\n{HERMES}\n```", True),
        ('[get_order(order_id="#W1")]', True),
        ("<tool_call><function=get_order><parameter=order_id>#W1</parameter></function></tool_call>", True),
        ("<tool_call>get_order<arg_key>order_id</arg_key><arg_value>#W1</arg_value></tool_call>", True),
        ('<|tool_call>call:get_order{order_id:<|"|>#W1<|"|>}<tool_call|>', True),
        (f"<tool_call>{HERMES[:-1]}</tool_call>", True),
        (f"I could send <tool_call>{HERMES}</tool_call> if you agree.", True),
        (f"<think><tool_call>{HERMES}</tool_call></think>Shall I?", False),
        ('I will use get_order (with your id). Your details: {"name": "Ann"}', False),
    ],
)
def test_any_other_call_in_the_text_is_only_doubted(text, doubted):
    reply = read(said(content=text))
    assert reply == ({"role": "assistant", "content": text}, ["calls_as_text"] if doubted else [])


def test_a_call_that_was_only_thought_of_is_not_run():
    reply = read(said(content=f"<think>I might send <tool_call>{HERMES}</tool_call></think>"))
    assert "tool_calls" not in reply.message


@pytest.mark.parametrize(
    ("body", "content", "kind", "words"),
    [
        (said("length", content="The fee is"), "The fee is", "reply_cut", "max_tokens"),
        (said("length", reasoning_content="hm</think>The"), None, "reply_cut", "max_tokens"),
        (said(reasoning_content="The fee may be 5"), None, "only_reasoning", "reasoning parser"),
        (said("tool_calls", content="One moment."), "One moment.", "call_lost", "tool parser"),
    ],
)
async def test_a_doubtful_reply_says_why(ask, body, content, kind, words):
    message, doubts = await ask(body)
    assert (message["content"], list(doubts)) == (content, [kind])
    assert words in doubts[kind]


BROKEN = {
    "abort": said("abort", content="One mo"),
    "abort of a call": said("abort", tool_calls=[call()]),
    "OpenRouter": completion({**choice(content="One mo"), "native_finish_reason": "error"}),
    "behind LiteLLM": completion(
        {**choice(content="One"), "provider_specific_fields": {"native_finish_reason": "abort"}}
    ),
    "error in a choice": completion({**choice(content="One mo"), "error": {"code": 502, "message": "gone"}}),
    "error in a 200": {"error": {"code": 503, "message": "busy"}},
    "error as text": {"error": "busy"},
    "MiniMax": {"choices": None, "base_resp": {"status_code": 1000, "status_msg": "unknown error"}},
    "no choices": completion(),
    "calls dropped": said("tool_calls", tool_calls=[]),
    "nothing": said(None),
    "nothing read": completion(choice(content=""), usage={"prompt_tokens": 0, "completion_tokens": 0}),
    "a page": Raw("<html>Please wait</html>"),
    "no body": Raw(""),
    "half a body": Raw('{"choices": [', missing=50),
}


async def test_a_failure_with_status_200_is_retried(provider, model_at, transport):
    model = model_at(provider(one_by_one(*(reply for broken in BROKEN.values() for reply in (broken, "Whole")))))
    for shape in BROKEN:
        assert (await model.complete(HELLO, {}, TOOLS))["content"] == "Whole", shape


async def test_a_reply_that_broke_off_is_paid_for(provider, model_at, transport):
    usage = {}
    with pytest.raises(ProviderError) as raised:
        await model_at(provider(one_by_one(BROKEN["abort"]))).complete(HELLO, usage)
    assert (usage["agent"].calls, usage["agent"].output_tokens) == (2, 10)
    assert raised.value.evidence == "abort: finish reason abort"


GEMINI_USAGE = {"usageMetadata": {"promptTokenCount": 3, "totalTokenCount": 3}}
CLAUDE = {
    "id": "m",
    "model": "c",
    "type": "message",
    "role": "assistant",
    "usage": {"input_tokens": 1, "output_tokens": 1},
}


@pytest.mark.parametrize(
    "body", [said("content_filter"), said("content_filter", content="Half a"), said("refusal"), said("sensitive")]
)
async def test_a_filtered_reply_is_nobodys_fault_and_is_not_retried(ask, body):
    with pytest.raises(ProviderError, match="filter"):
        await ask(body)
    assert len(ask.server.requests) == 1


@pytest.mark.parametrize(
    ("name", "body", "error", "words"),
    [
        ("gemini/gemini-2.5-pro", {"promptFeedback": {"blockReason": "SPII"}}, ProviderError, "filter.*SPII"),
        ("gemini/gemini-2.5-pro", {"candidates": [{"finishReason": "SAFETY"}]}, ProviderError, "filter.*SAFETY"),
        ("gemini/gemini-2.5-pro", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, ModelFault, "parse"),
        ("anthropic/claude-sonnet-4-5", {**CLAUDE, "content": [], "stop_reason": "refusal"}, ProviderError, "filter"),
    ],
)
async def test_a_hosted_providers_own_endings_are_read(provider, model_at, name, body, error, words):
    with pytest.raises(error, match=words):
        await model_at(provider(lambda _: body | GEMINI_USAGE), name).complete(HELLO, {}, TOOLS)


async def test_claudes_own_refusal_is_its_reply(provider, model_at):
    body = {**CLAUDE, "content": [{"type": "text", "text": "I won't."}], "stop_reason": "refusal"}
    model = model_at(provider(lambda _: body), "anthropic/claude-sonnet-4-5")
    assert (await model.complete(HELLO, {}))["content"] == "I won't."


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Status(424, "Model produced invalid sequence as part of ToolUse."), ModelFault),
        (Status(500, "error parsing tool call: raw='{'"), ModelFault),
        (said("MALFORMED_FUNCTION_CALL"), ModelFault),
        ({"error": {"code": 400, "message": "This model's maximum context length is 8192 tokens"}}, Overflow),
        (Raw('{"error": {"message": "no room", "type": "exceed_context_size_error", "code": 400}}', 400), Overflow),
    ],
)
async def test_the_models_own_fault_is_not_retried(ask, reply, error):
    with pytest.raises(error) as raised:
        await ask(reply)
    assert (type(raised.value), len(ask.server.requests), bool(raised.value.evidence)) == (error, 1, True)


@pytest.mark.parametrize("name", ["openai/agent", "cerebras/gpt-oss-120b"])
@pytest.mark.parametrize(
    "fields",
    [
        {"content": "Hi", "reasoning": "hm", "vendor_state": {"blob": "SIGNED"}},
        {"content": [{"type": "text", "text": "Hi"}]},
        {"content": "", "reasoning_details": [{"data": "SIGNED"}], "tool_calls": [call(extra_content={"a": "b"})]},
    ],
)
async def test_a_message_goes_back_as_it_came(ask, name, fields):
    message, _ = await ask(said(**fields), name=name)
    await ask.model.complete([*HELLO, message, *HELLO], {})
    assert ask.server.requests[-1].messages[1] == {"role": "assistant", **fields}


async def test_half_a_surrogate_pair_can_be_sent_back(ask):
    message, _ = await ask(said(content="a\ud83d", reasoning="b\ud83d"))
    await ask.model.complete([*HELLO, message, *HELLO], {})
    assert ask.server.requests[-1].messages[1] == {"role": "assistant", "content": "a?", "reasoning": "b?"}
