"""A federation in one process: deal the examples out, and train by each method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...options.federated import SimulationOptions
from ...options.results import Run
from ...progress import Progress, counted, silent
from ..model_file import Tensors
from ..scenes.examples import Labelled
from ..scenes.head import Head
from ..scenes.random_features import FREQUENCIES, random_fourier_features
from ..scenes.statistics import Statistics
from ..vectors import Vectors
from .consensus import mix
from .energy import joules
from .graph import make_graph
from .private_trial import PrivateTrial
from .sites import spread_rows

Positions = NDArray[np.intp]

# The scores only serve the report's plot, and this many tiles refine a model well enough.
_PLOT_SAMPLE = 2048


@dataclass(frozen=True)
class Trained:
    """A model's tensors, with its (n, classes) scores and (n,) labels for the test examples."""

    tensors: Tensors
    scores: Vectors
    labels: Positions


class Federation:
    """`clients` and `test` are positions in the examples. A Dirichlet split may leave one empty."""

    def __init__(
        self,
        given: Labelled,
        options: SimulationOptions,
        example_bytes: int = 0,
        trial: PrivateTrial | None = None,
    ) -> None:
        self._trial = trial
        self.given, self._options, self._example_bytes = given, options, example_bytes
        rng = np.random.default_rng(options.seed)
        train, self.test = _split(given, options.train_share, rng)
        self.clients = _deal(train, options, rng)
        names = [f"client {number}" for number in range(1, options.clients + 1)]
        self.graph = make_graph(names, options.graph, rng)

    @cached_property
    def features(self) -> Vectors:
        return random_fourier_features(self.given.vectors, FREQUENCIES)

    def run(self, method: str, progress: Progress = silent) -> tuple[Run, Trained]:
        head_bytes = 4 * len(self.given.names) * (2 * FREQUENCIES + 1)
        active, link_bytes = [client for client in self.clients if len(client)], 0
        held = sum(len(np.unique(self.given.labels[client])) for client in active)
        if method == "private":
            results, width = [self._private(active)], self.given.vectors.shape[1]
            # A sum, a size and two variances per class, and the centre; up and then down.
            ground_bytes = 4 * (
                (width + 3) * (held + len(self.given.names)) + width * (len(active) + 1)
            )
        elif method == "central":
            results = [self._tested(self._statistics(np.concatenate(active)).classifier())]
            ground_bytes = self._example_bytes * sum(map(len, active)) + 2 * head_bytes
        elif method == "one_exchange":
            each = counted(active, len(active), "clients", progress)
            results = [self._tested(Statistics.pool(map(self._statistics, each)).classifier())]
            values = 2 * FREQUENCIES * held + len(active) * FREQUENCIES * (2 * FREQUENCIES + 1)
            ground_bytes = 4 * values + 2 * head_bytes  # The model holds class means too.
        else:
            heads, broadcasts = self._rounds(method, progress)
            own = self.given.subset(np.concatenate(active))
            centroids = {"centroids": spread_rows(own.vectors, own.labels, len(own.names))}
            results = [self._tested(head.tensors() | centroids) for head in heads]
            senders = 1 if method == "consensus" else len(active)
            ground_bytes = len(heads) * (senders + 1) * head_bytes
            link_bytes = broadcasts * head_bytes
        truth = self.given.labels[self.test]
        accuracies = [float(np.mean(result.labels == truth)) for result in results]
        energy = joules(ground_bytes, link_bytes)
        return Run(method, accuracies, ground_bytes, link_bytes, energy), results[-1]

    def _tested(self, tensors: Tensors) -> Trained:
        scores = Head(tensors["weight"], tensors["bias"]).scores(self.features[self.test])
        return Trained(tensors, scores, scores.argmax(axis=1))

    def _private(self, clients: list[Positions]) -> Trained:
        if not (trial := self._trial):
            raise ValueError("The private method needs a trial.")
        rng = np.random.default_rng(self._options.seed)
        model = trial.pool([trial.send(client, rng) for client in clients])
        tensors = model.sums.tensors() | {"centre": model.whitening.centre}
        tiles = self.given.vectors[self.test]
        scores = model.adapted(tiles[:: 1 + len(tiles) // _PLOT_SAMPLE]).log_probabilities(tiles)
        return Trained(tensors, scores, trial.predict(model, self.test))

    def _statistics(self, positions: Positions) -> Statistics:
        own = self.given.subset(positions)
        return Statistics.of(own.vectors, own.labels, len(own.names), FREQUENCIES)

    def _rounds(self, method: str, progress: Progress) -> tuple[list[Head], int]:
        """Return the global model of each round, and how often a satellite broadcast its own."""
        from .gradient import train_round

        options, classes = self._options, len(self.given.names)
        local = options.local if method == "fedprox" else replace(options.local, proximal=0)
        counts, rng = (
            np.array([*map(len, self.clients)], float),
            np.random.default_rng(options.seed),
        )
        head = Head(np.zeros((classes, 2 * FREQUENCIES), "f4"), np.zeros(classes, "f4"))
        heads, broadcasts = [], 0
        for number in counted(range(options.rounds), options.rounds, f"{method} rounds", progress):
            shares = counts / counts.sum()
            if method == "consensus":
                mixing = mix(self.graph, counts, options.graph.rounds, rng)
                shares, broadcasts = mixing.shares, broadcasts + mixing.rounds * len(counts)
            weight, bias = np.zeros_like(head.weight), np.zeros_like(head.bias)
            for client, share in zip(self.clients, shares, strict=True):
                if share:
                    labels = self.given.labels[client]
                    trained = train_round(head, self.features[client], labels, local, number)
                    weight += share * trained.weight
                    bias += share * trained.bias
            heads.append(head := Head(weight, bias))
        return heads, broadcasts


def _split(
    given: Labelled, percent: float, rng: np.random.Generator
) -> tuple[list[Positions], Positions]:
    """Return the training examples of each class, and the test examples of all."""
    if len(given.names) < 2:
        raise LandSiftError("There is only one class; give examples of two or more.")
    train, test = [], []
    for number, name in enumerate(given.names):
        members = rng.permutation(np.flatnonzero(given.labels == number))
        if len(members) < 2:
            raise LandSiftError(f'"{name}" has one example; give one to train on and one to test.')
        cut = int(np.clip(round(len(members) * percent / 100), 1, len(members) - 1))
        train.append(members[:cut])
        test.append(members[cut:])
    return train, np.concatenate(test)


def _deal(
    classes: list[Positions], options: SimulationOptions, rng: np.random.Generator
) -> list[Positions]:
    count, everything = options.clients, np.concatenate(classes)
    if len(everything) < count:
        raise LandSiftError(
            f"{len(everything)} examples are too few for {count} clients; use fewer."
        )
    if options.split == "iid":
        return [everything[number::count] for number in range(count)]
    hands = []
    for members in classes:
        shares = rng.dirichlet([max(options.concentration, 1e-3)] * count)
        hands.append(np.split(members, (shares.cumsum()[:-1] * len(members)).round().astype(int)))
    return [np.concatenate(parts) for parts in zip(*hands, strict=True)]
