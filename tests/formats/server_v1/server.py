"""A server with one tool, on a JSON file."""

import json
import sys
import time
import uuid
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"note": {"type": "string"}}}
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "shop", "version": "1"}},
    "tools/list": {"tools": [{"name": "open_ticket", "inputSchema": SCHEMA}]},
    "tools/call": {"content": [{"type": "text", "text": "Opened"}]},
}
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        data = json.loads(Path(sys.argv[1]).read_text())
        data["tickets"].append({"id": uuid.uuid4().hex, "opened": time.time(), **request["params"]["arguments"]})
        Path(sys.argv[1]).write_text(json.dumps(data))
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULTS[request["method"]]}), flush=True)
