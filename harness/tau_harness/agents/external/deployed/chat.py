"""Talk to a service's chat endpoint: OpenAI's Chat Completions, or JSON of its own by a template."""

import json
import re
from functools import partial
from typing import Any

import httpx2

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentSetup, Reply
from tau_harness.agents.external.deployed.options import Options
from tau_harness.agents.external.deployed.service import deployed_agent
from tau_harness.agents.external.deployed.transport import Answered, Unreadable
from tau_harness.errors import Unscored
from tau_harness.models.reply import read_reply, unwrapped
from tau_harness.models.stream import DONE, completion_in
from tau_harness.models.text import parsed
from tau_harness.models.transport import Json, RequestError, error_from

_OF_TEMPLATE = ("template", "reply_path", "conversation_path")
_PLACEHOLDER = re.compile(r"\{(message|messages|conversation|episode)\}")
_FINISHED = 'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'


def chat_agent(setup: AgentSetup) -> Agent:
    options, model = Options.of(setup.argument, setup.settings), setup.settings.agent_model
    if options.params.keys() & _OF_TEMPLATE:
        _check_template(options.params, model)
        return deployed_agent(setup, options, partial(_by_template, options))
    return deployed_agent(setup, options, partial(_by_completions, options, model))


def _by_completions(options: Options, model: str | None, http: httpx2.AsyncClient, key: str) -> Reply:
    base, mark, query = options.url.partition("?")
    url = f"{base.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}"
    params = {"model": model or "default", **_filled(options.params, {"episode": key})}
    params |= params.pop("extra_body", None) or {}
    params = {name: value for name, value in params.items() if value is not None}
    messages: list[Json] = []

    async def send(words: str) -> str:
        messages.append({"role": "user", "content": words})
        reply = _completion_text(await _post(http, url, {**params, "messages": messages}))
        messages.append({"role": "assistant", "content": reply})
        return reply

    return send


def _completion_text(text: str) -> str:
    # A service that writes its own stream often leaves out the finish reason, and [DONE] is then its last word.
    before, done, _ = text.rpartition(f"data: {DONE}" if f"data: {DONE}" in text else f"data:{DONE}")
    if done and parsed(text) is None and not re.search(r'"finish_reason"\s*:\s*"\w', before):
        text = f"{before}\n\n{_FINISHED}"
    try:
        body = unwrapped(completion_in(text))
    except RequestError as error:
        if error.text.startswith("the stream broke off"):
            error.code = error.code or "ConnectionError"
        elif error.text.startswith("the response is no chat completion"):
            raise Unreadable(error.text) from None
        raise
    if not (body.get("choices") or body.get("error") or body.get("object") == "error"):
        raise Unreadable(f"its response is no chat completion. Other JSON needs a template: {text[:200]}")
    try:
        return str(read_reply(body, offered=()).message["content"] or "")
    except RequestError as error:
        raise Answered(**vars(error)) from None


def _by_template(options: Options, http: httpx2.AsyncClient, key: str) -> Reply:
    params = options.params
    messages: list[Json] = []
    values: Json = {"episode": key, "messages": messages, "conversation": None}

    async def send(words: str) -> str:
        messages.append({"role": "user", "content": words})
        text = await _post(http, options.url, _filled(params["template"], values | {"message": words}))
        body = parsed(text.lstrip("\ufeff"))
        reply = _at(body, params["reply_path"])
        if not (reply and isinstance(reply, str)) and isinstance(body, dict) and body.get("error"):
            raise Answered(**vars(error_from(body)))
        if not isinstance(reply, str):
            raise Unreadable(f"its response has no text at the reply_path {params['reply_path']}: {text[:200]}")
        if path := params.get("conversation_path"):
            if (conversation := _at(body, path)) not in (None, ""):
                values["conversation"] = conversation
            elif values["conversation"] is None:  # it would seem to forget everything, and fail for that
                raise Unscored(f"The service's response has nothing at the conversation_path {path}. Correct the path.")
        messages.append({"role": "assistant", "content": reply})
        return reply

    return send


async def _post(http: httpx2.AsyncClient, url: str, body: Any) -> str:
    response = await http.post(url, content=json.dumps(body), headers={"content-type": "application/json"})
    return response.content.decode(errors="replace")


def _check_template(params: Json, model: str | None) -> None:
    if strange := params.keys() - _OF_TEMPLATE or ({"--agent-model"} if model else None):
        raise InputError(f"The template is the whole request, so {min(strange)} would not be sent. Put it in there.")
    used = set(_PLACEHOLDER.findall(json.dumps(params.get("template"))))
    if not isinstance(params.get("template"), dict | list) or not used & {"message", "messages"}:
        example = '{"template": {"text": "{message}"}, "reply_path": "answer"}'
        raise InputError(f"--agent-params needs a template that holds {{message}} or {{messages}}, like '{example}'.")
    for name in ("reply_path", *(["conversation_path"] if "conversation" in used else [])):
        if not isinstance(params.get(name), str) or not params[name]:
            raise InputError(f"--agent-params needs {name}, a place in the response such as data.0.text. Add it.")
    if "conversation_path" in params and "conversation" not in used:
        raise InputError("--agent-params has conversation_path, but its template has no {conversation}. Add that.")


def _filled(template: Any, values: Json) -> Any:
    """Put values in place of placeholders. One that stands alone keeps its type, and is left out while it has none."""
    if isinstance(template, dict):
        items = ((name, item, _filled(item, values)) for name, item in template.items())
        return {name: filled for name, item, filled in items if filled is not None or item is None}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values.get(whole[1], template)

    def as_text(found: re.Match[str]) -> str:
        value = values.get(found[1], found[0])
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    return _PLACEHOLDER.sub(as_text, template)


def _at(value: Any, path: str) -> Any:
    """Follow a path such as `data.messages.-1.text` or `$.data.messages[-1].text`. Return None if it leads nowhere."""
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return None
    return value
