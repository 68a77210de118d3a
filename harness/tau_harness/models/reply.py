"""Read a model's reply from a chat completion. Both transports end here.

A reply that a gateway or a parser packed oddly is read where its meaning is plain. Every field that is not repaired
goes back to the provider as it came, since it may be a signature that the provider demands.
"""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from tau_harness.errors.blame import Evidence, whose_fault
from tau_harness.models.calls import calls_in_text, has_call_as_text, is_placeholder, read_calls
from tau_harness.models.text import END_OF_TURN, ends_reasoning, spoken
from tau_harness.models.transport import Json, Message, RequestError, error_from, objects_in
from tau_server.limits import encodable

CALLS_AS_TEXT, REPLY_CUT, ONLY_REASONING, CALL_LOST = "calls_as_text", "reply_cut", "only_reasoning", "call_lost"
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")


class Reply(NamedTuple):
    message: Message
    """Its `content` is text or None. `tool_calls`, if there, is a list of calls in OpenAI's shape."""
    doubts: list[str]
    """The kinds of doubt that it raises."""


class _FromParts(str):
    """The text of content that came as a list of parts. The parts are what goes back."""

    parts: list[Any]


def as_it_came(message: Message) -> Message:
    """Give a message of the history the content that its provider sent."""
    content = message.get("content")
    return {**message, "content": content.parts} if isinstance(content, _FromParts) else message


def unwrapped(body: Json) -> Json:
    """Take a completion out of a gateway's envelope."""
    inner = (each for key in ("data", "result", "response") for each in objects_in(body.get(key)) if "choices" in each)
    return body if body.get("choices") else next(inner, body)


def read_reply(body: Json, offered: Collection[str], alternatives: bool = False) -> Reply:
    """Raise `RequestError` for a failure that came with status 200. `alternatives` says that `n` asked for several."""
    choices = objects_in(body.get("choices"))[: 1 if alternatives else None]
    _raise_reported_error(body, choices)
    message, written = _message(choices)
    ending = _ending(choices, has_text=bool(message["content"]))
    was_cut = any(_kind_of(reason) == "output limit" for reason in ending)
    doubts = [REPLY_CUT] if was_cut else []
    if not written:
        words = spoken(message["content"] or "")
        reasoning = reasoning_of(message)
        if not words and reasoning and not was_cut and _is_an_answer(reasoning):
            message["content"] = words = encodable(spoken(reasoning))
        # A call in the reasoning may be only a thought, unless the reply holds nothing else.
        text = (message["content"] or "") if words else f"{reasoning}{message['content'] or ''}"
        if offered and has_call_as_text(words or text, offered):
            doubts.append(CALLS_AS_TEXT)
            before, written = (text, []) if was_cut else calls_in_text(text, offered)
            if written:
                message["content"] = (before or None) if words else None
        elif offered and "tool_calls" in ending:
            if not words:
                raise RequestError("the reply announces tool calls and holds none")
            doubts.append(CALL_LOST)
        elif not text.strip() and not was_cut and (not ending or _nothing_was_read(body)):
            raise RequestError("the reply broke off before it began")
        elif not words and text.strip() and not was_cut:
            doubts.append(ONLY_REASONING)
    if written:
        message["tool_calls"] = read_calls(written, offered)
    return Reply(message, doubts)


def reasoning_of(message: Message) -> str:
    return next((text for key in _REASONING_FIELDS if isinstance(text := message.get(key), str) and text.strip()), "")


def _nothing_was_read(body: Json) -> bool:
    """Say whether the server counts no token at all. That is how gateways report a provider that sent nothing."""
    return isinstance(usage := body.get("usage"), dict) and usage.get("prompt_tokens") == 0


def _is_an_answer(reasoning: str) -> bool:
    """Say whether a parser plainly filed an answer as reasoning. Other reasoning is private, and is never passed on."""
    end = reasoning.rstrip()[-40:]
    return ends_reasoning(reasoning) or any(match.end() == len(end) for match in END_OF_TURN.finditer(end))


def _raise_reported_error(body: Json, choices: list[Json]) -> None:
    for holder in (body, *choices, *(_details(choice) for choice in choices)):
        error = holder.get("error")
        if (any(error.values()) if isinstance(error, dict) else error) or holder.get("object") == "error":
            failure = error_from(holder)
            failure.text = f"the reply broke off: {failure.text}" if choices else failure.text
            raise failure
    if not choices:
        blocked = next(iter(objects_in(body.get("promptFeedback") or body.get("prompt_feedback"))), {})
        if reason := blocked.get("blockReason") or blocked.get("block_reason"):
            raise RequestError(f"its filter blocked the prompt ({reason})", finish_reason="content_filter")
        failure = error_from(body.get("base_resp") or body)  # MiniMax reports its errors in `base_resp`
        failure.text = f"the response holds no choices: {failure.text}"
        raise failure


def _details(holder: Json) -> Json:
    """Return the fields that litellm does not know, which it files under one key, also as a gateway."""
    details = holder.get("provider_specific_fields")
    return details if isinstance(details, dict) else {}


def _ending(choices: list[Json], has_text: bool) -> list[str]:
    """Return the finish reasons, or raise for one that says that this is no reply."""
    reasons = []
    for choice in choices:
        details, message = _details(choice), _own_message(choice)
        native = choice.get("native_finish_reason") or details.get("native_finish_reason")
        if has_text and (message.get("refusal") or "refusal" in (native, _details(message).get("stop_reason"))):
            reasons.append("refusal")  # the model's own words, whatever a gateway calls the ending
            continue
        for reason in (str(each) for each in (native, choice.get("finish_reason")) if each):
            # With no words, Anthropic's `refusal` is the work of a classifier.
            kind = "filter" if reason == "refusal" and not has_text else _kind_of(reason)
            if kind == "filter":
                named = details.get("block_reason") or reason
                reason = "content_filter" if reason == "refusal" else reason
                raise RequestError(f"its content filter withheld the reply ({named})", finish_reason=reason)
            if kind not in ("none", "output limit"):
                raise RequestError(f"the reply broke off with the finish reason {reason}", finish_reason=reason)
            reasons.append(reason)
    return reasons


@lru_cache(maxsize=64)  # it is asked at every reply
def _kind_of(finish_reason: str) -> str:
    return whose_fault(Evidence(finish_reason=finish_reason)).kind


def _own_message(choice: Json) -> Json:
    return next(iter(objects_in(choice.get("message") or choice.get("delta"))), {"content": choice.get("text")})


def _message(choices: list[Json]) -> tuple[Message, list[Json]]:
    """Return the message without its calls, and the calls. Some gateways give the text and each call a choice."""
    message: Message = {"role": "assistant", "content": None}
    calls: list[Json] = []
    for choice in choices:
        fields = {key: value for key, value in _own_message(choice).items() if value is not None and key != "role"}
        own, legacy = objects_in(fields.pop("tool_calls", None)), objects_in(fields.pop("function_call", None))
        content, in_parts = _content(fields.pop("content", None))
        calls += (
            [call for call in own if not is_placeholder(call)]
            or in_parts
            or [call for call in legacy if call.get("name")]
        )
        if not content and isinstance(fields.get("refusal"), str):
            content = encodable(fields["refusal"])
        if not message["content"] and content is not None:
            message["content"] = content
        for key, value in fields.items():
            message.setdefault(key, encodable(value) if isinstance(value, str) else value)
    return message, calls


def _content(content: Any) -> tuple[str | None, list[Json]]:
    """Return the text of a message's content, and the calls among its parts."""
    if not isinstance(content, list | dict):
        return None if content is None else encodable(str(content)), []  # half a surrogate pair cannot be stored
    words, kept, calls = [], [], []
    for part in content if isinstance(content, list) else [content]:
        part = part if isinstance(part, dict) else {"type": "text", "text": str(part or "")}
        kind = part.get("type", "text")
        if kind in ("tool_use", "tool_call", "function_call"):
            calls.append(part)
            continue
        kept.append(part)
        if kind in ("text", "output_text", "refusal") and not part.get("thought"):
            text = part.get("text") or part.get("refusal") or ""
            words.append(str(text.get("value", "") if isinstance(text, dict) else text))
    if not kept:
        return None, calls
    joined = _FromParts(encodable("".join(words)))
    joined.parts = kept
    return joined, calls
