"""Random choices that are the same on every platform and Python version."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


class Chance:
    """A random stream named by its labels.

    Python promises a stable sequence only for `random()` on an integer seed, so every choice is built on that.
    """

    def __init__(self, *labels: object) -> None:
        digest = hashlib.sha256("/".join(map(str, labels)).encode()).digest()
        self.fraction = random.Random(int.from_bytes(digest)).random

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + int(self.fraction() * (high - low + 1))

    def happens(self, probability: float) -> bool:
        return self.fraction() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.fraction() * len(options))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        return self.pick([option for option, weight in weights.items() for _ in range(weight)])

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        pool = list(options)
        return [pool.pop(int(self.fraction() * len(pool))) for _ in range(count)]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.sample(options, len(options))

    def digits(self, count: int) -> str:
        return str(self.between(10 ** (count - 1), 10**count - 1))
