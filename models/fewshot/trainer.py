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

# Turns cosines, which differ little between classes, into logits. CLIP's own scale is 100.
_LOGIT_SCALE = 50
# AdamW's default for the new module, and far less for the encoder, to keep its pretraining.
_MODULE_RATE, _ENCODER_RATE = 1e-3, 2e-6
# An auxiliary loss: small, so that classifying the queries stays the main aim.
_SEPARATION_WEIGHT = 0.1


def paper_scores(
    visual: torch.Tensor, texts: torch.Tensor, queries: torch.Tensor, alpha: float
) -> torch.Tensor:
    """Return the (n, classes) cosines of (n, d) queries with the few-shot paper's prototypes.

    A prototype is the unit mean of the examples, from (classes, d) `visual`, plus `alpha` times the
    text embedding, from (classes, width) `texts`.
    """
    padded = pad(texts, (0, visual.shape[1] - texts.shape[1]))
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
        # The loss needs all parts at once, so gradient checkpointing saves their memory.
        encode = features if len(parts) == 1 else partial(checkpoint, features, use_reentrant=False)
        vectors = torch.cat([encode(positions[part]) for part in parts])
        support, queries = vectors[: episode.support.size], vectors[episode.support.size :]
        visual = support.reshape(*episode.support.shape, -1).mean(dim=1)
        texts = module([sentences[label] for label in episode.classes], visual)
        scores = _LOGIT_SCALE * paper_scores(visual, texts, queries, alpha)
        answers = torch.tensor(episode.answers, device=scores.device)
        # Each text embedding should be near its own examples and far from the other classes'.
        affinity = _LOGIT_SCALE * normalize(visual[:, : texts.shape[1]]) @ texts.T
        separation = cross_entropy(affinity, torch.arange(len(visual), device=scores.device))
        torch.autograd.backward(cross_entropy(scores, answers) + _SEPARATION_WEIGHT * separation)

    limit = BatchLimit()
    for episode in episodes:
        positions = np.concatenate([episode.support.ravel(), episode.queries])
        limit.run(partial(find_gradients, episode, positions), len(positions))
        optimiser.step()
