"""Learn classes from the spectra of samples."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS, Codes
from ...imagery.reader import Spectra
from .block import CHUNK, Mask, Planes, at, kept, pick

_MIN_SAMPLES = 10
# The same cap for all classes keeps a common one from drowning a rare one.
_SAMPLES_PER_CLASS = 3000
# One odd pixel must not outvote its neighbours.
_LEAST_ODDS = 1e-5

_Predict = Callable[[Planes], Planes]


@dataclass(frozen=True)
class Classifier:
    """`predict` turns (bands, n) values into (classes, n) log-likelihoods, ordered as `codes`.

    `abundance` is the log of how many more samples each class had than were learnt from.
    """

    codes: Codes
    predict: _Predict
    abundance: Planes

    @classmethod
    def fit(cls, samples: Codes, spectra: Spectra, inside: Mask, kind: str) -> Classifier:
        usable = kept(samples, inside & spectra.valid)
        counts = np.bincount(usable[usable != NO_CLASS])
        codes = np.flatnonzero(counts >= _MIN_SAMPLES).astype(np.int32)
        if len(codes) < 2:
            raise LandSiftError(
                f"Fewer than two classes have {_MIN_SAMPLES} samples on clear, unchanged ground; "
                "choose a larger area, or check that the map and the images fit together."
            )
        places = np.concatenate([pick(usable == code, _SAMPLES_PER_CLASS) for code in codes])
        train = _network if kind == "network" else _forest
        abundance = np.log(np.maximum(counts[codes] / _SAMPLES_PER_CLASS, 1), dtype=np.float32)
        return cls(codes, train(at(spectra.values, places), usable.ravel()[places]), abundance)

    def evidence(self, spectra: Spectra) -> Planes:
        """Return (classes, rows, columns) log-odds against each pixel's best class; 0 if unseen."""
        scores, floor = self.predict(at(spectra.values)), np.log(_LEAST_ODDS, dtype=np.float32)
        for start in range(0, scores.shape[1], 4 * CHUNK):
            piece = scores[:, start : start + 4 * CHUNK]
            piece -= piece.max(axis=0)
            piece.clip(floor, 0, out=piece)
        scores[:, np.flatnonzero(~spectra.valid)] = 0
        return scores.reshape(-1, *spectra.valid.shape)


def _network(pixels: Planes, labels: Codes) -> _Predict:
    """A small network: as accurate as a forest on spectra, and many times as fast to apply."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, spread = pixels.mean(axis=1, keepdims=True), pixels.std(axis=1, keepdims=True) + 1e-12
    # As many steps for few samples as for many.
    epochs, batch = max(20, 1500 * 256 // len(labels)), min(256, len(labels))
    network = MLPClassifier(
        (32,),
        alpha=0.01,
        batch_size=batch,
        learning_rate_init=0.01,
        max_iter=min(epochs, 500),
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(((pixels - mean) / spread).T, labels)
    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    hidden = np.column_stack([first.T / spread.T, first_bias - (mean / spread).ravel() @ first])
    output = np.column_stack([second.T, second_bias])
    if len(network.classes_) == 2:  # scikit-learn gives two classes one output.
        output = np.vstack([0 * output, output])
    return partial(_forward, hidden.astype(np.float32), output.astype(np.float32))


def _forward(hidden: Planes, output: Planes, pixels: Planes) -> Planes:
    """Apply the network. Each matrix ends in a column of biases, met by a row of ones."""
    scores = np.empty((len(output), pixels.shape[1]), np.float32)
    inputs, activations = (np.ones((m.shape[1], CHUNK), np.float32) for m in (hidden, output))
    zeros = np.zeros_like(activations[:-1])
    for start in range(0, pixels.shape[1], CHUNK):
        count = min(CHUNK, pixels.shape[1] - start)
        inputs[:-1, :count] = pixels[:, start : start + count]
        np.matmul(hidden, inputs, out=activations[:-1])
        np.maximum(activations[:-1], zeros, out=activations[:-1])
        np.matmul(output, activations[:, :count], out=scores[:, start : start + count])
    return scores


def _forest(pixels: Planes, labels: Codes) -> _Predict:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=0).fit(pixels.T, labels)
    return lambda values: np.log(
        forest.predict_proba(values.T).T + 1e-6, dtype=np.float32, order="C"
    )
