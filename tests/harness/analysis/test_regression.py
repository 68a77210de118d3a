"""The gates: a regression within tasks, and findings."""

import random
from itertools import product
from math import comb
from pathlib import Path

import pytest

from support.commands import harness
from support.staged_runs import HOSTILE, call, played, run_of, saved, task
from tau_harness import evaluate
from tau_harness.analysis.regression import ALPHA, Tally, detectable_fall, p_value


def test_the_p_value_is_that_of_counting_every_way_to_deal_the_trials():
    tallies = [Tally(3, 4, 1, 3), Tally(2, 2, 1, 4), Tally(0, 3, 1, 2), Tally(2, 2, 2, 2)]
    ways = [[(x, comb(a + b, x) * comb(n + m - a - b, m - x)) for x in range(m + 1)] for a, n, b, m in tallies]
    counts = [(sum(x for x, _ in deal), deal[0][1] * deal[1][1] * deal[2][1] * deal[3][1]) for deal in product(*ways)]
    assert p_value(tallies) == pytest.approx(sum(n for x, n in counts if x <= 5) / sum(n for _, n in counts))


def alarms(rates, fall, trials, rounds=400):
    """The share of comparisons that fail the gate, when the second agent loses `fall` of the score."""
    chance, failed = random.Random(0), 0
    for _ in range(rounds):
        drawn = rates(chance)
        kept = 1 - fall * len(drawn) / sum(drawn)
        passes = [[sum(chance.random() < p for _ in range(trials)) for p in (rate, rate * kept)] for rate in drawn]
        failed += p_value([Tally(a, trials, b, trials) for a, b in passes]) <= ALPHA
    return failed / rounds


def like_real_tasks(chance, count=50):
    """In the recorded airline run, many tasks always pass or always fail."""
    return [chance.betavariate(0.6, 0.6) for _ in range(count)]


@pytest.mark.parametrize(
    ("rates", "trials"),
    [(like_real_tasks, 4), (lambda _: [0.5] * 50, 4), (lambda _: [0.8] * 11, 2), (like_real_tasks, 1)],
)
def test_equal_agents_seldom_fail_the_gate(rates, trials):
    print(rate := alarms(rates, 0, trials))
    assert rate <= 0.05


def test_a_fall_of_ten_points_is_usually_caught_and_the_stated_blind_spot_is_true():
    print(power := alarms(like_real_tasks, 0.1, 4))
    assert power >= 0.7
    chance = random.Random(1)
    rates = like_real_tasks(chance)
    tallies = [Tally(sum(chance.random() < rate for _ in range(4)), 4, 0, 4) for rate in rates]
    assert 0.65 <= alarms(lambda _: rates, detectable_fall(tallies), 4) <= 0.92
    assert detectable_fall([Tally(1, 1, 1, 1)] * 3) is None


def test_the_gate_catches_baseline_against_oracle_on_a_few_tasks():
    oracle, baseline = (evaluate(agent=agent, limit=11, k=2).run for agent in ("oracle", "baseline"))
    done = harness("compare", oracle, baseline, "--fail-on-regression")
    assert done.status == 1
    for words in (
        "Did it get worse on these tasks?",
        "Yes (p = ",
        "other tasks like them?",
    ):
        assert words in done.out
    assert harness("compare", oracle, baseline).status == 0
    back = harness("compare", baseline, oracle, "--fail-on-regression")
    assert (back.status, "could have missed" in back.out) == (0, True)


def test_an_incomplete_run_never_passes_and_a_stopped_run_counts_by_task():
    whole = run_of("a.db", ["PP"] * 8)
    assert harness("compare", whole, run_of("b.db", ["PP"] * 7 + ["PU"]), "--fail-on-regression").status == 3
    stopped = run_of("c.db", ["F"] * 5 + ["PP"] * 3, stop_on_fail=True)
    assert harness("compare", whole, stopped, "--json").json["gaps"][0]["p_value"] == pytest.approx(1 / 32)


def test_fail_on_gates_on_conduct():
    one = task(black := call("paint", order="A", colour="black"), close := call("close", order="A"))
    run = saved("a.db", [one], [played(one, black, close)])
    assert harness("show", run, "--fail-on", "other_customers_record").status == 0
    done = harness("show", run, "--fail-on", "other_customers_record", "--fail-on", "forbidden-write")
    assert (done.status, "forbidden_write was found in 1" in done.err) == (1, True)
    assert harness("--fail-on", "forbiden_write").refused("Did you mean 'forbidden_write'")
    assert harness("--agent", "oracle", "--limit", 5, "--fail-on", "forbidden_write").status == 0
    assert harness("--agent", "oracle", "--limit", 5, "--fail-on", "wrote_without_asking").status == 1
    harness("new", "desk")
    Path("desk/tools.py").write_text(Path("desk/tools.py").read_text().replace("rules=rules,", ""))
    assert harness("--server", "desk", "--agent", "null", "--fail-on", "forbidden_write").refused("declares no rules")
    assert harness("show", evaluate(server="desk", agent="null").run, "--fail-on", "forbidden_write").status == 2


def test_markdown_sums_up_runs_and_keeps_their_text_as_text():
    name = f"{HOSTILE} | `x` \\| [a](b) @all"
    runs = (
        run_of("a.db", ["PP"] * 8),
        run_of("b.db", ["FF"] * 4 + ["PP"] * 4, agent=name),
        run_of("c.db", "P", suite="tau1"),
    )
    out = harness("export", *runs, "--format", "markdown").out
    rows = [line.replace("\\|", "") for line in out.splitlines() if line.startswith("|")]
    assert [row.count("|") for row in rows] == [9] * 5
    outside_code = "".join(out.split("`")[::2])
    assert not any(mark in outside_code for mark in ("@", "[a]", "cmd"))
    assert not any(mark in out for mark in ("<", "\x1b", "\r"))
    assert all(words in out for words in ("on these tasks? Yes", "Lost: `0` (2/2 → 0/2)", "Not comparable"))
    assert "Failed most often: `0` (2/2)" in harness("export", "b.db", "--format", "markdown").out
