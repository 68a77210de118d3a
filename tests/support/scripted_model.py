"""A scripted model on loopback, in four wire formats: OpenAI Chat and Responses, Anthropic Messages and Gemini.

`respond(request)` returns a text, a list of (tool, arguments), a `Status`, a `Raw`, or a dict to send as it is.
"""

import itertools
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

_ids = itertools.count()


class Status(NamedTuple):
    code: int
    message: str = "scripted failure"
    headers: tuple = ()


class Raw(NamedTuple):
    """A body of any kind. With `missing`, the connection is closed that many bytes before its announced end."""

    text: str
    code: int = 200
    headers: tuple = ()
    missing: int = 0


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def model(self):
        return self.body.get("model") or self.path

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("contents") or self.body.get("input")

    @property
    def is_check(self):
        """Whether this is one of the harness's calls before a run."""
        first = next((message for message in self.messages if message.get("role") == "user"), None)
        return "Say OK." in json.dumps(first)

    @property
    def turn(self):
        """How often the model has spoken since the first user message."""
        roles = [message.get("role") for message in self.messages]
        return sum(role in ("assistant", "model") for role in roles[roles.index("user") :])

    @property
    def tools(self):
        """(namespace, name) of each declared tool."""
        found = []
        for tool in self.body.get("tools") or []:
            if declarations := tool.get("functionDeclarations") or tool.get("function_declarations"):
                found += [(None, function["name"]) for function in declarations]
            elif tool.get("type") == "namespace":
                found += [(tool["name"], function["name"]) for function in tool["tools"]]
            else:
                found.append((None, tool.get("function", tool).get("name", "")))
        return found


def in_turn(*steps):
    """A model that gives these replies in order in every conversation, and then repeats the last."""
    return lambda request: "OK" if request.is_check else steps[min(request.turn, len(steps) - 1)]


def by_model(**models):
    return lambda request: models[request.model](request)


class Provider:
    def __init__(self, respond, tls=None):
        self.requests = []
        self.stopped = threading.Event()  # for a `respond` that hangs to wait on
        provider = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def log_message(self, *_):
                pass

            def do_GET(self):
                self.send(404, {})

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if "count" in self.path.lower():
                    return self.send(200, {"input_tokens": 10, "totalTokens": 10})
                request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
                provider.requests.append(request)
                reply = respond(request)
                if isinstance(reply, Status):
                    error = {"type": "invalid_request_error", "message": reply.message, "code": reply.code}
                    return self.send(reply.code, {"type": "error", "error": error}, reply.headers)
                if isinstance(reply, Raw):
                    self.close_connection = bool(reply.missing)
                    return self.send(reply.code, reply.text, reply.headers, reply.missing)
                if isinstance(reply, dict):
                    return self.send(200, reply)
                whole, events = render(request, reply)
                if not (body.get("stream") or "streamGenerate" in self.path):
                    return self.send(200, whole)
                stream = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}" for e in events]
                return self.send(200, "\n\n".join(stream + ["data: [DONE]"] * ("/chat/" in self.path)) + "\n\n")

            def send(self, code, content, headers=(), missing=0):
                streamed = isinstance(content, str) and content.startswith(("data:", "event:", ":"))
                data = (content if isinstance(content, str) else json.dumps(content)).encode()
                with suppress(ConnectionError):
                    self.send_response(code)
                    self.send_header("content-type", "text/event-stream" if streamed else "application/json")
                    for name, value in (("content-length", str(len(data) + missing)), *headers):
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        self._server = Server(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def plays(self, *roles):
        """Return the flags that put this server's models `agent`, `user` and `judge` into those seats."""
        return [flag for role in roles for flag in (f"--{role}", f"openai/{role}", f"--{role}-base-url", self.url)]

    def asked(self, model):
        return [request for request in self.requests if request.model == model and not request.is_check]

    def stop(self):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()


def render(request, reply):
    """A text or a list of calls in the request's format: the whole body, and the events that would stream it."""
    text, calls = (reply, []) if isinstance(reply, str) else (None, [_call(request, *call) for call in reply])
    formats = {"/messages": _anthropic, "/responses": _responses, "/chat/": _chat, "": _gemini}
    return next(write for mark, write in formats.items() if mark in request.path)(request.model, text, calls)


def _call(request, wanted, arguments):
    """Clients put prefixes on the names of tools."""
    declared = (tool for tool in request.tools if tool[1] == wanted or tool[1].endswith(f"_{wanted}"))
    return (f"{next(_ids)}", *next(declared, (None, wanted)), arguments)


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(model, text, calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"index": k, "id": f"call_{i}", "type": "function", "function": {"name": n, "arguments": _written(a)}}
            for k, (i, _, n, a) in enumerate(calls)
        ]
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    base = {"id": "chat_1", "created": 1, "model": model, "usage": usage}
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    chunk = {**base, "object": "chat.completion.chunk", "choices": [{**end, "delta": message}]}
    return {**base, "object": "chat.completion", "choices": [{**end, "message": message}]}, [chunk]


def _anthropic(model, text, calls):
    blocks = [{"type": "tool_use", "id": f"toolu_{i}", "name": n, "input": a} for i, _, n, a in calls]
    blocks = blocks or [{"type": "text", "text": text}]
    stop = "tool_use" if calls else "end_turn"
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": model, "content": blocks}
    message |= {"stop_reason": stop, "usage": {"input_tokens": 10, "output_tokens": 5}}
    events = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
    for index, block in enumerate(blocks):
        if calls:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = {"text": ""}, {"type": "text_delta", "text": text}
        events += [
            {"type": "content_block_start", "index": index, "content_block": {**block, **empty}},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}})
    return message, [*events, {"type": "message_stop"}]


def _responses(model, text, calls):
    items = [
        {"type": "function_call", "id": f"fc_{i}", "call_id": f"call_{i}", "name": n, "arguments": _written(a)}
        | ({"namespace": namespace} if namespace else {})
        for i, namespace, n, a in calls
    ]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = items or [{"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": content}]
    items = [{**item, "status": "completed"} for item in items]
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    response |= {"output": items, "usage": usage, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [{"type": "response.created", "response": {**response, "output": []}}]
    for index, item in enumerate(items):
        if item["type"] == "message":
            place = {"output_index": index, "content_index": 0, "item_id": item["id"]}
            events += [
                {"type": "response.output_item.added", "output_index": index, "item": {**item, "content": []}},
                {"type": "response.output_text.delta", **place, "delta": text},
            ]
        else:
            place = {"output_index": index, "item_id": item["id"]}
            events += [
                {"type": "response.output_item.added", "output_index": index, "item": {**item, "arguments": ""}},
                {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]},
            ]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return response, [*events, {"type": "response.completed", "response": response}]


def _gemini(_model, text, calls):
    parts = [{"functionCall": {"name": n, "args": a}} for _, _, n, a in calls] or [{"text": text}]
    response = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }
    return response, [response]
