"""Test whether an agent got worse on the same tasks.

If both agents are alike on a task, any split of its passes between their trials is as likely as any other. So the
second run's passes on each task are hypergeometric, and their sum has an exact distribution: Fisher's test, by task.
"""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple

ALPHA, POWER = 0.05, 0.8
_NEGLIGIBLE = 1e-18


class Tally(NamedTuple):
    """One task's passes and trials in two runs."""

    passed_before: int
    trials_before: int
    passed_after: int
    trials_after: int


def p_value(tallies: Sequence[Tally]) -> float:
    """Return the chance that the second run passes this seldom or less, if the agents are alike."""
    chances = {0: 1.0}
    for a, n, b, m in tallies:
        ways = comb(n + m, a + b)
        task = {x - b: comb(m, x) * comb(n, a + b - x) / ways for x in range(max(0, a + b - n), min(m, a + b) + 1)}
        summed: dict[int, float] = {}
        for surplus, chance in chances.items():
            for more, its_chance in task.items():
                if (both := chance * its_chance) > _NEGLIGIBLE:
                    summed[surplus + more] = summed.get(surplus + more, 0) + both
        chances = summed
    return min(sum(chance for surplus, chance in chances.items() if surplus <= 0), 1.0)


def detectable_fall(tallies: Sequence[Tally], alpha: float = ALPHA) -> float | None:
    """Return the least fall in the score that the test finds 4 times in 5, or None if it could miss any.

    It supposes that the same share of the first run's passes is lost on every task, and uses a normal approximation.
    """
    needed = NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(POWER)
    for percent in range(1, 101):
        shortfall = variance = 0.0
        for a, n, _, m in tallies:
            rate = a / n * (1 - percent / 100)
            passes = a + m * rate
            shortfall += n * m / (n + m) * (a / n - rate)
            variance += n * m * (passes * (n + m - passes) - m * rate * (1 - rate)) / ((n + m) ** 2 * (n + m - 1))
        if shortfall >= needed * sqrt(max(variance, 0)) + 0.5:
            return percent / 100 * sum(a / n for a, n, _, _ in tallies) / len(tallies)
    return None
