"""The labelled scene sets, encoded once and kept."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..api import EncoderOptions, Examples
from ..models.encoders.identity import identify
from ..models.fewshot.learner import Learner
from ..models.index.codes import PLANES
from ..models.index.index import Index
from ..models.scenes.examples import Labelled, embed_examples, find_examples
from ..models.scenes.names import merge_names
from ..models.search.evaluation import index_of
from ..models.words.catalogue import Catalogue
from ..models.words.lexicon import Lexicon
from ..options.fewshot import FewShotOptions
from ..progress import silent
from .common import data

ENCODER = identify(EncoderOptions())


def load(name: str) -> tuple[Labelled, np.ndarray]:
    """Return a set, and for each chip the number of the scene that it was cut from."""
    folder = data(f"scenes/{name}")
    windows = find_examples(Examples(folder=str(folder)), None, ENCODER, silent)
    names, labels = merge_names(each.name for each in windows)
    vectors = embed_examples(windows, ENCODER, False, silent).vectors
    groups = np.arange(len(windows))
    if (manifest := folder / "manifest.csv").exists():
        rows = csv.DictReader(manifest.read_text().splitlines())
        sources = {str(folder.absolute() / row["file"]): row["source_file"] for row in rows}
        groups = np.unique([sources[each.raster.path] for each in windows], return_inverse=True)[1]
    return Labelled(names, np.array(labels), vectors), groups


def default_learner() -> Learner:
    catalogue = Catalogue()
    return Learner(catalogue, Lexicon(catalogue, ENCODER, silent), FewShotOptions.alpha)


def interval(values: object) -> str:
    """Return a mean in percent with its 95 % interval."""
    shares = 100 * np.asarray(values, float)
    return f"{shares.mean():.1f} ± {1.96 * shares.std() / len(shares) ** 0.5:.1f}"


@contextmanager
def indexed(name: str) -> Iterator[tuple[Index, Labelled]]:
    """Yield an index whose tiles are the chips of a set, in the set's order."""
    windows, given = (
        find_examples(Examples(folder=str(data(f"scenes/{name}"))), None, ENCODER, silent),
        load(name)[0],
    )
    with index_of(windows, given.vectors, ENCODER, PLANES, silent) as index:
        yield index, given
