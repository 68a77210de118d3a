"""The estimate of a run's calls, tokens and dollars."""

import json
from pathlib import Path

import pytest

from support.commands import harness, only_in_ci
from support.scripted_model import in_turn

PRICE = '{"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}'


def holds(span, value):
    return span[0] <= value <= span[1]


def test_it_calls_no_model_writes_no_file_and_leaves_an_unknown_price_unknown(provider):
    server = provider(in_turn("No."))
    flags = ("--estimate", "--limit", 10, "-k", 3, *server.plays("agent", "user"), "--agent-params", PRICE)
    result = harness(*flags, "--json").json
    agent, user = result["roles"]["agent"], result["roles"]["user"]
    assert (result["episodes"], user["dollars"], result["dollars"]) == (30, None, None)
    assert agent["dollars"] == pytest.approx(
        [i * 1e-6 + o * 4e-6 for i, o in zip(agent["input_tokens"], agent["output_tokens"], strict=True)]
    )
    assert "Cost: unknown" in harness(*flags).out
    assert (server.requests, list(Path().rglob("*.db"))) == ([], [])
    assert harness("--estimate", "--json").json["dollars"] == [0, 0]
    assert harness("--estimate", "--limit", 1, "--agent", "connect", "--json").json["roles"]["agent"]["calls"] is None


@only_in_ci
def test_it_goes_by_an_earlier_run_and_on_resume_counts_only_what_is_missing(provider):
    flags = ("--limit", 4, *provider(in_turn("Sorry, I cannot do that.")).plays("agent"), "--agent-params", PRICE)
    harness(*flags, "--out", "a.db")
    estimate = harness(*flags, "-k", 5, "--estimate-from", "a.db", "--json").json
    assert harness("--resume", "a.db", "-k", 6, "--estimate", "--json").json == estimate | {"based_on": "a.db"}
    truth = harness(*flags, "-k", 5, "--json").json
    assert all(holds(estimate["roles"]["agent"][key], value) for key, value in truth["usage"]["agent"].items())


def test_a_sweep_is_estimated_run_by_run():
    Path("a.toml").write_text('agent = "oracle"\nlimit = 5\nk = [1, 2]')
    result = harness("--config", "a.toml", "--estimate", "--json").json
    assert (result["episodes"], [run["episodes"] for run in result["runs"]]) == (15, [5, 10])


@pytest.mark.parametrize(
    ("name", "domain", "other"),
    [
        ("trajectories/tau3-retail", "retail", None),
        ("trajectories/tau3-retail", "retail", "tau1/historical_trajectories/gpt-4o-airline"),
        ("trajectories/tau3-airline", "airline", "trajectories/tau1-retail"),
    ],
)
def test_the_range_holds_the_tokens_that_providers_counted(reference, provider, name, domain, other):
    simulations = json.loads((reference / f"{name}.json").read_text(encoding="utf-8"))["simulations"]
    flags = ["--server", domain, "--suite", "tau3", "--data", reference / "tau3", "--limit", len(simulations)]
    if other:
        harness("replay", reference / f"{other}.json", "--data", reference / "tau1", "--out", "other.db")
    flags += ["--estimate-from", "other.db"] if other else ["--estimate"]
    roles = harness(*flags, *provider(None).plays("agent", "user"), "--json").json["roles"]
    counted = [message for one in simulations for message in one["messages"] if message.get("usage")]
    assert counted
    for speaker in {message["role"] for message in counted}:
        used = [message["usage"] for message in counted if message["role"] == speaker]
        truth = len(used), sum(one["prompt_tokens"] for one in used), sum(one["completion_tokens"] for one in used)
        estimate = roles["user" if speaker == "user" else "agent"]
        print(speaker, truth, estimate)
        assert all(map(holds, (estimate[key] for key in ("calls", "input_tokens", "output_tokens")), truth))
