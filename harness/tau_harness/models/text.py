"""What crosses the table: a speaker's words, without its private reasoning."""

import json
import re
from typing import Any

MARKERS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")
_TAG = r"(?:think|thinking|thought|reasoning|reflection|scratchpad)"
_OPEN = re.compile(rf"<{_TAG}>|\[think\]", re.IGNORECASE)  # the square brackets are Mistral's
_CLOSE = re.compile(rf"</{_TAG}>|\[/think\]", re.IGNORECASE)


def spoken(text: str) -> str:
    """Some chat templates write the opening tag themselves, and a cut-off reply lacks the closing one."""
    *closed, rest = _CLOSE.split(text)
    before = [_OPEN.split(part)[0] for part in closed if _OPEN.search(part)]
    return "".join([*before, _OPEN.split(rest)[0]]).strip()


def without_markers(text: str) -> str:
    for marker in MARKERS:
        text = text.replace(marker, " ")
    return text.strip()


def json_in(text: str) -> Any:
    """The first JSON object or list in a model's reply, which may be fenced or have prose around it. Else None."""
    text = spoken(text)
    start = re.search(r'\{\s*"|\[\s*[{\]]', text)
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start.start())[0] if start else None
    except (ValueError, RecursionError):
        return None
