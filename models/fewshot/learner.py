"""From examples and names to a classifier: decide what the words and the scene may add."""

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
from .prototypes import Evidence, Matrix, fit_prototypes, neighbour_count

Merge = Callable[[Sequence[str], Vectors], Vectors]
"""Turns a class's sentences and the mean of its examples into its meaning."""

# How far another description of a tile may beat a name, for the tile to stand in for it.
_LENIENCE = 2
_KIN = 0.25
_GUESSED_WORDS = 0.5
# A name alone may take this many tiles for each that it describes best of all.
_CLAIM = 4


@dataclass(frozen=True)
class Learner:
    """Without `lexicon` only examples count. `merge` is a trained module's."""

    catalogue: Catalogue
    lexicon: Lexicon | None
    alpha: float
    merge: Merge | None = None

    def describe(self, given: Labelled) -> list[Description]:
        """Return the description of each class, which those without examples must have."""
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
        """Return the classes, with one for the rest of the scene where it is needed, and a head."""
        names, descriptions = list(given.names), self.describe(given)
        examples = given.vectors.reshape(-1, len(sample.centre))
        given = replace(given, vectors=examples)
        words = self._words(given, descriptions)
        shares, claims = self._stand_ins(given, descriptions, sample)
        for number in np.flatnonzero(~shares.any(axis=0) & (given.counts() == 0)):
            progress(0, f'No tile looks like "{names[number]}"; give an example if there is one')
        evidence = Evidence(examples, given.labels, words, shares)
        are_anomalies = [description.kind == ANOMALY for description in descriptions]
        needs_background = all(are_anomalies) or len(names) == 1
        if needs_background:
            is_normal = all(are_anomalies) or class_key(names[0]) == OTHER
            names.append(NORMAL if is_normal else OTHER)
            normal = self._direction(self.catalogue.describe(NORMAL), len(sample.centre))
            claimed = sum(claims.values()) / len(sample.vectors)
            evidence = with_background(
                evidence, sample, normal * (is_normal and words.any()), claimed
            )
            progress(0, f'"{names[-1]}" is guessed from the scene; mark some of it to be sure')
        elif not len(examples) and not shares.any():
            raise LandSiftError("No tile looks like any of these names; give some examples.")
        # Left alone, a name would split the scene in two, whatever it shows.
        limits = {
            number: _CLAIM * count
            for number, count in claims.items()
            if descriptions[number].name != NORMAL
        }
        return names, fit_prototypes(replace(evidence, limits=limits), sample, self.alpha)

    def _direction(self, description: Description, width: int) -> Vectors:
        if not (self.lexicon and description.sentences):
            return np.zeros(width, np.float32)
        return self.lexicon.direction(self.lexicon.meaning(description), width)

    def _words(self, given: Labelled, descriptions: Sequence[Description]) -> Vectors:
        width, counts = given.vectors.shape[1], given.counts()
        words = np.array([self._direction(description, width) for description in descriptions])
        shown = np.flatnonzero(counts).tolist()
        means = np.array([given.vectors[given.labels == number].mean(axis=0) for number in shown])
        for place, number in enumerate(shown):
            description = descriptions[number]
            if self.merge and self.lexicon and description.sentences:
                meaning = self.merge(description.sentences, means[place])
                words[number] = self.lexicon.direction(meaning, width)
            # An unknown name may be a code word, so it counts only if its examples bear it out.
            if not description.is_written:
                is_apt = len(shown) > 1 and np.argmax(means @ words[number]) == place
                words[number] *= _GUESSED_WORDS * is_apt
        return words

    def _stand_ins(
        self, given: Labelled, descriptions: Sequence[Description], sample: SceneSample
    ) -> tuple[Matrix, dict[int, int]]:
        """Let the tiles that best fit a name stand in for the examples that it lacks.

        Also returns how many tiles each such name describes better than any other.
        """
        shares = np.zeros((len(sample.vectors), len(descriptions)), np.float32)
        if given.counts().all() or not self.lexicon:
            return shares, {}
        lexicon, worded = self.lexicon, [n for n, d in enumerate(descriptions) if d.sentences]
        meanings = np.array([lexicon.meaning(descriptions[number]) for number in worded])
        logits, claims = lexicon.logits(sample.vectors, meanings), {}
        ordinary, middle = (
            lexicon.meanings[lexicon.of_kind(ORDINARY)],
            lexicon.meanings.mean(axis=0),
        )
        scenes = lexicon.logits(sample.vectors, ordinary)
        for place, number in enumerate(worded):
            if not given.counts()[number]:
                is_anomaly = descriptions[number].kind == ANOMALY
                # "Sparse residential" is no rival of "residential".
                kinship = unit(ordinary - middle) @ unit(meanings[place] - middle)
                rival = scenes[:, is_anomaly | (kinship < _KIN)].max(axis=1) - _LENIENCE
                own, others = logits[:, place], np.delete(logits, place, axis=1)
                other = others.max(axis=1, initial=-np.inf)
                leads, wins = own - np.maximum(other, rival), own > other
                if is_anomaly or len(descriptions) == 1:
                    wins &= own > rival + _LENIENCE
                claims[number] = int(wins.sum())
                best = np.argsort(-leads)[: neighbour_count(sample)]
                shares[best[leads[best] > -_LENIENCE], number] = 1
        return shares, claims
