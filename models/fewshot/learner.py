"""Fit a classifier to examples and class names, with pseudo-labels and a background class.

The defaults were chosen on ucmerced, resisc12, eurosat, anomaly5 and Santa Rosa
(docs/benchmarks.md).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import LandSiftError
from ...options.scenes import NORMAL, OTHER
from ...progress import Progress, silent
from ..scenes.examples import Labelled
from ..scenes.head import Head
from ..scenes.names import class_key
from ..scenes.sample import SceneSample
from ..vectors import Vectors, unit
from ..words.catalogue import ANOMALY, ORDINARY, Catalogue, Description
from ..words.lexicon import Lexicon
from .background import with_background
from .prototypes import Matrix, TrainingSet, fit_prototypes, neighbour_count
from .ruins import RUINS, is_ruined, ruin_margins

Merge = Callable[[Sequence[str], Vectors], Vectors]
"""Turns a class's sentences and the (d,) mean of its examples into one text embedding."""

# In CLIP logits. A tile can be pseudo-labelled though another class beats the name by this much, or
# an ordinary scene by twice this. More finds faint classes, and also absent ones.
_LOGIT_TOLERANCE = 2
# An ordinary description at least this similar to a name, after centring, does not compete with it:
# "sparse residential" must not take the tiles of "residential".
_SYNONYM_COSINE = 0.25
# A name without a written description says less about the imagery, so its text counts half.
_UNLISTED_NAME_WEIGHT = 0.5
# A class without examples may take this many tiles for each that it wins zero-shot. More raises its
# recall, until it splits the scene in two whatever that shows.
_MAX_TILES_PER_WIN = 4


@dataclass(frozen=True)
class Learner:
    """Fits classifiers. Without `lexicon` it uses no text.

    `alpha` weighs text against examples, and `merge` comes from a trained `SemanticModule`.
    With `sees_ruins`, the pixels are fine enough for words to tell how much of a scene is ruined.
    """

    catalogue: Catalogue
    lexicon: Lexicon | None
    alpha: float
    merge: Merge | None = None
    sees_ruins: bool = False

    def describe(self, given: Labelled) -> list[Description]:
        """Return each class's description. A class with neither that nor examples is an error."""
        found = [self.catalogue.describe(name) for name in given.names]
        for name, description, count in zip(given.names, found, given.counts(), strict=True):
            if not count and not (self.lexicon and description.sentences):
                cause = "its name means nothing" if self.lexicon else "words are off or unreadable"
                raise LandSiftError(
                    f'The class "{name}" has no examples, and {cause} to the encoder; '
                    "give it examples, or describe it in English to a CLIP encoder."
                )
        return found

    def fit(
        self, given: Labelled, sample: SceneSample, progress: Progress = silent
    ) -> tuple[list[str], Head]:
        """Return the class names, with a background class if one is needed, and the classifier."""
        names, descriptions = list(given.names), self.describe(given)
        examples = given.vectors.reshape(-1, len(sample.centre))
        given = replace(given, vectors=examples)
        words = self._text_directions(given, descriptions)
        memberships, win_counts = self._pseudo_labels(given, descriptions, sample)
        for number in np.flatnonzero(~memberships.any(axis=0) & (given.counts() == 0)):
            progress(0, f'No tile looks like "{names[number]}"; give an example if there is one')
        training = TrainingSet(examples, given.labels, words, memberships)
        are_anomalies = [description.kind == ANOMALY for description in descriptions]
        needs_background = all(are_anomalies) or len(names) == 1
        if needs_background:
            is_normal = all(are_anomalies) or class_key(names[0]) == OTHER
            names.append(NORMAL if is_normal else OTHER)
            normal = self._direction(self.catalogue.describe(NORMAL), len(sample.centre))
            zero_shot_share = sum(win_counts.values()) / len(sample.vectors)
            margins = None
            seeks_ruins = self.sees_ruins and any(d.name in RUINS for d in descriptions)
            if seeks_ruins and self.lexicon and is_ruined(self.lexicon, sample.vectors):
                margins = ruin_margins(self.lexicon, sample.vectors, sample.vectors)
            training = with_background(
                training, sample, normal * (is_normal and words.any()), zero_shot_share, margins
            )
            progress(0, f'"{names[-1]}" is guessed from the scene; mark some of it to be sure')
        elif not len(examples) and not memberships.any():
            raise LandSiftError("No tile looks like any of these names; give some examples.")
        max_tiles = {
            number: _MAX_TILES_PER_WIN * count
            for number, count in win_counts.items()
            if descriptions[number].name != NORMAL
        }
        return names, fit_prototypes(replace(training, max_tiles=max_tiles), sample, self.alpha)

    def _direction(self, description: Description, width: int) -> Vectors:
        if not (self.lexicon and description.sentences):
            return np.zeros(width, np.float32)
        return self.lexicon.direction(self.lexicon.meaning(description), width)

    def _text_directions(self, given: Labelled, descriptions: Sequence[Description]) -> Vectors:
        """Return (classes, d) text directions, which are zero for names that say nothing."""
        width, counts = given.vectors.shape[1], given.counts()
        words = np.array([self._direction(description, width) for description in descriptions])
        with_examples = np.flatnonzero(counts).tolist()
        means = np.array(
            [given.vectors[given.labels == number].mean(axis=0) for number in with_examples]
        )
        for row, number in enumerate(with_examples):
            description = descriptions[number]
            if self.merge and self.lexicon and description.sentences:
                meaning = self.merge(description.sentences, means[row])
                words[number] = self.lexicon.direction(meaning, width)
            # An unknown name may be a code word, so it counts only if its examples bear it out.
            if not description.is_written:
                fits_examples = len(with_examples) > 1 and np.argmax(means @ words[number]) == row
                words[number] *= _UNLISTED_NAME_WEIGHT * fits_examples
        return words

    def _pseudo_labels(
        self, given: Labelled, descriptions: Sequence[Description], sample: SceneSample
    ) -> tuple[Matrix, dict[int, int]]:
        """Pseudo-label the tiles with the best zero-shot scores for each class without examples.

        Returns (tiles, classes) memberships of 0 or 1, and for each such class the number of tiles
        on which it scores highest.
        """
        memberships = np.zeros((len(sample.vectors), len(descriptions)), np.float32)
        if given.counts().all() or not self.lexicon:
            return memberships, {}
        lexicon, described = self.lexicon, [n for n, d in enumerate(descriptions) if d.sentences]
        meanings = np.array([lexicon.meaning(descriptions[number]) for number in described])
        logits, win_counts = lexicon.logits(sample.vectors, meanings), {}
        ordinary, centre = (
            lexicon.meanings[lexicon.of_kind(ORDINARY)],
            lexicon.meanings.mean(axis=0),
        )
        ordinary_logits = lexicon.logits(sample.vectors, ordinary)
        for row, number in enumerate(described):
            if not given.counts()[number]:
                is_anomaly = descriptions[number].kind == ANOMALY
                cosines = unit(ordinary - centre) @ unit(meanings[row] - centre)
                competes = is_anomaly | (cosines < _SYNONYM_COSINE)
                best_ordinary = ordinary_logits[:, competes].max(axis=1) - _LOGIT_TOLERANCE
                own, others = logits[:, row], np.delete(logits, row, axis=1)
                best_other = others.max(axis=1, initial=-np.inf)
                margins, wins = own - np.maximum(best_other, best_ordinary), own > best_other
                if is_anomaly or len(descriptions) == 1:
                    wins &= own > best_ordinary + _LOGIT_TOLERANCE
                win_counts[number] = int(wins.sum())
                best = np.argsort(-margins)[: neighbour_count(sample)]
                memberships[best[margins[best] > -_LOGIT_TOLERANCE], number] = 1
        return memberships, win_counts
