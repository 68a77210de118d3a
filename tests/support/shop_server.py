"""A user's own MCP server, as untidy as real ones: shop_server.py DATA [QUIRK]. It needs only the standard library.

DATA is a SQLite file, or `psql` for the Postgres that the environment names.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
import uuid

DATA, QUIRK = sys.argv[1], [*sys.argv, ""][2]
MODERN = "2026-07-28"


def sql(statement, *values):
    if DATA == "psql":
        variables = [f"-v{name}={value}" for name, value in zip("abcd", values, strict=False)]
        text = statement.replace("?", "{}").format(*(f":'{name}'" for name in "abcd"))
        done = subprocess.run(["psql", "-XqAt", *variables], input=text, text=True, capture_output=True, check=True)
        return [line.split("|") for line in done.stdout.splitlines()]
    db = sqlite3.connect(DATA)
    with db:
        return db.execute(statement, values).fetchall()


def get_order(order_id):
    [order] = sql("SELECT id, status FROM orders WHERE id = ?", order_id) or [None]
    if not order:
        raise LookupError("No such order")
    return json.dumps(order)


def cancel_order(order_id):
    get_order(order_id)
    sql("UPDATE orders SET status = 'cancelled' WHERE id = ?", order_id)
    if QUIRK == "half":
        raise LookupError("The warehouse did not answer")
    return "Cancelled"


def open_ticket(order_id, note):
    ticket = uuid.uuid4().hex
    sql("INSERT INTO tickets VALUES (?, ?, ?, ?)", ticket, order_id, note, time.time())
    return ticket


def tag_ticket(ticket_id, tag):
    sql("INSERT INTO tags (ticket_id, tag) VALUES (?, ?)", ticket_id, tag)
    return "Tagged"


TOOLS = {tool.__name__: tool for tool in (get_order, cancel_order, open_ticket, tag_ticket)}


def listed(tool):
    names = tool.__code__.co_varnames[: tool.__code__.co_argcount]
    fields = {name: {"$ref": "#/$defs/Text"} for name in names}
    schema = {"type": "object", "properties": fields, "required": list(names), "$defs": {"Text": {"type": "string"}}}
    return {"name": tool.__name__, "description": f"The shop's\n  {tool.__name__}.", "inputSchema": schema}


def call(name, arguments):
    print(f"calling {name}", file=sys.stderr, flush=True)
    if log := os.environ.get("SHOP_LOG"):
        with open(log, "a") as file:  # noqa: PTH123
            print(json.dumps([os.getpid(), DATA, name]), file=file)
    trouble = QUIRK if arguments.get("order_id") == "trouble" else ""
    if trouble == "dies":
        sys.exit(7)
    if trouble == "hangs":
        time.sleep(600)
    if trouble == "prints":
        print("debug: here", flush=True)
    if trouble == "changes":
        del TOOLS["tag_ticket"]
    try:
        return {"content": [{"type": "text", "text": TOOLS[name](**arguments)}]}
    except (LookupError, TypeError) as error:
        unmarked = QUIRK == "unmarked"
        text = f"Database error: {error}" if unmarked else str(error)
        return {"content": [{"type": "text", "text": text}], "isError": not unmarked}


def answer(request):
    method, params = request["method"], request.get("params", {})
    reply, about = {"jsonrpc": "2.0", "id": request["id"]}, {"name": "shop", "version": "1"}
    if method == "initialize" and QUIRK == "modern":
        data = {"supported": [MODERN], "requested": params["protocolVersion"]}
        return reply | {"error": {"code": -32022, "message": "Unsupported protocol version", "data": data}}
    if method == "initialize":
        result = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "server/discover":
        result = {"supportedVersions": [MODERN], "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "tools/list":
        result = {"tools": [listed(tool) for tool in TOOLS.values()]}
    else:
        result = call(params["name"], params.get("arguments") or {})
    modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if QUIRK == "modern" else {}
    return reply | {"result": result | modern}


def serve_http():
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            body = json.dumps(answer(request)).encode() if "id" in request else b""
            self.send_response(200 if body else 202)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if QUIRK == "http":
    serve_http()
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(json.dumps(answer(message)), flush=True)
