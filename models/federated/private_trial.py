"""The private method in a simulation: the steps of real sites and of a map, with seeded noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...options.federated import LocalOptions
from ...progress import Progress, silent
from ..encoders.identity import EncoderIdentity
from ..scenes.class_sums import ClassSums
from ..scenes.examples import Labelled, embed_turned
from ..scenes.federated_model import FederatedModel, Positions, name_directions
from ..scenes.placing import LabelledWindow
from ..scenes.whitening import public_whitening
from ..vectors import Vectors
from .ground import Footprints
from .release import release_sums


class PrivateTrial:
    def __init__(
        self,
        windows: Sequence[LabelledWindow],
        given: Labelled,
        encoder: EncoderIdentity,
        options: LocalOptions,
        progress: Progress = silent,
    ) -> None:
        self._windows, self._given, self._encoder = windows, given, encoder
        self._options, self._progress = options, progress
        self._whitening = public_whitening(encoder, encoder, progress)

    def send(self, client: Positions, rng: np.random.Generator) -> ClassSums:
        """Return what a client that holds these examples would send."""
        own, ground = self._given.subset(client), Footprints.of([self._windows[n] for n in client])
        rows, labels = np.unique(own.labels, return_inverse=True)
        directions, epsilon = self._whitening.directions(own.vectors), self._options.epsilon
        sums = release_sums(directions, labels, len(rows), ground, epsilon, rng.standard_normal)[0]
        return sums.moved(rows, len(own.names))

    def pool(self, parts: Sequence[ClassSums]) -> FederatedModel:
        sums = ClassSums.pool(parts, np.array([part.precision() for part in parts]))
        classes, width = tuple(self._given.names), sums.sums.shape[1]
        names = name_directions(classes, self._encoder, width, self._progress)
        return FederatedModel(self._whitening, sums, names=names)

    def predict(self, model: FederatedModel, test: Positions, unknown: bool = False) -> Positions:
        """Map the test examples, as the unlabelled tiles of a scene."""

        def turned(some: Positions) -> Vectors:
            windows = [self._windows[number] for number in test[some]]
            precise = self._options.encoder.full_precision
            return embed_turned(windows, self._encoder, precise, self._progress)

        tiles = self._given.vectors[test]
        return model.classify(len(test), tiles.__getitem__, turned, unknown, silent)[0]
