"""Episodic training of the semantic module, with the paper's two losses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize, pad
from torch.utils.checkpoint import checkpoint

from ..encoders.device import BatchLimit
from .episodes import Episode, Positions
from .module import SemanticModule

Features = Callable[[Positions], torch.Tensor]

_SCALE = 50
_MODULE_RATE, _ENCODER_RATE = 1e-3, 2e-6
_SEPARATION = 0.1


def paper_scores(
    visual: torch.Tensor, meanings: torch.Tensor, queries: torch.Tensor, alpha: float
) -> torch.Tensor:
    """Return the cosines of the queries with the prototypes: visual mean + alpha x meaning."""
    padded = pad(meanings, (0, visual.shape[1] - meanings.shape[1]))
    return queries @ normalize(normalize(visual) + alpha * padded).T


def train_module(
    module: SemanticModule,
    episodes: Iterable[Episode],
    features: Features,
    sentences: Sequence[Sequence[str]],
    alpha: float,
    encoder: torch.nn.Module | None = None,
) -> None:
    """Take one step per episode. With `encoder`, `features` come from it and it is trained too."""
    groups = [{"params": list(module.parameters()), "lr": _MODULE_RATE}]
    if encoder:
        groups.append({"params": list(encoder.parameters()), "lr": _ENCODER_RATE})
    optimiser = torch.optim.AdamW(groups)

    def find_gradients(episode: Episode, positions: Positions, parts: list[slice]) -> None:
        optimiser.zero_grad()
        # The loss needs all parts at once, so each forgets its activations until its way back.
        encode = features if len(parts) == 1 else partial(checkpoint, features, use_reentrant=False)
        vectors = torch.cat([encode(positions[part]) for part in parts])
        support, queries = vectors[: episode.support.size], vectors[episode.support.size :]
        visual = support.reshape(*episode.support.shape, -1).mean(dim=1)
        meanings = module([sentences[label] for label in episode.classes], visual)
        scores = _SCALE * paper_scores(visual, meanings, queries, alpha)
        answers = torch.tensor(episode.answers, device=scores.device)
        # Each meaning should be near its own examples and far from those of the other classes.
        affinity = _SCALE * normalize(visual[:, : meanings.shape[1]]) @ meanings.T
        separation = cross_entropy(affinity, torch.arange(len(visual), device=scores.device))
        torch.autograd.backward(cross_entropy(scores, answers) + _SEPARATION * separation)

    limit = BatchLimit()
    for episode in episodes:
        positions = np.concatenate([episode.support.ravel(), episode.queries])
        limit.run(partial(find_gradients, episode, positions), len(positions))
        optimiser.step()
