"""pass^k and pass@k, with intervals over tasks."""

from collections.abc import Sequence
from math import comb, exp, fsum, lgamma, log

LEVEL = 0.95


def pass_hat(trials: int, passes: int, k: int) -> float:
    """The chance that k trials of a task all pass: the unbiased estimator of Yao et al. (arXiv:2406.12045)."""
    return comb(passes, k) / comb(trials, k)


def pass_at(trials: int, passes: int, k: int) -> float:
    """The chance that at least one of k trials passes: the unbiased estimator of Chen et al. (arXiv:2107.03374)."""
    return 1 - pass_hat(trials, trials - passes, k)


def mean(values: Sequence[float]) -> float:
    return fsum(values) / len(values)


def interval(values: Sequence[float], level: float = LEVEL) -> tuple[float, float]:
    """A 95% interval for the mean of values between 0 and 1, one for each task.

    The lower end allows for one more task that scored 0, and the upper end for one that scored 1. Each is a quantile
    of the mean under flat Dirichlet weights (Gaffke's bound), taken from the beta distribution with the same mean
    and variance. For values of only 0 and 1 that is exactly Clopper and Pearson's interval. So it stays valid near
    the ends and never has zero width, where a bootstrap does neither, and it narrows when tasks are alike.
    """
    tail = (1 - level) / 2
    return _quantile([*values, 0.0], tail), _quantile([*values, 1.0], 1 - tail)


def difference_interval(differences: Sequence[float], level: float = LEVEL) -> tuple[float, float]:
    """The same for the mean of paired differences, which lie between -1 and 1."""
    low, high = interval([(difference + 1) / 2 for difference in differences], level)
    return round(2 * low - 1, 9), round(2 * high - 1, 9)


def _quantile(values: Sequence[float], probability: float) -> float:
    centre = mean(values)
    variance = mean([(value - centre) ** 2 for value in values]) / (len(values) + 1)
    if variance < 1e-24:
        return centre
    size = centre * (1 - centre) / variance - 1
    low, high = 0.0, 1.0
    for _ in range(32):
        middle = (low + high) / 2
        below = _beta_cdf(middle, centre * size, (1 - centre) * size) < probability
        low, high = (middle, high) if below else (low, middle)
    return round((low + high) / 2, 9)


def _beta_cdf(x: float, a: float, b: float) -> float:
    """By its continued fraction (DLMF 8.17.22). SciPy has it, but takes longer to import than a short run lasts."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    fraction, c, d = 1.0, 1.0, 0.0
    for n in range(1, 10_000):
        m = n // 2
        term = (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n))
        c, d = (1 + term / c) or 1e-300, 1 / ((1 + term * d) or 1e-300)
        fraction *= c * d
        if abs(c * d - 1) < 1e-12:
            break
    return exp(a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / (a * fraction)
