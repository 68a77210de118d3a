import random
from pathlib import Path

import pytest

from support.commands import harness
from support.staged_runs import HOSTILE, call, run_of
from tau_harness.analysis.comparison import Outcomes, gap


def simulated(chance, skills, trials, stop_on_fail=False):
    tasks = {}
    for number, skill in enumerate(skills):
        outcomes = ["passed" if chance.random() < skill else "failed" for _ in range(trials)]
        tasks[str(number)] = (
            outcomes[: outcomes.index("failed") + 1] if stop_on_fail and "failed" in outcomes else outcomes
        )
    return Outcomes("simulated", tasks, stop_on_fail)


def share_called_different(tasks, trials, k, stop_on_fail=False, gain=0.0, runs=300):
    chance, different = random.Random(0), 0
    for _ in range(runs):
        skills = [chance.betavariate(0.7, 0.7) for _ in range(tasks)]
        improved = [skill + 2 * gain * (1 - skill) for skill in skills]
        result = gap(
            simulated(chance, skills, trials[0]), simulated(chance, improved, trials[1], stop_on_fail), k
        ).result
        different += result != "no detectable difference"
    print(f"called different: {different / runs:.1%}")
    return different / runs


@pytest.mark.parametrize(
    ("tasks", "trials", "k", "stop_on_fail"),
    [
        (50, (1, 1), 1, False),
        (115, (4, 4), 1, False),
        (50, (8, 8), 8, False),
        (50, (8, 2), 2, False),
        (50, (4, 4), 2, True),
    ],
)
def test_equal_agents_are_called_different_at_most_7_times_in_100(tasks, trials, k, stop_on_fail):
    assert share_called_different(tasks, trials, k, stop_on_fail) <= 0.07


def test_a_gain_of_ten_points_is_mostly_found_on_115_tasks():
    assert share_called_different(115, (4, 4), 1, gain=0.1) > 0.8


def test_a_clear_gain_is_reported_with_the_tasks_that_moved():
    a, b = run_of("a.db", ["FF"] * 15 + ["PF", "PP", "PP"]), run_of("b.db", ["PP"] * 15 + ["PP", "PF", "PP"])
    [found] = harness("compare", a, b, "--json").json["gaps"]
    assert (found["result"], found["difference"]) == ("better", pytest.approx(15 / 18))
    assert [shift["task"] for shift in found["gained"]] == [str(number) for number in range(16)]
    assert found["lost"] == [{"task": "16", "before": [2, 2], "after": [1, 2]}]
    done = harness("compare", b, a)
    assert done.status == 0
    assert "a.db against b.db: worse." in done.out
    assert "16 (1/2 → 2/2)" in done.out


def test_a_small_gap_is_no_detectable_difference():
    done = harness("compare", run_of("a.db", "PPFFF"), run_of("b.db", "PPPFF"))
    assert "no detectable difference" in done.out
    assert "+20.0 points" in done.out
    assert "unlike" not in done.out


def test_unscored_and_unplayed_episodes_count_for_neither_run():
    a, b = run_of("a.db", ["F"] * 12), run_of("b.db", ["P"] * 4 + ["U"] * 4 + [""] * 4)
    done = harness("compare", a, b, "--json")
    [found] = done.json["gaps"]
    assert (done.status, found["result"], found["difference"], len(found["gained"])) == (3, "incomplete", None, 4)
    assert found["interval"][0] < 4 / 12 < found["interval"][1] == 1
    assert "--resume b.db" in harness("compare", a, b).out
    nearly = run_of("c.db", "P" * 11 + "U")
    assert harness("compare", a, nearly, "--json").json["gaps"][0]["result"] == "better"


def test_a_run_that_stopped_at_failures_equals_the_same_run_in_full():
    full, stopped = run_of("a.db", ["PPP", "PFP", "FPP"]), run_of("b.db", ["PPP", "PF", "F"], stop_on_fail=True)
    result = harness("compare", full, stopped, "--json").json
    assert (result["k"], result["gaps"][0]["difference"]) == (3, 0)
    [found] = harness("compare", full, stopped, "-k", 2, "--json").json["gaps"]
    assert found["gained"] == found["lost"] == []


def test_runs_with_different_k_are_compared_up_to_the_smaller():
    a, b = run_of("a.db", ["PPPF"]), run_of("b.db", ["PP"])
    assert harness("compare", a, b, "-k", 2, "--json").json["gaps"][0]["difference"] == 0.5
    assert harness("compare", a, b, "-k", 3).refused("b.db has k = 2")


def test_unlike_settings_are_named_as_text():
    a = run_of("a.db", "PF", user="one", params={"user": {"temperature": 0}}, agent=HOSTILE)
    b = run_of("b.db", "PF", user="two", params={"user": {"temperature": 1}})
    out = harness("compare", a, b).out
    assert "user: one | two" in out
    assert "params.user.temperature: 0 | 1" in out
    assert "\x1b" not in out


def test_different_tasks_are_refused_even_under_the_same_ids():
    a = run_of("a.db", "PP")
    shared = harness("compare", a, run_of("b.db", "PPF"), "--json").json
    assert (shared["tasks"], shared["left_out"], shared["gaps"][0]["difference"]) == (2, {"b.db": ["2"]}, 0)
    assert "left out of the comparison: tasks 2." in harness("compare", a, "b.db").out
    assert harness("compare", a, run_of("c.db", "PP", goal=call("close", order="A"))).refused("task 0", "actions")
    assert harness("compare", a, run_of("d.db", "PP", suite="tau1")).refused("suite")
    assert harness("compare", a).refused("two runs")


def test_several_runs_get_a_table_wider_intervals_and_overlaid_curves():
    runs = [run_of(f"{name}.db", ["PP", "PF", "FF"]) for name in "abc"]
    done = harness("compare", *runs, "--out", "curves.svg")
    assert done.out.count("97.5% interval") == 2
    assert "<svg" in Path("curves.svg").read_text()
    Path("mine.svg").write_text("<svg/>")
    assert harness("compare", *runs, "--out", "mine.svg").refused("mine.svg")
    assert harness("compare", *runs, "--out", "curves.pdf").refused(".svg")
