"""The reference episode: retail task 0 of tau1, in 12 agent calls (6 reads, 1 write, 5 messages) and 6 user calls.

As a program, this serves it as an OpenAI-compatible model on loopback: `reference.py SCRIPT.json [CROWD]`. With CROWD,
the agent's last call is held until that many are in flight, so that all those episodes are live and at their largest.
"""

import asyncio
import json
import sys
from contextlib import closing, suppress
from pathlib import Path

USER_TURNS = 5
SECONDS_TO_GATHER = 280  # less than the harness waits for an answer


def script(task):
    """The agent's steps. The ids come from Sierra's task at run time."""
    find, order, product, other_product, exchange = ([action.name, action.arguments] for action in task.actions)
    return [
        "I can help with that. Could you confirm your name and zip code?",
        find,
        ["get_user_details", {"user_id": task.customer}],
        "Thank you. Which order is this about?",
        order,
        ["list_all_product_types", {}],
        "I found the order. Which items would you like to exchange?",
        product,
        other_product,
        "I can exchange both. Shall I proceed (yes/no)?",
        exchange,
        "The exchange has been requested. Is there anything else?",
    ]


def turn(request):
    return sum(message["role"] == "assistant" for message in request["messages"])


def reply(steps, request):
    position = turn(request)
    if request["model"].endswith("user"):
        words = "Here are my details. Yes, please exchange the items." if position < USER_TURNS else "###STOP###"
        return {"role": "assistant", "content": words}
    if isinstance(step := steps[position], str):
        return {"role": "assistant", "content": step}
    function = {"name": step[0], "arguments": json.dumps(step[1])}
    return {"role": "assistant", "tool_calls": [{"id": f"call_{position}", "type": "function", "function": function}]}


class ModelServer:
    def __init__(self, steps, crowd):
        self.steps, self.crowd, self.gathered = steps, crowd, asyncio.Event()
        self.in_flight = self.peak = 0
        self.requests = {}  # one episode's, for the bare client to repeat

    async def answer(self, body):
        if not body:
            return {"peak": self.peak, "requests": list(self.requests.values())}
        request = json.loads(body)
        self.requests[request["model"], turn(request)] = request
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        if self.in_flight >= self.crowd:
            self.gathered.set()
        if turn(request) == len(self.steps) - 1:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.gathered.wait(), SECONDS_TO_GATHER)
            self.gathered.set()
        self.in_flight -= 1
        choice = {"index": 0, "message": reply(self.steps, request), "finish_reason": "stop"}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 20, "total_tokens": len(body) // 4 + 20}
        return {"id": "1", "object": "chat.completion", "model": request["model"], "choices": [choice], "usage": usage}

    async def connection(self, reader, writer):
        with closing(writer), suppress(ConnectionError, EOFError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].partition(b"\r\n")[0] or 0)
                body = json.dumps(await self.answer(await reader.readexactly(length))).encode()
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
                writer.write(b"content-length: %d\r\n\r\n%s" % (len(body), body))

    async def serve(self):
        server = await asyncio.start_server(self.connection, "127.0.0.1", 0, backlog=4096)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(ModelServer(json.loads(Path(sys.argv[1]).read_text()), int([*sys.argv, 1][2])).serve())
