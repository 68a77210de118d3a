"""The guided customer plays a whole episode with llama.cpp's real server, and a model far too small to be trusted."""

import json

from harness.models.test_real_server import llama  # noqa: F401
from support.commands import episodes, harness


def test_a_tiny_model_cannot_spoil_an_episode(llama):  # noqa: F811
    flags = ("--user", "openai/smol", "--user-base-url", llama, "--user-strategy", "guided", "--persona", "slang")
    done = harness("--tasks", 7, "--json", *flags, "--user-params", json.dumps({"max_tokens": 24, "top_k": 1}))
    assert done.status == 0, done.err
    [episode] = episodes(done.json["run"])
    assert (episode.outcome, episode.ending) == ("passed", "customer_left")
    assert episode.usage["user"].output_tokens > 0
