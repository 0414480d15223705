"""Apply a model that sites trained together, and tell which tiles are like none of its classes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp

from ...progress import Progress
from ..encoders.identity import EncoderIdentity
from ..encoders.text import reads_text
from ..vectors import Vectors, unit
from ..words.catalogue import Catalogue
from ..words.lexicon import Lexicon
from .class_sums import ClassSums
from .head import ABSENT, UNKNOWN, Head
from .random_features import random_fourier_features
from .refinement import refine
from .whitening import Whitening

Positions = NDArray[np.intp]

# Tiles that are scored at a time, and the most that a model is refined on.
_CHUNK = 2048
# A tile's product with its class's mean averages that mean's squared length. In the four scene
# sets, under 1 % of tiles reach less than this share of it with any class.
_MIN_LIKENESS = 0.45
# Where most of a class's tiles stay below this, they are other ground, and it is the limit. Burnt
# tiles of one Santa Rosa scene pass it with the mean of the other, all but a few in a hundred.
_FOREIGN_LIKENESS = 0.6
# The squared length of a class's mean in those sets: its average, and its deviation.
_USUAL_SQUARE, _SQUARE_DEVIATION = 0.42, 0.1
# Noisy sums beside a trained head only break its near ties: it is the better classifier.
_SUMS_BESIDE_HEAD = 0.25
# The least sure tiles are encoded again, turned three ways. On UC Merced, doing so for half gains
# nearly as much as for all. The cap bounds the cost at 768 more encodings.
_TURNED_SHARE, _MAX_TURNED = 0.5, 256


@dataclass(frozen=True)
class FederatedModel:
    """A model with a `trained` head on random features, a head `refined` from the sums, or both.

    With `names`, the (classes, d) `name_directions`, it refines the sums on each scene.
    """

    whitening: Whitening
    sums: ClassSums
    trained: Head | None = None
    frequencies: int = 0
    names: Vectors | None = None
    refined: Head | None = None

    def adapted(self, sample: Vectors) -> FederatedModel:
        """Refine the sums on (n, d) embeddings of a scene."""
        if self.names is None:
            return self
        (means, variances), held = self.sums.means(), self.sums.held
        tiles, names = self.whitening.directions(sample), self.whitening.damp(self.names)
        found = refine(means[held], variances[held], names[held], tiles)
        head = Head(np.zeros_like(means), np.full(len(means), ABSENT, np.float32))
        head.weight[held], head.bias[held] = found.weight, found.bias
        return replace(self, refined=head)

    def classify(
        self,
        count: int,
        embeddings: Callable[[Positions], Vectors],
        turned: Callable[[Positions], Vectors | None],
        unknown: bool,
        progress: Progress,
    ) -> tuple[Positions, Vectors]:
        """Return the class and its probability for each of `count` tiles.

        `turned` gives the sum of a tile's embeddings in other orientations, if it can be read.
        """
        chosen = np.sort(np.random.default_rng(0).permutation(count)[:_CHUNK])
        model = self.adapted(sample := embeddings(chosen))
        found = np.zeros((3, count), np.float32)
        for start in range(0, count, _CHUNK):
            progress(start / count)
            some = np.arange(start, min(start + _CHUNK, count))
            found[:, some] = model._decide(embeddings(some))
        wanted = min(int(_TURNED_SHARE * count), _MAX_TURNED) if not self.trained else 0
        some = np.sort(np.argsort(found[1], kind="stable")[:wanted])
        if wanted and (others := turned(some)) is not None:
            views = unit(embeddings(some) + others)
            if count == len(sample):  # In a larger scene, they are too few to change the fit.
                sample[some] = views
                found[:] = self.adapted(sample)._decide(sample)
            else:
                found[:, some] = model._decide(views)
        labels, confidence, likeness = found[0].astype(np.intp), found[1], found[2]
        for label in np.unique(labels) if unknown else ():
            own = labels == label
            is_foreign = np.median(likeness[own]) < _FOREIGN_LIKENESS
            labels[own & (likeness < (_FOREIGN_LIKENESS if is_foreign else _MIN_LIKENESS))] = (
                UNKNOWN
            )
        return labels, confidence

    def log_probabilities(self, embeddings: Vectors) -> Vectors:
        """Return (n, classes) for (n, d) embeddings."""
        if self.refined:
            directions = self.whitening.directions(embeddings)
            scores = log_softmax(self.refined.scores(directions), axis=1)
        if not self.trained:
            return np.asarray(scores)
        trained = self.trained.scores(random_fourier_features(embeddings, self.frequencies))
        if not self.refined:
            return np.asarray(log_softmax(trained, axis=1))
        # The sums say whether a tile is of a class that the head lacks, and it shares out the rest.
        old = self.trained.bias > ABSENT
        scores[(self._likeness(directions) < _MIN_LIKENESS) & ~old] = ABSENT
        lead = np.where(self.sums.held, scores - scores.max(axis=1, keepdims=True), 0)[:, old]
        rest = logsumexp(scores[:, old], axis=1, keepdims=True).clip(ABSENT / 2)
        scores[:, old] = rest + log_softmax(trained[:, old] + _SUMS_BESIDE_HEAD * lead, axis=1)
        return np.asarray(log_softmax(scores, axis=1))

    def _decide(self, embeddings: Vectors) -> Vectors:
        """Return (3, n): each tile's class, its probability, and the tile's likeness to it."""
        scores = self.log_probabilities(embeddings)
        labels, likeness = (
            scores.argmax(axis=1),
            self._likeness(self.whitening.directions(embeddings)),
        )
        return np.array([labels, np.exp(scores.max(axis=1)), likeness[range(len(labels)), labels]])

    def _likeness(self, directions: Vectors) -> Vectors:
        """Return (n, classes), about 1 for a class's own tiles, with noise in a tile's favour.

        It judges by the means as they were sent, since refined ones fit any scene.
        """
        means, variances = self.sums.means()
        width = means.shape[1]
        measured = (means**2).sum(axis=1) - width * variances
        trust = _SQUARE_DEVIATION**2 / (_SQUARE_DEVIATION**2 + 2 * width * variances**2)
        squares = (_USUAL_SQUARE + trust * (measured - _USUAL_SQUARE)).clip(1e-3, 1)
        return np.where(self.sums.held, (directions @ means.T + np.sqrt(variances)) / squares, 1)


def name_directions(
    classes: tuple[str, ...], encoder: EncoderIdentity | None, width: int, progress: Progress
) -> Vectors:
    """Return (classes, width): what each name means, or zeros if the encoder cannot read it."""
    directions, catalogue = np.zeros((len(classes), width), np.float32), Catalogue()
    described = [catalogue.describe(name) for name in classes]
    if encoder and reads_text(encoder) and any(entry.sentences for entry in described):
        lexicon = Lexicon(catalogue, encoder, progress)
        for row, entry in zip(directions, described, strict=True):
            if entry.sentences:
                row[:] = lexicon.direction(lexicon.meaning(entry), width)
    return directions
