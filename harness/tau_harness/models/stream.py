"""Turn a response's text into one chat completion, whether it came as JSON or as a stream of chunks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tau_harness.models.text import parsed
from tau_harness.models.transport import Json, RequestError, error_from, objects_in

DONE = "[DONE]"
# These arrive in pieces. Of any other field, the last value counts.
_TEXT_FIELDS = {"content", "refusal", "reasoning", "reasoning_content", "reasoning_text", "thinking", "text", "summary"}


def completion_in(text: str) -> Json:
    """Read the body of a response with status 200. Servers stream unasked, and ignore a request to stream."""
    text = text.lstrip("\ufeff \t\r\n")
    if text.startswith(("data:", "event:", "error:", "id:", "retry:", ":")):
        return _assembled(list(_events(text)))
    if bodies := objects_in(parsed(text)):
        return bodies[0] if len(bodies) == 1 else _assembled(bodies)
    raise RequestError(f"the response is no chat completion: {text[:200] or 'it is empty'}")


def _events(text: str) -> Iterator[Any]:
    """Yield the data of each server-sent event."""
    for event in text.replace("\r\n", "\n").replace("\r", "\n").split("\n\n"):
        fields = [line.partition(":") for line in event.split("\n")]
        lines = [value.strip() for name, _, value in fields if name in ("data", "error") and value.strip()]
        if any(name == "error" or (name, value.strip()) == ("event", "error") for name, _, value in fields):
            raise error_from(parsed("\n".join(lines)) or " ".join(lines) or "the stream broke off")
        if (whole := parsed("\n".join(lines))) is not None:
            yield whole
            continue
        for line in lines:  # some servers leave no empty line between events
            if line == DONE:
                yield DONE
                return
            if (chunk := parsed(line)) is None and not re.fullmatch(r"null|ping|keep-?alive", line):
                raise RequestError("the stream broke off inside a chunk")
            yield chunk


def _assembled(events: list[Any]) -> Json:
    body: Json = {}
    deltas: dict[str, list[Json]] = defaultdict(list)
    endings: dict[str, Json] = defaultdict(dict)
    for chunk in objects_in(events):
        if chunk.get("error") or chunk.get("object") == "error":
            raise error_from(chunk)
        body |= {key: value for key, value in chunk.items() if value}
        for choice in objects_in(chunk.get("choices")):
            index = str(choice.get("index") or 0)
            # A `message` in a later chunk repeats the deltas.
            deltas[index] += objects_in(choice.get("delta") or (None if deltas[index] else choice.get("message")))
            endings[index] |= {key: value for key, value in choice.items() if value and key != "delta"}
    finished = any(ending.get("finish_reason") for ending in endings.values())
    # A gateway may send [DONE] after its provider has hung up, so that alone proves nothing.
    if not finished and not (events[-1:] == [DONE] and body.get("usage")):
        raise RequestError("the stream broke off before its end")
    return {**body, "choices": [{**endings[index], "message": _merged(deltas[index])} for index in deltas]}


def _merged(deltas: list[Json]) -> Json:
    pieces: dict[str, list[Any]] = defaultdict(list)
    for delta in deltas:
        for key, value in delta.items():
            if value is not None:
                pieces[key].append(value)
    return {key: _joined(key, values) for key, values in pieces.items()}


def _joined(key: str, values: list[Any]) -> Any:
    if key == "tool_calls":
        return _calls([piece for value in values for piece in objects_in(value)])
    if key == "function_call":
        return next((call["function"] for call in _calls([{"function": value} for value in values])), None)
    if all(isinstance(value, str) for value in values):
        return "".join(values) if key in _TEXT_FIELDS else next(filter(None, reversed(values)), "")
    if all(isinstance(value, dict) for value in values):
        return _merged(values)
    if any(isinstance(value, list) for value in values):
        lists = (value if isinstance(value, list) else [{"type": "text", "text": value}] for value in values if value)
        items = [item for each in lists for item in each]
        return _blocks(items) if key in ("reasoning_details", "thinking_blocks", "content") else items
    return values[-1]


def _blocks(pieces: list[Any]) -> list[Json]:
    """Join the pieces of each block of text or reasoning. A signature or encrypted data ends its block."""
    groups: list[list[Json]] = []
    for piece in objects_in(pieces):
        last = groups[-1][-1] if groups else None
        is_open = last and not (last.get("signature") or last.get("data") or last.get("type") == "tool_use")
        if last and is_open and all(last.get(key) == piece.get(key) for key in ("type", "index")):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return [_merged(group) for group in groups]


@dataclass
class _Call:
    id: Any
    name: str = ""
    arguments: list[Any] = field(default_factory=list)
    others: list[Json] = field(default_factory=list)

    def is_followed_by(self, call_id: Any, name: str, arguments: Any) -> bool:
        """Say whether a piece with this call's index starts another call. Some servers give all calls index 0."""
        if not (name and self.name):
            return False
        has_new_id = bool(call_id and self.id and call_id != self.id)
        if name != self.name:
            return has_new_id or bool(self.arguments)
        if not self.arguments or not str(self.arguments[-1]).rstrip().endswith("}"):
            return False
        written = self.written()
        whole = written if isinstance(written, dict) else parsed(written)
        return isinstance(whole, dict) and (has_new_id or bool(whole and arguments))

    def written(self) -> Any:
        pieces = self.arguments
        if pieces and not isinstance(pieces[-1], str):
            return pieces[-1]
        joined = "".join(map(str, pieces))
        if len(pieces) > 1 and parsed(joined) is None:
            # Some servers repeat all the arguments so far in each chunk, or in the last.
            last = pieces[-1]
            if last.startswith((str(pieces[-2]), joined[: -len(last)])) and isinstance(parsed(last), dict):
                return last
        return joined


def _calls(pieces: list[Json]) -> list[Json]:
    calls: list[_Call] = []
    by_index: dict[str, _Call] = {}
    by_id: dict[str, _Call] = {}
    for piece in pieces:
        function = next(iter(objects_in(piece.get("function"))), {})
        call_id, name, arguments = piece.get("id"), str(function.get("name") or ""), function.get("arguments")
        index = piece.get("index")
        call = by_index.get(str(index))
        if call_id and (index is None or not name) and not (call and call.id == call_id):
            call = by_id.get(str(call_id), call)
        elif call is None and calls and not name:  # the index drifted within one call
            call = calls[-1]
        if call is None or call.is_followed_by(call_id, name, arguments):
            calls.append(call := _Call(call_id or (call and call.id)))
        call.id = call.id or call_id
        by_index[str(index)] = by_id[str(call.id)] = call
        if name != call.name:
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        call.others.append({key: value for key, value in piece.items() if key not in ("id", "index", "function")})
    return [
        {"id": call.id, **_merged(call.others), "function": {"name": call.name, "arguments": call.written()}}
        for call in calls
    ]
