"""Strip reasoning, special tokens and stop markers from a model's text. Every pattern takes linear time."""

import json
import re
from typing import Any

MARKERS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")

_TAG = r"(?:\w{1,12}:)?(?:think|thinking|thought|reasoning|reflection|scratchpad|seed:cot_budget_reflect)"
_REASONING = [  # how each family opens and closes it
    (rf"<{_TAG}>", rf"</{_TAG}>"),  # DeepSeek, Qwen, GLM, EXAONE, Seed, MiniMax
    (r"\[think\]", r"\[/think\]"),  # Mistral
    (r"<\|channel>", r"<channel\|>"),  # Gemma 4
    (r"<unused94>", r"<unused95>"),  # MedGemma
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|think\|>", r"<\|content\|>"),  # Solar
    (r"\A\s*+Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
]
_OPEN = re.compile("|".join(opening for opening, _ in _REASONING), re.IGNORECASE)
_CLOSE = re.compile("|".join(closing for _, closing in _REASONING), re.IGNORECASE)
END_OF_TURN = re.compile(
    r"<\|(?:im_end|eot_id|eom_id|endoftext|end|return|END_OF_TURN_TOKEN)\|>|<end_of_turn>|<turn\|>|<｜end▁of▁sentence｜>"
)
_AROUND_ANSWER = re.compile(
    r"<\|(?:START_RESPONSE|END_RESPONSE|begin_of_solution|end_of_solution|begin_of_box|end_of_box)\|>"
    r"|\[END FINAL RESPONSE\]"
)
_ANSWER_TAG = re.compile(r"\s*+<(answer|response)>(.*)</\1>\s*+", re.DOTALL)  # Hunyuan, ERNIE, Granite
_GRANITE = "Here is my thought process:", "Here is my response:"
_HARMONY_END = re.compile(r"<\|(?:end|return|call|start)\|>")
_MAY_HAVE_MARKUP = re.compile(r"[<\[◁]|assistantfinal|Here (?:is|are) my ")


def spoken(text: str) -> str:
    """Return the words that are meant for the other party, without the speaker's private reasoning."""
    if not _MAY_HAVE_MARKUP.search(text):
        return text.strip()
    if "<|channel|>" in text:
        text = _final_channel(text)
    elif "assistantfinal" in text:  # gpt-oss, on a server that drops its special tokens
        text = text.rpartition("assistantfinal")[2]
    elif text.lstrip().startswith(_GRANITE[0]):
        text = text.partition(_GRANITE[1])[2]
    # Some chat templates write the opening tag themselves, and a reply that was cut off lacks the closing one.
    *closed, rest = _CLOSE.split(text)
    before = [part[: opening.start()] for part in closed if (opening := _OPEN.search(part))]
    text = _AROUND_ANSWER.sub("", END_OF_TURN.sub("", "".join([*before, _OPEN.split(rest, maxsplit=1)[0]])))
    wrapped = _ANSWER_TAG.fullmatch(text) if closed else None
    return (wrapped[2] if wrapped else text).strip()


def ends_reasoning(text: str) -> bool:
    """Say whether the text shows where its reasoning ends, so that what follows is the answer."""
    return bool(_CLOSE.search(text)) or "<|channel|>final" in text or "assistantfinal" in text


def _final_channel(text: str) -> str:
    """Keep what gpt-oss wrote for its reader: the final channel, or else commentary that is addressed to no tool."""
    final, commentary = [], []
    for section in _HARMONY_END.split(text):
        recipient, *messages = section.split("<|channel|>")
        for message in messages:
            header, separator, body = message.partition("<|message|>")
            if header.lstrip().startswith("final"):
                final.append(body if separator else header.lstrip().removeprefix("final"))
            elif header.strip() == "commentary" and "to=" not in recipient[-100:]:
                commentary.append(body)
    return "\n".join(final or commentary)


def without_markers(text: str) -> str:
    for marker in MARKERS:
        text = text.replace(marker, " ")
    return text.strip()


def json_in(text: str) -> Any:
    """Return the first JSON object or list in a reply, which may be fenced or have prose around it, or else None."""
    text = spoken(text)
    start = re.search(r'\{\s*+"|\[\s*+[{\]]', text)
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start.start())[0] if start else None
    except (ValueError, RecursionError):
        return None


def parsed(text: str) -> Any:
    """Return the JSON value that the text is, or None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
