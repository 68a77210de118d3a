"""An episode runs against llama.cpp's real server, streamed and not. The model is far too small to pass one."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from support.commands import episodes, harness, require
from support.completions import HELLO
from tau_harness.models.client import Overflow

TEMPLATE = Path(__file__).with_name("tools.jinja")
TOOL = {
    "type": "function",
    "function": {
        "name": "get_order",
        "description": "Look up an order.",
        "parameters": {"type": "object", "properties": {"id": {"enum": ["W1"]}}, "required": ["id"]},
    },
}


@pytest.fixture(scope="module")
def llama():
    folder = Path(os.environ.get("TAU_LLAMA", "/nowhere")).absolute()
    require((folder / "model.gguf").exists(), "needs llama.cpp: set TAU_LLAMA (see .ci/install-llama)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [folder / "env/bin/llama-server", "--model", folder / "model.gguf", "--chat-template-file", TEMPLATE]
    command += f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --threads 1 --jinja --offline".split()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_up(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_up(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


def test_an_episode_is_the_same_streamed_and_not(llama, transport):
    def play(stream):
        params = json.dumps({"stream": stream, "max_tokens": 12, "top_k": 1})
        flags = ("--agent", "openai/smol", "--agent-base-url", llama, "--agent-params", params, "--no-policy")
        done = harness("--tasks", 0, "--max-steps", 3, "--json", *flags)
        assert (done.status, done.json["scored"]) == (0, 1), done.err
        [episode] = episodes(done.json["run"])
        assert episode.usage["agent"].output_tokens > 0
        return [event.kind for event in episode.log][:2], episode.usage["agent"].input_tokens > 0

    assert play(stream=False) == play(stream=True)


@pytest.mark.anyio
@pytest.mark.parametrize("stream", [False, True])
async def test_a_real_call_is_read_and_a_real_overflow_is_the_models(llama, model_at, transport, stream):
    model = model_at(llama, stream=stream, tool_choice="required", temperature=0, max_tokens=60)
    message = await model.complete([{"role": "user", "content": "Look up order W1."}], {}, [TOOL])
    function = message["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])) == ("get_order", {"id": "W1"})
    with pytest.raises(Overflow):
        await model.complete([{**HELLO[0], "content": "word " * 5000}], {}, [TOOL])
