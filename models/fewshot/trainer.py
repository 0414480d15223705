"""Episodic training of the semantic module, which stops when held-out classes gain no more."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize
from torch.utils.checkpoint import checkpoint

from ...progress import Progress, counted
from ..encoders.device import BatchLimit
from .episodes import Episode, Positions, summarise
from .module import SemanticModule

Features = Callable[[Positions], torch.Tensor]
Rule = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""Gives (n, k) logits, from (k, shots, d) examples, (k, width) texts and (n, d) queries."""

# Turns cosines, which differ little between classes, into logits. CLIP's own scale is 100.
_LOGIT_SCALE = 50
# Adam moves a number by about its rate in a step, and the correction's strength has to reach 1.
_STRENGTH_RATE = 0.02
# AdamW's default for the new layers, and far less for the encoder, to keep its pretraining.
_TEXT_RATE, _ENCODER_RATE = 1e-3, 2e-6
# An auxiliary loss: small, so that classifying the queries stays the main aim.
_SEPARATION_WEIGHT = 0.1
# With prompts, a check costs about as much as this many steps.
_STEPS_PER_CHECK = 25
# Checks in a row without a gain. One alone may be a few unlucky episodes.
_PATIENCE = 2
# Without gradients, so many chips need less memory than a step of training.
_CHECK_BATCH = 32


@dataclass(frozen=True)
class Trainer:
    """`sentences` has each class's. With `encoder`, the `features` come from it."""

    module: SemanticModule
    features: Features
    sentences: Sequence[Sequence[str]]
    rule: Rule
    encoder: torch.nn.Module | None = None

    def correction_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam([self.module.strength], _STRENGTH_RATE)

    def text_optimiser(self) -> torch.optim.Optimizer:
        """Return an optimiser of the prompts and the attention, and of the encoder if any."""
        groups = [{"params": self.module.text_parameters(), "lr": _TEXT_RATE}]
        if self.encoder:
            groups.append({"params": list(self.encoder.parameters()), "lr": _ENCODER_RATE})
        return torch.optim.AdamW(groups)

    def train(self, optimiser: torch.optim.Optimizer, episodes: Iterable[Episode]) -> None:
        """Take one step per episode. What `optimiser` does not hold gets no gradients."""
        self._networks().requires_grad_(False)
        for group in optimiser.param_groups:
            for parameter in group["params"]:
                parameter.requires_grad_()

        def find_gradients(episode: Episode, positions: Positions, parts: list[slice]) -> None:
            optimiser.zero_grad()
            # The loss needs all parts at once, so gradient checkpointing saves their memory.
            saving = partial(checkpoint, self.features, use_reentrant=False)
            encode = self.features if len(parts) == 1 else saving
            vectors = torch.cat([encode(positions[part]) for part in parts])
            logits, affinity = self._logits(episode, vectors)
            answers = torch.tensor(episode.answers, device=logits.device)
            # Each text embedding should be near its own examples and far from the other classes'.
            separation = cross_entropy(affinity, torch.arange(len(affinity), device=logits.device))
            loss = cross_entropy(logits, answers) + _SEPARATION_WEIGHT * separation
            torch.autograd.backward(loss)

        limit = BatchLimit()
        for episode in episodes:
            positions = _positions(episode)
            limit.run(partial(find_gradients, episode, positions), len(positions))
            optimiser.step()

    def train_while_gaining(
        self,
        optimiser: torch.optim.Optimizer,
        episodes: Iterable[Episode],
        check: Callable[[], Sequence[float]],
    ) -> bool:
        """Keep the last state that clearly beat those before, and tell whether there was one.

        `check` scores the present state on each of some held-out episodes.
        """
        networks, remaining = self._networks(), iter(episodes)
        best, state, misses, has_gained = check(), deepcopy(networks.state_dict()), 0, False
        while misses < _PATIENCE and (first := next(remaining, None)):
            self.train(optimiser, chain([first], islice(remaining, _STEPS_PER_CHECK - 1)))
            scores, misses = check(), misses + 1
            gain = summarise("gain", np.subtract(scores, best).tolist())
            if gain.accuracy > gain.margin:
                best, state, misses, has_gained = scores, deepcopy(networks.state_dict()), 0, True
        networks.load_state_dict(state)
        return has_gained

    @torch.no_grad()
    def expected_accuracies(self, episodes: Sequence[Episode], progress: Progress) -> list[float]:
        """Return the mean probability of each episode's answers, which is steadier than hits."""
        needed = np.unique(np.concatenate([_positions(episode) for episode in episodes]))
        parts = np.array_split(needed, -(-len(needed) // _CHECK_BATCH))
        batches = counted(parts, len(parts), "batches of held-out examples", progress)
        vectors, accuracies = torch.cat([self.features(part) for part in batches]), []
        for episode in counted(episodes, len(episodes), "held-out episodes", progress):
            logits, _ = self._logits(episode, vectors[needed.searchsorted(_positions(episode))])
            right = logits.softmax(dim=1)[np.arange(len(logits)), episode.answers]
            accuracies.append(float(right.mean()))
        return accuracies

    def _networks(self) -> torch.nn.Module:
        return torch.nn.ModuleList(filter(None, [self.module, self.encoder]))

    def _logits(self, episode: Episode, vectors: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the queries' logits, and those of each class's examples for the texts alone."""
        support = vectors[: episode.support.size].reshape(*episode.support.shape, -1)
        visual, queries = support.mean(dim=1), vectors[episode.support.size :]
        texts = self.module([self.sentences[label] for label in episode.classes], visual)
        affinity = _LOGIT_SCALE * normalize(visual[:, : texts.shape[1]]) @ texts.T
        return self.rule(support, texts + self.module.correction(visual), queries), affinity


def _positions(episode: Episode) -> Positions:
    return np.concatenate([episode.support.ravel(), episode.queries])
