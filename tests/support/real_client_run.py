"""Run under offline.sh: one retail episode of a real client, with a scripted model. It writes what both of them saw.

Usage: real_client_run.py SCENARIO. Its JSON has `flags` for the harness, in which {url} is the model's address,
and may have `env`, files for the `home` folder, and `failure`: how the model answers after its first call.
With `calls`, the model begins with those instead of a sum.
"""

import json
import os
import sys
from pathlib import Path

from support.scripted_model import Provider, Status
from tau_domains.catalog import find_source
from tau_harness.cli import main


def scripted(task, failure, calls):
    sums = calls or [("calculate", {"expression": "1234 + 0.5"})]
    writes = ([(action.name, action.arguments)] for action in task.actions)
    steps = iter([sums] if failure else [sums, "What is your email?", *writes])

    def respond(request):
        names = [name for _, name in request.tools]
        if "Serve one customer" not in json.dumps(request.body) or not names:  # a title, say
            return "Aside"
        if "This conversation is over" in json.dumps(request.messages):
            return "Finished."
        # Never twice the same, which Gemini CLI would take for a loop.
        done = f"That is done: {' '.join(task.outputs)} . Anything else{'?' * len(request.messages)}"
        step = next(steps, Status(*failure) if failure else done)
        if isinstance(step, str) and any(name.endswith("message_customer") for name in names):
            return [("message_customer", {"message": step})]
        return step

    return respond


def run(scenario):
    source = find_source("retail")
    task = source.tasks(source.domain())[0]
    model = Provider(scripted(task, scenario.get("failure"), scenario.get("calls")))
    os.environ.update({name: value.replace("{url}", model.url) for name, value in scenario.get("env", {}).items()})
    home = {Path.home() / name: text.replace("{url}", model.url) for name, text in scenario.get("home", {}).items()}
    for path, text in home.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    try:
        main(["--limit", "1", "--out", "run.db", *(flag.replace("{url}", model.url) for flag in scenario["flags"])])
    finally:
        edited = [path.name for path, text in home.items() if path.read_text() != text]
        Path("seen.json").write_text(json.dumps({"requests": model.requests, "edited": edited}))


if __name__ == "__main__":
    run(json.loads(sys.argv[1]))
