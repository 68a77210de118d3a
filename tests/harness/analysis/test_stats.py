import random
from itertools import combinations
from math import prod

import pytest

from tau_harness.analysis import stats


def test_the_estimators_average_over_every_choice_of_k_trials():
    trials = [True] * 4 + [False] * 3
    for k in range(1, 8):
        choices = list(combinations(trials, k))
        assert stats.pass_hat(7, 4, k) == pytest.approx(sum(map(all, choices)) / len(choices))
        assert stats.pass_at(7, 4, k) == pytest.approx(sum(map(any, choices)) / len(choices))


def test_with_one_trial_the_interval_is_clopper_and_pearsons():
    assert stats.interval([0.0] * 50) == pytest.approx((0, 1 - 0.025 ** (1 / 50)), abs=1e-6)
    assert stats.interval([1.0] * 50) == pytest.approx((0.025 ** (1 / 50), 1), abs=1e-6)
    assert stats.interval([1.0] * 5 + [0.0] * 5) == pytest.approx((0.187086, 0.812914), abs=1e-5)


@pytest.mark.parametrize(
    ("tasks", "trials", "k", "a", "b"),
    [
        (50, 8, 8, 1, 3),
        (50, 8, 8, 0.2, 2),
        (50, 8, 8, 0.7, 0.7),
        (50, 4, 1, 0.7, 0.7),
        (115, 1, 1, 2, 1),
        (10, 4, 2, 3, 0.2),
    ],
)
def test_the_interval_covers_the_truth_at_least_93_times_in_100(tasks, trials, k, a, b):
    """A task's chance of passing is drawn from Beta(a, b), whose moments are the true pass^k and pass@k."""
    chance, runs = random.Random(0), 500
    truths = {
        stats.pass_hat: prod((a + i) / (a + b + i) for i in range(k)),
        stats.pass_at: 1 - prod((b + i) / (a + b + i) for i in range(k)),
    }
    covered, width = dict.fromkeys(truths, 0), 0
    for _ in range(runs):
        skills = [chance.betavariate(a, b) for _ in range(tasks)]
        passes = [sum(chance.random() < skill for _ in range(trials)) for skill in skills]
        for estimator, truth in truths.items():
            low, high = stats.interval([estimator(trials, count, k) for count in passes])
            covered[estimator] += low <= truth <= high
            width += (high - low) / (2 * runs)
    print(f"covered {[count / runs for count in covered.values()]}, mean width {width:.3f}")
    assert min(covered.values()) >= 0.93 * runs
    assert width < 2.2 / tasks**0.5  # width alone would cover anything
