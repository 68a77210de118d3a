"""Search by the cosine of embeddings. The documents' vectors are cached on disk, by model and content."""

import asyncio
import hashlib
import io
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pooch
from numpy.typing import NDArray

from tau_domains.errors import InputError
from tau_domains.text_files import write_file

Vectors = NDArray[np.float32]
Progress = Callable[[int, int], None]
"""Is told how many documents have been embedded, and how many were not in the cache."""

_BATCH = 32


@dataclass(frozen=True)
class Embedder:
    model: str
    """Names the cache, so it must tell apart all models whose vectors differ. Add the address of a self-hosted one."""
    embed: Callable[[list[str]], Awaitable[Sequence[Sequence[float]]]]
    """Returns one vector for each text, in order. It does its own retrying, and raises when it gives up."""


@dataclass(frozen=True)
class DenseIndex:
    embedder: Embedder
    vectors: Vectors
    """A row of length 1 for each document."""

    async def scores(self, query: str) -> list[float]:
        [vector] = await _embed(self.embedder, [query])
        if len(vector) != self.vectors.shape[1]:
            raise ValueError(_other_size(self.embedder))
        # einsum stays on this thread. For so small a product, the threads of BLAS cost more than they save.
        scores: list[float] = np.einsum("ij,j->i", self.vectors, vector).tolist()
        return scores


def vectors_in(body: Any) -> list[Any]:
    """Return the vectors of a response in OpenAI's format, in the order of the texts, or none if it has another."""
    try:
        return [entry["embedding"] for entry in sorted(body["data"], key=lambda entry: entry.get("index") or 0)]
    except (LookupError, TypeError, AttributeError):
        return []


async def build_index(embedder: Embedder, texts: Sequence[str], progress: Progress | None = None) -> DenseIndex:
    """Embed the texts that the cache lacks. Each batch is kept at once, so an interrupted run loses only one."""
    folder = _folder(embedder)
    vectors = await asyncio.to_thread(_load, folder, texts)
    missing = [text for text in dict.fromkeys(texts) if text not in vectors]
    if progress and missing:
        progress(0, len(missing))
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        new = dict(zip(batch, await _embed(embedder, batch), strict=True))
        await asyncio.to_thread(_store, folder, new)
        vectors |= new
        if progress:
            progress(start + len(batch), len(missing))
    if len({len(vector) for vector in vectors.values()}) > 1:
        raise InputError(_other_size(embedder))
    return DenseIndex(embedder, np.stack([vectors[text] for text in texts]))


async def _embed(embedder: Embedder, texts: list[str]) -> Vectors:
    answer = await embedder.embed(texts)
    with suppress(TypeError, ValueError):
        vectors = np.array(answer, dtype=np.float32)
        if vectors.ndim == 2 and len(vectors) == len(texts):
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            if np.isfinite(lengths).all() and lengths.all():
                unit: Vectors = vectors / lengths
                return unit
    raise InputError(f"{embedder.model} did not give one usable vector for each text. Name an embedding model.")


def _other_size(embedder: Embedder) -> str:
    return f"{embedder.model} now gives vectors of another size than those in the cache. Delete {_folder(embedder)}."


def _folder(embedder: Embedder) -> Path:
    return Path(os.environ.get("TAU_CACHE") or pooch.os_cache("tau-harness")) / "embeddings" / _digest(embedder.model)


def _load(folder: Path, texts: Sequence[str]) -> dict[str, Vectors]:
    vectors = {}
    for text in texts:
        with suppress(OSError, ValueError, EOFError):  # a missing or damaged file is embedded again
            vector = np.load(folder / f"{_digest(text)}.npy")
            if vector.ndim == 1 and abs(np.linalg.norm(vector) - 1) < 1e-3:
                vectors[text] = vector
    return vectors


def _store(folder: Path, vectors: dict[str, Vectors]) -> None:
    for text, vector in vectors.items():
        np.save(content := io.BytesIO(), vector)
        write_file(folder / f"{_digest(text)}.npy", content.getvalue(), "Set TAU_CACHE to a folder that you can write.")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
