"""The top 100 of a million tiles, beside faiss's exact search."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import faiss
import numpy as np

from ..models.index.index import Index
from ..models.index.manifest import Contents
from ..models.index.shard import TILE
from ..models.index.store import Batch, open_index, write_index
from ..models.search.ranking import rank_places
from ..models.vectors import unit
from .common import banepa_index, header, median_ms, row

_TOP, _QUERIES, _SIDE = 100, 200, 1000


def on_a_grid(vectors: np.ndarray) -> Batch:
    """Lay the vectors out as half-overlapping tiles."""
    tiles = np.zeros(len(vectors), TILE)
    tiles["top"], tiles["left"] = 96 * np.array(np.divmod(np.arange(len(vectors)), _SIDE))
    tiles["width"] = tiles["height"] = 192
    return Batch(tiles, vectors)


def vast(contents: Contents) -> Contents:
    """Give the raster room for any number of tiles."""
    [source] = contents.sources
    scene = replace(source.scene, width=2**21, height=2**21)
    return replace(contents, sources=(replace(source, scene=scene),))


def main() -> None:
    random, banepa = np.random.default_rng(0), open_index(banepa_index())
    real = random.permutation(banepa.embeddings(np.arange(len(banepa))))
    queries, real = real[:_QUERIES], real[_QUERIES:]
    header("top 100", "LandSift", "with places", "IndexFlatIP", "faster by", "recall")
    for name, vectors in (("real", real), ("modelled", modelled(real, _SIDE**2, random))):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "many.landsift")
            contents = vast(replace(banepa.contents, sources=tuple(banepa.sources)))
            write_index(path, contents, on_a_grid(vectors))
            _compare(f"{len(vectors):,} {name}", open_index(path), vectors, queries)


def modelled(real: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw each vector around a real tile's neighbourhood, as far from it as real tiles lie.

    The vectors form a continuum and not clumps of near copies, which would be easy to recall.
    """
    centred = unit(real - real.mean(axis=0))
    _, neighbours = faiss.knn(centred, centred, 11, faiss.METRIC_INNER_PRODUCT)
    middles = real[neighbours[:, 1:]].mean(axis=1)
    _, spread, axes = np.linalg.svd(real - middles, full_matrices=False)
    noise = spread[:, None] * axes / len(real) ** 0.5
    vectors = np.empty((count, real.shape[1]), np.float16)
    for part in np.array_split(vectors, 100):
        drawn = random.standard_normal((len(part), len(noise)), np.float32) @ noise
        part[:] = unit(random.choice(middles, len(part)) + drawn)
    return vectors


def _compare(name: str, index: Index, vectors: np.ndarray, queries: np.ndarray) -> None:
    exact, directions = faiss.IndexFlatIP(vectors.shape[1]), index.centred(queries)
    for part in np.array_split(vectors, 100):
        exact.add(index.centred(part.astype(np.float32)))
    _, truth = exact.search(directions, _TOP)
    found = [index.nearest(direction, _TOP)[0] for direction in directions]
    recall = np.mean([np.isin(best, ours).mean() for best, ours in zip(truth, found, strict=True)])
    ours = median_ms(partial(index.nearest, direction, _TOP) for direction in directions)
    places = median_ms(partial(rank_places, index, direction, _TOP) for direction in directions)
    theirs = median_ms(partial(exact.search, direction[None], _TOP) for direction in directions)
    times = (f"{ms:.1f} ms" for ms in (ours, places, theirs))
    row(name, *times, f"{theirs / ours:.1f}x ({theirs / places:.1f}x)", f"{recall:.3f}")
