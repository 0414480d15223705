"""The rule of `prototypes.fit_prototypes` in PyTorch, so that a module can be trained for it.

It leaves out the last adjustment to the examples, which an episode's prototypes already fit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.functional import normalize, pad

from ..scenes.sample import SceneSample
from ..vectors import Vectors
from .prototypes import (
    _EXAMPLE_WEIGHT,
    _LOGIT_SCALE,
    _MAX_NOISE,
    _PSEUDO_LABEL_TEMPERATURE,
    _SHRINKAGE,
    _SHRINKAGE_TILES,
    _STEPS,
    neighbour_count,
)

_Dual = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class EpisodeRule:
    """A `trainer.Rule` whose scene is the queries. `text_centre` is the catalogue's mean."""

    text_centre: Vectors
    alpha: float

    def __call__(
        self, support: torch.Tensor, texts: torch.Tensor, queries: torch.Tensor
    ) -> torch.Tensor:
        ways, shots, width = support.shape
        directions = normalize(texts - texts.new_tensor(self.text_centre))
        words = self.alpha * pad(directions, (0, width - texts.shape[1]))
        points = torch.cat([support.flatten(0, 1), queries]) - queries.mean(dim=0)
        labelled = torch.eye(ways, device=points.device).repeat_interleave(shots, dim=0)
        tiles, memberships = points[len(labelled) :], points.new_zeros(len(queries), ways)
        neighbours = neighbour_count(SceneSample(queries.detach().cpu().numpy()))
        dual: _Dual = torch.clone
        variance = points.detach().square().sum(dim=1).mean()
        for step in range(_STEPS + 1):
            weights = normalize(torch.cat([_EXAMPLE_WEIGHT * labelled, memberships]), p=1, dim=0)
            means = weights.T @ points
            offsets = means - means.mean(dim=0)
            squares = (dual(offsets) * offsets).sum(dim=1).clip(1e-12)
            radius = squares.sqrt().mean()
            noise = torch.minimum(variance * weights.square().sum(dim=0), _MAX_NOISE * radius**2)
            logits = (tiles - means.mean(dim=0)) @ dual(offsets / radius + words).T
            logits = logits - (squares - noise) / (2 * radius)
            logits = logits * _LOGIT_SCALE / (variance + radius**2).sqrt()
            is_near = logits >= logits.topk(neighbours, dim=0).values[-1]
            memberships = (logits / _PSEUDO_LABEL_TEMPERATURE).softmax(dim=1) * is_near
            if step not in (1, _STEPS):
                dual, variance = _metric(points, torch.cat([labelled, logits.softmax(dim=1)]))
        return logits


def _metric(points: torch.Tensor, posteriors: torch.Tensor) -> tuple[_Dual, torch.Tensor]:
    """Return the product with the inverse within-class covariance, and the variance under it.

    An episode has fewer points than dimensions, so this inverts (n, n), by Woodbury's identity.
    """
    points, posteriors = points.detach(), posteriors.detach()
    members = normalize(posteriors, p=1, dim=0)
    means = members.T @ points
    # The scatter is points.T @ spread @ points.
    identity = torch.eye(len(points), device=points.device)
    spread, gram = identity - posteriors @ members.T, points @ points.T
    spread /= (_SHRINKAGE + _SHRINKAGE_TILES / len(points)) * (spread * gram).sum() + 1e-3
    inner = torch.linalg.solve(identity + spread @ gram, spread)

    def dual(vectors: torch.Tensor) -> torch.Tensor:
        product: torch.Tensor = vectors - vectors @ points.T @ inner @ points
        return product

    residuals = points - posteriors @ means
    return dual, (dual(residuals) * residuals).sum(dim=1).mean()
