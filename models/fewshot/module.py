"""The trained part of the method: a correction for the examples, soft prompts and attention."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import nn
from torch.nn.functional import normalize

from ...progress import Progress
from ..encoders.identity import EncoderIdentity
from ..encoders.text import load_text_tower
from ..encoders.text_tower import TextTower
from ..model_file import ModelFile, Tensors, damaged
from ..scenes.examples import Labelled
from ..vectors import Vectors

# The width of the prompt generator, the attention and the correction. It is narrow beside CLIP's
# embeddings, since all are trained on few classes. Module files depend on it.
_HIDDEN = 64
# Prompt tokens start as open_clip initialises its token embeddings.
_CONTEXT_STD = 0.02
# An axis counts half where its variance is this many times the mean. With 5, held-out classes of
# UC Merced lost, since the weaker axes also tell classes apart.
_SHRINKAGE = 30


class SemanticModule(nn.Module):
    """Gives a class one text embedding. Untrained, that is exactly the mean of its sentences.

    Its `correction` points away from what is only chance in the class's examples, so that adding
    the text to their mean also takes some of that out.
    """

    axes: torch.Tensor
    centre: torch.Tensor

    def __init__(self, tower: TextTower, visual_width: int, tokens: int) -> None:
        super().__init__()
        self._tower, self._tokens = tower, tokens
        self._plain = lru_cache(maxsize=None)(tower)
        self.reader = nn.Linear(visual_width, _HIDDEN)
        self.generator = nn.Parameter(torch.zeros(tokens, _HIDDEN, tower.token_width))
        self.context = nn.Parameter(_CONTEXT_STD * torch.randn(tokens, tower.token_width))
        # No token leaves a sentence's meaning as it is, so the prompts are faded in.
        self.gate = nn.Parameter(torch.zeros(1))
        self.query, self.key, self.value = (nn.Linear(tower.width, _HIDDEN) for _ in range(3))
        self.output = nn.Parameter(torch.zeros(_HIDDEN, tower.width))
        self.strength = nn.Parameter(torch.zeros(1))
        self.register_buffer("axes", torch.zeros(_HIDDEN, tower.width))
        self.register_buffer("centre", torch.zeros(tower.width))
        self.to(tower.device)

    def text_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter is not self.strength]

    def tensors(self) -> Tensors:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def fit_axes(self, given: Labelled) -> None:
        """Find the directions in which examples of one class differ most."""
        vectors = torch.tensor(given.vectors[:, : len(self.centre)])
        classes = (vectors[given.labels == label] for label in set(given.labels.tolist()))
        residuals = torch.cat([members - members.mean(dim=0) for members in classes])
        variances, axes = torch.linalg.eigh(residuals.T @ residuals)
        shares = variances.clip(0) / (variances + _SHRINKAGE * variances.mean() + 1e-6)
        self.axes.copy_((axes * shares.sqrt()).T[-_HIDDEN:])
        self.centre.copy_(vectors.mean(dim=0))

    def forward(self, classes: Sequence[Sequence[str]], visual: torch.Tensor) -> torch.Tensor:
        """Return (classes, width) unit embeddings of sentences and (classes, d) example means."""
        embeddings = [self._plain(tuple(sentences)) for sentences in classes]
        is_learning = self.gate.requires_grad and torch.is_grad_enabled()
        if self._tokens and (is_learning or self.gate.any()):
            counts = [len(sentences) for sentences in classes]
            hidden = nn.functional.gelu(self.reader(normalize(visual)))
            prompts = self.context + torch.einsum("ch,thw->ctw", hidden, self.generator)
            prompts = prompts.repeat_interleave(torch.tensor(counts, device=visual.device), dim=0)
            prompted = self._tower([s for c in classes for s in c], prompts)
            embeddings = list(torch.split(torch.cat(embeddings).lerp(prompted, self.gate), counts))
        return normalize(torch.stack([self._attend(sentences) for sentences in embeddings]))

    def correction(self, visual: torch.Tensor) -> torch.Tensor:
        """Return what to add to the result of `forward`, given the same example means."""
        offsets = visual[:, : len(self.centre)] - self.centre
        return -self.strength * (offsets @ self.axes.T @ self.axes)

    @torch.no_grad()
    def merge(self, sentences: Sequence[str], visual: Vectors) -> Vectors:
        """Return one class's corrected embedding, on NumPy arrays and without gradients."""
        mean = torch.tensor(visual, device=self._tower.device)[None]
        embedding: Vectors = (self([sentences], mean) + self.correction(mean))[0].cpu().numpy()
        return embedding

    def _attend(self, sentences: torch.Tensor) -> torch.Tensor:
        x = nn.functional.layer_norm(sentences, sentences.shape[-1:])
        mixed = nn.functional.scaled_dot_product_attention(
            self.query(x), self.key(x), self.value(x)
        )
        return (sentences + mixed @ self.output / _HIDDEN).mean(dim=0)


def load_module(file: ModelFile, encoder: EncoderIdentity, progress: Progress) -> SemanticModule:
    tower = load_text_tower(encoder, progress)
    width = file.tensor("reader.weight", _HIDDEN, None).shape[1]
    module = SemanticModule(tower, width, len(file.tensor("context", None, tower.token_width)))
    tensors = {name: torch.tensor(tensor) for name, tensor in file.tensors.items()}
    if "gate" not in tensors:  # Format 1 has its prompts in full, and no correction.
        unused = {name: getattr(module, name) for name in ("strength", "axes", "centre")}
        tensors |= unused | {"gate": torch.ones(1)}
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        raise damaged(file.path, "its tensors do not fit together") from error
    return module
