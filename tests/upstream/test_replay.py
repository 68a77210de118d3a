import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.commands import episodes, harness, only_in_ci, verdicts
from support.recordings import conversation, replay, tau1_entry, tau3_results
from tau_domains.errors import InputError
from tau_harness.analysis.summary import curve, first_k_pass
from tau_harness.replay.read import read_recording

GPT_4O = "tau1/historical_trajectories/gpt-4o-airline.json"


def test_the_domain_is_inferred_and_everything_agrees():
    summary = replay([tau1_entry(0), tau1_entry(1)], "--json", encoding="utf-16").json
    assert (summary["domain"], summary["passed"], summary["rewards_agree"]) == ("retail", 2, 2)
    assert summary["observations_agree"] == summary["observations"] >= 2


def test_the_recorded_reward_and_results_are_only_compared():
    wrong = tau1_entry()
    wrong["traj"][2]["tool_calls"][0]["function"]["arguments"] = '{"order_id": "#W0", "reason": "no longer needed"}'
    done = replay([wrong, {**tau1_entry(1), "reward": 0}])
    assert [episode.outcome for episode in episodes("runs/retail-replay-001.db")] == ["failed", "passed"]
    assert "0 of 2 rewards agree" in done.out
    assert "task 0 trial 0, reward: recorded passed | replayed failed" in done.out
    assert "Order not found" in done.out


def test_fresh_tasks_replace_the_embedded_ones():
    entry = tau1_entry()
    entry["info"]["task"]["actions"] = []
    assert [replay([entry], "--json", *flags).json["passed"] for flags in ([], ["--fresh-tasks"])] == [0, 1]


def test_python_literals_uneven_trials_and_cut_off_episodes_are_read():
    cut = tau1_entry(0, trial=7)
    cut["traj"] = cut["traj"][:3]
    done = replay([tau1_entry(0, write=repr), tau1_entry(0), cut, tau1_entry(1)], "--json")
    assert (done.status, done.json["k"], done.json["episodes"]) == (0, 1, 4)
    assert done.json["pass_hat"]["1"] == pytest.approx((2 / 3 + 1) / 2)


def test_crashed_and_unreadable_episodes_are_named_and_never_dropped():
    crashed = {"task_id": 1, "trial": 0, "reward": 0, "traj": [], "info": {"error": "429"}}
    done = replay([tau1_entry(), crashed, {**tau1_entry(2), "traj": [{"content": "?"}]}, "junk"])
    assert done.status == 3
    assert "1 of 4 episodes are scored" in done.out
    assert harness("show", "runs/retail-replay-001.db", "--json").json["episodes"] == 4
    assert "Episode 2 (task 2, trial 0) cannot be read: it lacks 'role'" in done.out
    assert "Episode 3 cannot be read" in done.out


def test_both_of_tau3s_forms_are_read():
    results = tau3_results()
    assert replay(results, "--json").json["rewards_agree"] == 1
    Path("folder/simulations").mkdir(parents=True)
    Path("folder/simulations/a.json").write_text(json.dumps(results.pop("simulations")[0]))
    Path("folder/results.json").write_text(json.dumps(results))
    for path in ("folder", "folder/results.json"):
        assert harness("replay", path, "--suite", "builtin", "--json").json["passed"] == 1


def test_an_episode_that_the_index_lists_and_the_folder_lacks_is_unscored():
    results = tau3_results()
    Path("simulations").mkdir()
    Path("simulations/a.json").write_text(json.dumps(results.pop("simulations")[0]))
    done = replay({**results, "simulation_index": [{"id": name, "task_id": "0"} for name in "ab"]})
    assert (done.status, "b.json is missing" in done.out) == (3, True)
    assert "cannot be completed" in done.out and "--resume" not in done.out


def test_a_call_without_a_result_is_skipped_only_where_it_can_have_been_dropped():
    dropped, stripped = tau1_entry(0), tau1_entry(1)
    dropped["traj"][2]["tool_calls"] += stripped["traj"][2]["tool_calls"]
    stripped["traj"] = [message for message in stripped["traj"] if message["role"] != "tool"]
    summary = replay([dropped, stripped], "--json").json
    assert (summary["passed"], summary["scored"], "has no result" in summary["unreadable"][0]) == (1, 1, True)


def test_an_exact_copy_of_an_entry_is_no_new_trial():
    done = replay([tau1_entry(), tau1_entry(), tau1_entry(trial=1)], "--json")
    assert (done.json["k"], "exact copies" in done.err) == (2, True)


def test_a_recording_that_was_made_on_other_data_is_noticed():
    assert ["other data" in replay([tau1_entry()], "--seed", seed).err for seed in (0, 1)] == [False, True]


def test_fresh_tasks_of_another_split_are_noticed():
    entry = tau1_entry()
    entry["info"]["task"]["user_id"] = conversation(0)[0].customer
    assert "Check --split" not in replay([entry], "--fresh-tasks").err
    assert "Check --split" in replay([entry], "--fresh-tasks", "--split", "train").err


@only_in_ci
def test_one_of_our_runs_replays_to_the_same_verdicts():
    harness("--server", "airline", "--seed", 3, "--limit", 12, "-k", 2, "--out", "run.db")
    summary = harness("replay", "run.db", "--out", "again.db", "--json").json
    assert verdicts("again.db") == verdicts("run.db")
    assert (summary["rewards_agree"], summary["observations_agree"]) == (24, summary["observations"])
    assert harness("replay", "run.db", "--seed", 4).refused("its own seed")


def test_a_run_that_was_cut_short_replays_as_incomplete():
    harness("--agent", "oracle", "--limit", 4, "-k", 2, "--out", "run.db")
    with closing(sqlite3.connect("run.db")) as db, db:
        db.execute("DELETE FROM episodes WHERE trial = 1 OR task > '1'")
    done = harness("replay", "run.db", "--json")
    assert (done.status, done.json["episodes"], done.json["scored"]) == (3, 8, 2)


@pytest.mark.parametrize(
    ("text", "words"), [("[{", "not valid JSON"), ("{}", "not a results"), ("[]", "no conversation")]
)
def test_what_is_no_results_file_gets_one_line(text, words):
    Path("results.json").write_text(text)
    assert harness("replay", "results.json").refused("results.json", words)


def test_the_wrong_domain_is_refused():
    assert replay(tau3_results(), "--server", "airline").refused("retail")


JUNK = st.sampled_from([None, True, -1, 1e400, 10**30, "", "\ud800", "{'a': {1}}", [], [[]], {}, {"role": "tool"}])


def spoil(data, value):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 7)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = spoil(data, value[key])
        return value
    return data.draw(JUNK)


@settings(derandomize=True, deadline=None, database=None, max_examples=400, suppress_health_check=list(HealthCheck))
@given(st.booleans(), st.data())
def test_no_damage_crashes_the_reader_or_gives_what_cannot_be_stored(first, data):
    content = json.loads(json.dumps([tau1_entry(), tau1_entry(1)] if first else tau3_results()))
    Path("results.json").write_text(json.dumps(spoil(data, content)))
    try:
        recording = read_recording(Path("results.json"))
    except InputError as error:
        assert "results.json" in str(error)
    else:
        assert all(recorded.episode.model_dump_json() for recorded in recording.episodes)


def test_the_published_gpt_4o_airline_scores_are_reproduced(reference):
    summary = harness("replay", reference / GPT_4O, "--data", reference / "tau1", "--json").json
    assert (summary["domain"], summary["suite"], summary["rewards_agree"]) == ("airline", "tau1", 200)
    assert summary["warnings"] == []
    assert [round(value, 3) for value in summary["pass_hat"].values()] == [0.420, 0.273, 0.220, 0.200]
    assert all(d["recorded"].replace('"province"', '"state"') == d["replayed"] for d in summary["disagreements"])

    trials = {}
    for episode in episodes(summary["run"]):
        if "failed" not in trials.setdefault(episode.task, []):
            trials[episode.task].append(episode.outcome)
    assert sum(map(len, trials.values())) == 93  # what --stop-on-fail would have played
    assert curve(list(trials.values()), 4, first_k_pass).values[4] == summary["pass_hat"]["4"]


@pytest.mark.parametrize(("name", "count"), [("tau1-retail", 100), ("tau3-retail", 40), ("tau3-airline", 50)])
def test_the_other_recordings_agree_throughout(reference, name, count):
    done = harness("replay", reference / f"trajectories/{name}.json", "--data", reference / name[:4], "--json")
    assert (done.status, done.json["episodes"], done.json["rewards_agree"]) == (0, count, count)
    assert done.json["observations_agree"] == done.json["observations"] > 250
    assert done.json["warnings"] == []
