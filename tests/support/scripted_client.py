"""A client for tests that follows a plan. It uses only the standard library, so it starts at once.

Usage: scripted_client.py cmd|acp|acp-stdio PLAN [ARGUMENT...]. The plan is a JSON list of
[method of Client, arguments...]. What the client was given and told is kept beside it, in seen.json.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "stand-in", "version": "1"}}
DONE = "That is done. Anything else?"


class Client:
    def __init__(self, folder, url=None):
        self.url, self.folder, self.bridge, self.seen = url, Path(folder), None, {}

    def note(self, **values):
        self.seen |= values
        (self.folder / "seen.tmp").write_text(json.dumps(self.seen))
        (self.folder / "seen.tmp").replace(self.folder / "seen.json")

    def ask(self, method, params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        if self.bridge:
            print(body, file=self.bridge.stdin, flush=True)
            return json.loads(self.bridge.stdout.readline())["result"]
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        with urlopen(Request(self.url, body.encode(), headers)) as response:
            return json.loads(response.read().rpartition(b"data: ")[2] or b"{}")["result"]

    def connect(self, name="stand-in"):
        hello = self.ask("initialize", {**HELLO, "clientInfo": {"name": name, "version": "1"}})
        self.note(offered=[hello.get("instructions"), self.ask("resources/list", {}), self.ask("prompts/list", {})])

    def call(self, name, arguments):
        result = self.ask("tools/call", {"name": name, "arguments": arguments})
        self.note(result=result)
        return result["content"][0]["text"]

    def converse(self, message):
        while "conversation is over" not in self.call("message_customer", {"message": message}):
            pass

    def print(self, text):
        print(text, flush=True)

    def complain(self, text):
        print(text, file=sys.stderr, flush=True)

    def exit(self, status):
        sys.exit(status)

    def hang(self):
        time.sleep(120)

    def breed(self):
        """Ignore SIGTERM, and start a child, and a grandchild that leaves both its parent and its process group."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "120"])
        daemon = "import subprocess as s; print(s.Popen(['sleep', '120'], start_new_session=True, stdout=-3).pid)"
        stray = int(subprocess.check_output([sys.executable, "-S", "-c", daemon]))
        self.note(pids=[os.getppid(), os.getpid(), child.pid, stray])


class AcpAgent(Client):
    """Its plan runs on from prompt to prompt. After the plan's end it says that all is done."""

    def serve(self, steps, over_http):
        while line := sys.stdin.readline():
            request = json.loads(line)
            self.id, params = request["id"], request["params"]
            if request["method"] == "initialize":
                hello = {"protocolVersion": int(os.environ.get("STAND_IN_ACP_VERSION", "1"))}
                self.send(id=self.id, result=hello | {"agentCapabilities": {"mcpCapabilities": {"http": over_http}}})
            elif request["method"] == "session/new":
                (server,) = params["mcpServers"]
                self.url = server.get("url")
                if not over_http:
                    self.bridge = subprocess.Popen([server["command"], *server["args"]], stdin=-1, stdout=-1, text=True)
                self.send(id=self.id, result={"sessionId": "s"})
            else:
                self.note(prompts=[*self.seen.get("prompts", []), params["prompt"][0]["text"]])
                while self.id is not None:
                    method, *arguments = next(steps, ["answer", DONE])
                    getattr(self, method)(*arguments)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, update):
        self.send(method="session/update", params={"sessionId": "s", "update": update})

    def say(self, text):
        self.update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})

    def answer(self, text, reason="end_turn"):
        self.say(text)
        self.send(id=self.id, result={"stopReason": reason, "usage": {"inputTokens": 7, "outputTokens": 3}})
        self.id = None

    def fail(self, message, code=-32603, data=None):
        self.send(id=self.id, error={"code": code, "message": message, "data": data})
        self.id = None

    def may_i(self, call):
        options = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
        self.send(id="p", method="session/request_permission", params={"toolCall": call, "options": options})
        chosen = json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"]
        self.note(permissions=[*self.seen.get("permissions", []), chosen])


def main(way, plan, *arguments):
    steps = iter(json.loads(Path(plan).read_text()))
    client = (Client if way == "cmd" else AcpAgent)(Path(plan).parent, os.environ.get("TAU_MCP_URL"))
    client.note(
        arguments=arguments, env=dict(os.environ), folder=str(Path.cwd()), files=list(map(str, Path().iterdir()))
    )
    if way != "cmd":
        return client.serve(steps, way == "acp")
    config = json.loads(Path(os.environ["TAU_MCP_CONFIG"]).read_text())
    client.note(prompts=[Path(os.environ["TAU_PROMPT_FILE"]).read_text()], stdin=sys.stdin.read(), config=config)
    for method, *values in steps:
        getattr(client, method)(*values)
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
