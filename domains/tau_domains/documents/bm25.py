"""Okapi BM25, with the scores of `rank_bm25` 0.2.2 at its defaults.

That library visits every document for every word of a query. An inverted index visits only those that hold the word.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence

_K1, _B = 1.5, 0.75
_FLOOR = 0.25  # a word in over half of the documents weighs this share of the mean weight


class BM25Index:
    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        counts = [Counter(_words(text)) for text in texts]
        mean_length = sum(found.total() for found in counts) / len(texts) or 1
        places: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, found in enumerate(counts):
            damping = _K1 * (1 - _B + _B * found.total() / mean_length)
            for word, times in found.items():
                places[word].append((position, times * (_K1 + 1) / (times + damping)))

        rarity = {word: math.log(len(texts) - len(p) + 0.5) - math.log(len(p) + 0.5) for word, p in places.items()}
        floor = _FLOOR * (sum(rarity.values()) / max(len(rarity), 1))
        self._postings: dict[str, tuple[array[int], array[float]]] = {}
        for word, pairs in places.items():
            weight = rarity[word] if rarity[word] >= 0 else floor
            self._postings[word] = array("I", (p for p, _ in pairs)), array("d", (weight * part for _, part in pairs))

    def scores(self, query: str) -> list[float]:
        """Return each text's score, in the order of the texts."""
        scores = [0.0] * self._count
        for word in _words(query):
            for position, part in zip(*self._postings.get(word, ((), ())), strict=True):
                scores[position] += part
        return scores


def _words(text: str) -> list[str]:
    return text.lower().split()
