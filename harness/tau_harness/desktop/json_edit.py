"""Set or delete one member in a JSON text, and keep every other character.

Parsing and writing the whole text would change its layout, its escapes and its numbers. The text must be valid JSON.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def with_member(text: str, keys: Sequence[str], value: object) -> str:
    """Set the member at this path of keys, and add the objects on the way that are missing."""
    brace = text.index("{")
    for depth, key in enumerate(keys, 1):
        members = _members(text, brace)
        found = _find(members, key)
        if found and depth < len(keys) and text[found.value_start] == "{":
            brace = found.value_start
            continue
        for inner in reversed(keys[depth:]):
            value = {inner: value}
        step = indent[1] if (indent := re.search(r'\n([ \t]+)"', text)) else "  "
        newline = "\r\n" if "\r\n" in text else "\n"
        line = newline + step * depth
        written = json.dumps(value, indent=step).replace("\n", line)
        if found:
            return text[: found.value_start] + written + text[found.end :]
        member = f"{line}{json.dumps(key)}: {written}"
        if members:
            return f"{text[: members[-1].end]},{member}{text[members[-1].end :]}"
        return text[: brace + 1] + member + newline + step * (depth - 1) + text[text.index("}", brace) :]
    return text


def without_member(text: str, keys: Sequence[str]) -> str:
    """Delete the member at this path of keys, which must exist."""
    inner = text.index("{")
    for key in keys:
        brace, members = inner, _members(text, inner)
        found = _find(members, key)
        assert found
        inner = found.value_start
    assert found
    if position := members.index(found):
        return text[: members[position - 1].end] + text[found.end :]
    if len(members) > 1:
        return text[: found.start] + text[members[1].start :]
    return text[: brace + 1] + text[text.index("}", found.end) :]


def _members(text: str, brace: int) -> list[_Member]:
    members, end = [], brace + 1
    while text[start := _next_token(text, end)] != "}":
        key, end = _DECODER.raw_decode(text, start)
        _, end = _DECODER.raw_decode(text, value_start := _next_token(text, end))
        members.append(_Member(key, start, value_start, end))
    return members


def _find(members: list[_Member], key: str) -> _Member | None:
    """Return the last member with this key, which is the one that parsers keep."""
    return next((member for member in reversed(members) if member.key == key), None)


def _next_token(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position
