"""Run under offline.sh: an example service in its own process, with a scripted model, on one task three times.

Usage: real_service_run.py PYTHON SERVICE AGENT. It writes run.db, and the model's requests to seen.json.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from support.scripted_model import Provider
from tau_domains.catalog import find_source


def run(python, service, agent):
    source = find_source("retail")
    task = source.tasks(source.domain())[0]
    steps = [[(action.name, action.arguments)] for action in task.actions]
    done = f"That is done: {' , '.join(task.outputs)} . Anything else?"

    def respond(request):
        is_first = sum(message["role"] == "user" for message in request.messages) == 1
        return steps[request.turn] if is_first and request.turn < len(steps) else done

    model = Provider(respond)
    flags = ["--agent", agent, "--limit", "1", "-k", "3", "--attempts", "20", "--out", "run.db"]
    with subprocess.Popen([sys.executable, "-m", "tau_harness", *flags]) as harness:
        while harness.poll() is None:  # a service that connects at start-up needs the address to be there
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", 8765)):
                    break
            time.sleep(0.1)
        settings = {"MCP_URL": "http://127.0.0.1:8765/live/mcp", "AGENT_MODEL": "openai-chat:agent"}
        settings |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "none"}
        with subprocess.Popen([python, service], env=os.environ | settings) as process:
            harness.wait()
            process.kill()
    Path("seen.json").write_text(json.dumps([request.body for request in model.requests]))
    sys.exit(harness.returncode)


if __name__ == "__main__":
    run(*sys.argv[1:])
