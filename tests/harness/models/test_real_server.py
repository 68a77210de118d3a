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
from support.completions import call, calls_of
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


@pytest.mark.parametrize("stream", [False, True])
def test_an_episode_is_scored(llama, transport, stream):
    params = json.dumps({"stream": stream, "max_tokens": 8, "top_k": 1})
    flags = ("--agent", "openai/smol", "--agent-base-url", llama, "--agent-params", params, "--no-policy")
    done = harness("--tasks", 0, "--max-steps", 1, "--json", *flags)
    assert (done.status, done.json["scored"]) == (0, 1), done.err
    [episode] = episodes(done.json["run"])
    assert 0 < episode.usage["agent"].output_tokens < episode.usage["agent"].input_tokens
    assert any(event.kind == "agent" and event.text for event in episode.log)
    assert "max_tokens" in episode.doubts["reply_cut"]


@pytest.mark.anyio
@pytest.mark.parametrize("stream", [False, True])
async def test_a_real_call_is_read_and_a_real_overflow_is_the_models(llama, model_at, transport, stream):
    model = model_at(llama, stream=stream, temperature=0, max_tokens=60)
    ask = {"role": "user", "content": "Look up order W1."}
    example = [ask, {"role": "assistant", "content": None, "tool_calls": [call(arguments='{"id": "W1"}')]}]
    example.append({"role": "tool", "tool_call_id": "call_1", "content": "none"})
    doubts = {}
    message = await model.complete([*example, *example, ask], {}, [TOOL], doubts)
    assert (calls_of(message), doubts) == ([("get_order", {"id": "W1"})], {})
    with pytest.raises(Overflow):
        await model.complete([{**ask, "content": "word " * 5000}], {}, [TOOL])
