"""Parameter consensus: neighbours average for some rounds, and one node speaks for all.

A node holds its count of examples, and its weights times that count. Both are averaged with
Metropolis weights (Xiao & Boyd 2004), so their ratio tends to the sample-weighted mean. Averaging
is linear, so the rounds are carried out on each site's share, not on its weights.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...options.federated import ROUNDS
from ...options.results import Consensus
from .graph import Graph
from .rules import Matrix

# By default, rounds go on until the nodes' disagreement has shrunk to this share.
_AGREEMENT = 1e-3


@dataclass(frozen=True)
class Mixing:
    """`shares` is each site's part in the model of `node`; `mass`, that node's averaged count."""

    graph: Graph
    rounds: int
    node: int
    contraction: float
    counts: Matrix
    shares: Matrix
    mass: float

    def measured(self, distances: Matrix) -> Consensus:
        """Compare the node's model with the exact mean, from the sites' squared distances.

        The bound is contraction^rounds x sqrt(sum of (count x distance from the mean)²) / mass.
        """
        exact = self.counts / self.counts.sum()
        from_mean = (distances @ exact - exact @ distances @ exact / 2).clip(0)
        error = self.shares - exact
        distance = np.sqrt(max(-error @ distances @ error / 2, 0))
        bound = self.contraction**self.rounds * np.sqrt(self.counts**2 @ from_mean) / self.mass
        facts = (self.rounds, self.node, self.contraction, float(distance), float(bound))
        return Consensus(self.graph.summary(), *facts)


def mix(graph: Graph, counts: Matrix, rounds: int | None, rng: np.random.Generator) -> Mixing:
    degrees = graph.linked.sum(axis=1)
    weights = graph.linked / (1 + np.maximum.outer(degrees, degrees))
    weights += np.diag(1 - weights.sum(axis=1))
    contraction = float(np.abs(np.linalg.eigvalsh(weights - 1 / len(counts))).max())
    if rounds is None:
        needed = np.log(_AGREEMENT) / np.log(max(contraction, _AGREEMENT))
        rounds = min(int(np.ceil(needed)), ROUNDS.high)
    node = int(rng.choice(np.flatnonzero(counts)))
    held = np.linalg.matrix_power(weights, rounds)[node] * counts
    return Mixing(graph, rounds, node, contraction, counts, held / held.sum(), float(held.sum()))
