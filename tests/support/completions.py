"""Build chat completions and streams by hand, in shapes that the scripted model would never give them."""

import json

from support.scripted_model import Raw

TOOLS = [
    {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": {"type": "object"}}}
    for name in ("get_order", "list_products")
]
HELLO = [{"role": "user", "content": "Hello"}]
ORDER = {"order_id": "#W1"}
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def call(name="get_order", arguments=None, **fields):
    written = json.dumps(ORDER) if arguments is None else arguments
    return {"id": "call_1", "type": "function", "function": {"name": name, "arguments": written}, **fields}


def choice(finish="stop", index=0, **message):
    return {"index": index, "finish_reason": finish, "message": {"role": "assistant", "content": None, **message}}


def completion(*choices, usage=USAGE):
    return {"id": "x", "object": "chat.completion", "created": 1, "model": "m", "choices": choices, "usage": usage}


def said(finish="stop", **message):
    return completion(choice(finish, **message))


def chunk(delta, finish=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {"id": "x", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}


def events(*items, missing=0):
    return Raw("".join(f"data: {i if isinstance(i, str) else json.dumps(i)}\n\n" for i in items), missing=missing)


def streamed(*deltas, finish="stop"):
    return events(*map(chunk, deltas), chunk({}, finish), {**chunk({}), "choices": [], "usage": USAGE}, "[DONE]")


def calls_of(message):
    functions = [each["function"] for each in message.get("tool_calls", [])]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def one_by_one(*replies):
    """Make a model that gives these replies in order, whatever it is asked, and then repeats the last."""
    waiting = list(replies)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]
