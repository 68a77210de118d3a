"""Read the tool calls of a reply, also where a server's parser or a gateway packed them oddly.

Nothing here guesses. A name is changed only into that of an offered tool, and broken JSON stays broken.
"""

import json
import re
import secrets
from collections.abc import Collection
from typing import Any

from tau_harness.models.text import parsed
from tau_harness.models.transport import Json, objects_in
from tau_server.limits import encodable

_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_NAMESPACE = re.compile(r"^(?:assistant)?\s*+(?:to=)?(?:(?:functions?|tools?|default_api|api)(?:[./]|::?|__))*+")
_NAME_SUFFIX = re.compile(r"(?::\d{1,4}|\(\)|[ .]?(?:json|commentary|analysis))$")
_TOKEN = r"<[|｜][^<>]{1,40}>|<[\w▁]{1,40}\|>|</?(?:\w{1,12}:)?(?:tool_?calls?|function(?:_calls?)?)>|\[/?TOOL_CALLS\]"
_ONLY_TOKENS = re.compile(rf"(?:\s|```(?:json)?|[,;\]]|{_TOKEN})*+", re.IGNORECASE)
# The markup with which a model's family starts a call. A server's tool parser should have taken it out of the text.
_CALL_START = re.compile(
    r"<(?:\w{1,12}:)?(?:tool_?calls?|function_calls?)>|\[TOOL_CALLS\]|\[TOOL_REQUEST\]|<function[= ]|<invoke name="
    r"|<\|(?:python_tag|tool_call|tool_calls?_(?:section_)?begin|tool_call_start|START_ACTION|action_start)\|?>"
    r"|<｜(?:tool▁calls?▁begin｜>|DSML｜)|<start_function_call>|\bfunctools(?=\[)|```tool_(?:code|call)"
    r"|(?:<\|start\|>assistant)?(?:<\|channel\|>\w{1,12})? ?to=functions\.",
    re.IGNORECASE,
)
_NAMED_IN_JSON = re.compile(r'"(?:name|tool|tool_name|function|recipient_name)"\s*+:\s*+"([\w.-]{1,100})"')
_HAS_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args|input)"\s*+:')
_AS_PYTHON = re.compile(r"\s*+\[?([\w.]{1,100})\((?:\w{1,100}=|\)|\{)")  # Llama 3.2 and 4
_WORD = re.compile(r"[\w-]++")
_LONGEST_HEADER = 200  # between the start of a call and its JSON
_DECODER = json.JSONDecoder()


def read_calls(written: list[Json], offered: Collection[str]) -> list[Json]:
    """Return the calls in OpenAI's shape, each with its own id and with its arguments as text. Other fields stay."""
    calls: list[Json] = []
    seen: set[tuple[str, str, str]] = set()
    ids: set[str] = set()
    for call in (each for one in written for each in _unbundled(one)):
        function = _function(call)
        name = _tool_name(encodable(str(function.get("name") or "")), offered)
        arguments = encodable(_arguments(next((function[k] for k in _ARGUMENT_KEYS if function.get(k)), None), name))
        call_id = str(call["id"]) if call.get("id") not in (None, "") else ""
        if call_id and (call_id, name, arguments) in seen:  # one call, reported twice
            continue
        seen.add((call_id, name, arguments))
        if not call_id or call_id in ids:
            call_id = secrets.token_hex(5)[:9]  # Mistral's templates take only nine letters and digits
        ids.add(call_id)
        kept = {} if function is call else {key: value for key, value in call.items() if value is not None}
        others = {} if function is call else {k: v for k, v in function.items() if k not in _ARGUMENT_KEYS[1:]}
        function = {**{k: v for k, v in others.items() if v is not None}, "name": name, "arguments": arguments}
        calls.append({**kept, "id": call_id, "type": "function", "function": function})
    return calls


def is_placeholder(call: Json) -> bool:
    """Say whether a call has neither a name nor arguments, like those with which some gateways pad a reply."""
    return not any(_function(call).get(key) for key in ("name", *_ARGUMENT_KEYS))


def _function(call: Json) -> Json:
    function = call.get("function")
    return function if isinstance(function, dict) else call


def _unbundled(call: Json) -> list[Json]:
    """OpenAI's models bundle parallel calls in a tool of their own, which now and then reaches the client."""
    function = _function(call)
    if function.get("name") != "multi_tool_use.parallel":
        return [call]
    bundle = parsed(_arguments(function.get("arguments"), ""))
    uses = objects_in(bundle.get("tool_uses")) if isinstance(bundle, dict) else []
    return [{"name": use.get("recipient_name"), "arguments": use.get("parameters")} for use in uses] or [call]


def _tool_name(name: str, offered: Collection[str]) -> str:
    if name in offered:
        return name
    bare = _NAMESPACE.sub("", name[:_LONGEST_HEADER].partition("<|")[0].strip())
    half = bare[: len(bare) // 2]
    candidates = bare, _NAME_SUFFIX.sub("", bare), half if half + half == bare else bare
    return next((candidate for candidate in candidates if candidate in offered), name)


def _arguments(written: Any, name: str) -> str:
    """Return the text of the JSON object that was meant. Text that already is one, or means none, is not changed."""
    text = written if isinstance(written, str) else json.dumps(written)
    value = first = parsed(text)
    if text.strip() in ("", "null", "[]", '""'):  # gateways in Lua and PHP write an empty object as a list
        return "{}"
    for _ in range(2):  # encoded again by a parser or a gateway
        value = parsed(value) if isinstance(value, str) else value
    if value is None:
        value = _one_object(text)
    if isinstance(value, dict) and value.keys() == {"name", "arguments"} and value["name"] == name:
        value = value["arguments"]
    if not isinstance(value, dict) or value is first:
        return text
    return json.dumps(value, ensure_ascii=False)


def _one_object(text: str) -> Json | None:
    """Find the arguments among what a streaming gateway left around them: `{}`, a second copy, or special tokens."""
    found: list[Any] = []
    position = _after_tokens(text, 0)
    while position < len(text):
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            return None
        if not isinstance(value, dict) or (value and found and value != found[0]):
            return None
        found += [value] if value else []
        if text[end : end + 1] in (",", ";", "]"):  # the model's own slip
            return None
        position = _after_tokens(text, end)
    return found[0] if found else {} if "{}" in text else None


def _after_tokens(text: str, position: int) -> int:
    match = _ONLY_TOKENS.match(text, position)
    return match.end() if match else position


def has_call_as_text(text: str, offered: Collection[str]) -> bool:
    """Say whether the text holds a call of an offered tool, in any family's markup or as bare JSON."""
    if (start := _CALL_START.search(text)) and any(word in offered for word in _WORD.findall(text, start.end())):
        return True
    names = _NAMED_IN_JSON.findall(text) if _HAS_ARGUMENTS.search(text) else []
    if python := _AS_PYTHON.match(text):
        names.append(python[1])
    return any(_tool_name(name, offered) in offered for name in names)


def calls_in_text(text: str, offered: Collection[str]) -> tuple[str, list[Json]]:
    """Split off the calls that end a text, if they are in a family's own markup and whole. Else find none."""
    if not (start := _CALL_START.search(text)):
        return text, []
    calls: list[Json] = []
    position = start.start()
    while _after_tokens(text, position) < len(text):
        brace = text.find("{", position, position + _LONGEST_HEADER)
        if brace < 0:
            return text, []
        header = text[position:brace]
        named = [word for word in _WORD.findall(header) if word in offered]
        if not (_CALL_START.search(header) if named else _ONLY_TOKENS.fullmatch(header.rstrip().removesuffix("["))):
            return text, []  # prose, so the call may be only quoted
        try:
            value, position = _DECODER.raw_decode(text, brace)
        except (ValueError, RecursionError):
            return text, []
        call = {"name": named[0], "arguments": value} if named else {"name": value.get("tool_name"), **value}
        if _tool_name(str(call["name"]), offered) not in offered or not any(key in call for key in _ARGUMENT_KEYS):
            return text, []
        calls.append(call)
    return (text[: start.start()].rstrip(), calls) if calls else (text, [])
