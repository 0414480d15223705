"""Compare encoders and codes on labelled examples, through real indexes."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.chips import as_rgb
from ...options.grid import GridOptions
from ...options.results import RetrievalScore
from ...options.scenes import Examples, SceneInput
from ...options.search import EvaluationOptions, Query
from ...progress import Progress, counted, silent
from .. import html
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import EncoderIdentity, identify
from ..guard import writes
from ..index.codes import Code, choose_code
from ..index.index import Index, Numbers
from ..index.integer import SIDE, chip_key
from ..index.manifest import Contents
from ..index.shard import TILE
from ..index.sources import RasterRecord, Source
from ..index.store import Batch, close_indexes, open_index, write_index
from ..scenes.examples import LabelledWindow, embed_examples, find_examples, read_chips
from ..scenes.names import merge_names
from ..vectors import Vectors
from .hash_training import learn_hash
from .query import EncodedQuery, rank

_DEFAULTS = EvaluationOptions()
# The contact sheet of the report: a query and its results fit one row of the page.
_SHEET_QUERIES, _SHEET_RESULTS, _THUMBNAIL_PIXELS = 6, 8, 88
# Per class. 40 % of five are two: a query, and one right result for it.
_MIN_EXAMPLES = 5


@dataclass(frozen=True)
class Split:
    """Positions of the examples that train the hash, that are queries, and that are searched."""

    train: Numbers
    queries: Numbers
    database: Numbers


@writes("report")
@with_cpu_fallback
def evaluate_retrieval(
    examples: Examples,
    scene: SceneInput | None = None,
    options: EvaluationOptions = _DEFAULTS,
    report: Path | None = None,
    progress: Progress = silent,
) -> list[RetrievalScore]:
    """Score each encoder and code. A result is right if it has the query's class."""
    scores, sheets, split = [], [], None
    for chosen in options.encoders:
        encoder = identify(chosen)
        windows = find_examples(examples, scene, encoder, progress)
        split = make_split(np.array(merge_names(each.name for each in windows)[1]), options.split)
        given = embed_examples(windows, encoder, chosen.full_precision, progress)
        for kind in options.codes:
            progress(0, f"Trying {encoder.name} with the code {kind}")
            if kind == "learned":
                code = Code(
                    "learned", learn_hash(given.subset(split.train), options.bits, progress)
                )
            else:
                code = choose_code(kind, encoder)
            stored = [windows[number] for number in split.database]
            with index_of(stored, given.vectors[split.database], encoder, code, progress) as index:
                found, seconds = _search(
                    index, windows, given.vectors, split, options.top, progress
                )
                code_bytes = index.hasher.bits // 8 + 8 * (kind == "integer")
                tile_bytes = sum(file.stat().st_size for file in index.path.parent.rglob("*.[sk]*"))
            right = (found >= 0) & (given.labels[found] == given.labels[split.queries, None])
            figures = (mean_ap(right), float(right.mean()), code_bytes, tile_bytes // len(stored))
            scores.append(RetrievalScore(encoder.name, kind, *figures, 1000 * seconds))
            if report:
                sheets += [
                    html.heading(f"{encoder.name}, {kind}"),
                    *_sheet(windows, split, found, right),
                ]
    if report and split:
        _write_report(report, scores, sheets, split, options)
    return scores


def make_split(labels: NDArray[np.intp], kind: str) -> Split:
    """Split each class of the (n,) `labels` as `EvaluationOptions.split` describes."""
    if not len(labels) or labels.max() == 0 or np.bincount(labels).min() < _MIN_EXAMPLES:
        raise LandSiftError("There are too few examples; give two classes of five or more.")
    rng, parts = np.random.default_rng(0), []
    for label in range(labels.max() + 1):
        members = np.flatnonzero(labels == label)
        members = members if kind.endswith("in order") else rng.permutation(members)
        if kind.startswith("60:40"):
            train, test = np.split(members, [len(members) * 6 // 10])
            parts.append((train, test, test))
        else:
            ends = [len(members) * tenths // 10 for tenths in (4, 7, 8)]
            ends[2] = max(ends[2], ends[1] + 1)
            train, _, queries, database = np.split(members, ends)
            parts.append((train, queries, database))
    return Split(*map(np.concatenate, zip(*parts, strict=True)))


def mean_ap(right: NDArray[np.bool_]) -> float:
    """Return the mean average precision of a (queries, top) mask of relevant results.

    It divides by the hits within the list, as the code of MHCLN (Roy et al. 2018) does.
    """
    precision = right.cumsum(axis=1) / np.arange(1, right.shape[1] + 1)
    return float(np.mean((precision * right).sum(axis=1) / right.sum(axis=1).clip(1)))


@contextmanager
def index_of(
    windows: Sequence[LabelledWindow],
    vectors: Vectors,
    encoder: EncoderIdentity,
    code: Code,
    progress: Progress,
) -> Iterator[Index]:
    """Yield a temporary index with one tile for each example."""
    sources = tuple(
        Source(RasterRecord.of(each.raster), each.window[3], each.raster.path, ())
        for each in windows
    )
    tiles = np.array([(number, 0, *example.window) for number, example in enumerate(windows)], TILE)
    with tempfile.TemporaryDirectory() as folder:
        path, contents = (
            Path(folder, "test.landsift"),
            Contents("", encoder, False, GridOptions(), sources),
        )
        write_index(path, contents, Batch(tiles, vectors), progress, code)
        try:
            yield open_index(path)
        finally:
            close_indexes()


def _search(
    index: Index,
    windows: Sequence[LabelledWindow],
    vectors: Vectors,
    split: Split,
    top: int,
    progress: Progress,
) -> tuple[Numbers, float]:
    """Return each query's results but itself, -1 where they run out, and the median seconds."""
    query, times = Query(right=(0,), count=top + 1), []
    found = np.full((len(split.queries), min(top, len(split.database) - 1)), -1)
    for row, number in counted(enumerate(split.queries), len(found), "queries", progress):
        key = None
        if index.code.kind == "integer":
            key = chip_key(index.code.tensors, *read_chips([windows[number]], SIDE))
        start = time.perf_counter()
        results = split.database[rank(index, EncodedQuery(vectors[[number]], key), query).numbers]
        times.append(time.perf_counter() - start)
        others = results[results != number][: found.shape[1]]
        found[row, : len(others)] = others
    return found, float(np.median(times))


def _sheet(
    windows: Sequence[LabelledWindow], split: Split, found: Numbers, right: NDArray[np.bool_]
) -> Iterator[str]:
    for row in np.unique(np.linspace(0, len(found) - 1, _SHEET_QUERIES, dtype=int)):
        results = found[row, :_SHEET_RESULTS]
        shown = [
            windows[number] for number in (int(split.queries[row]), *results[results >= 0].tolist())
        ]
        frames = ["black", *("#1a9641" if good else "#d7191c" for good in right[row])]
        names = (example.name for example in shown)
        yield html.pictures(
            zip(map(as_rgb, read_chips(shown, _THUMBNAIL_PIXELS)), names, frames, strict=False)
        )


def _write_report(
    path: Path,
    scores: list[RetrievalScore],
    sheets: list[str],
    split: Split,
    options: EvaluationOptions,
) -> None:
    top = options.top
    titles = (
        "Encoder",
        "Code",
        f"mAP@{top}",
        f"Precision@{top}",
        "Code bytes",
        "Bytes per tile",
        "Query (ms)",
    )
    introduction = (
        f"{len(split.queries):,} queries search {len(split.database):,} examples; "
        f"{len(split.train):,} others train the learned hash. Planes, the default, only makes a "
        "shortlist that the vectors rank; the other codes rank by themselves. Query times leave "
        "out encoding. Below, each row is a query, then its results: green right, red wrong."
    )
    table = html.table(titles, (tuple(vars(score).values()) for score in scores))
    html.write_page(path, "Retrieval", [html.paragraph(introduction), table, *sheets])
