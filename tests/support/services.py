"""What the tests of deployed agents share."""

import json
import socket
import urllib.request

from support.clients import first_task
from support.commands import episodes, harness

SUM = ("calculate", {"expression": "1 + 1"})
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def done(task=None):
    return f"That is done: {' , '.join((task or first_task()).outputs)} . Anything else?"


def rpc(url, method, params=None, headers=None):
    """Make one MCP request, as a client that connected long ago would."""
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}).encode()
    headers = {"content-type": "application/json", "accept": "application/json", **(headers or {})}
    with _DIRECT.open(urllib.request.Request(url, body, headers), timeout=60) as response:
        return json.load(response)["result"]


class Live:
    """The address that a service is configured with, and runs that serve it."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/live/mcp"

    def call(self, name, arguments, headers=None, meta=None):
        params = {"name": name, "arguments": arguments, **({"_meta": meta} if meta else {})}
        return rpc(self.url, "tools/call", params, headers)["content"][0]["text"]

    def solve(self, **key):
        for action in first_task().actions:
            self.call(action.name, action.arguments, **key)

    def run(self, agent, *flags):
        """Play the first retail task. Return the summary and the episodes."""
        result = harness("--agent", agent, "--port", self.port, "--limit", 1, "--json", *flags)
        assert result.status in (0, 3), result.err
        return result.json, episodes(result.json["run"])
