"""The trained part of the method: soft prompts from the examples, and attention over sentences."""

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
from ..model_file import ModelFile, damaged
from ..vectors import Vectors

# The width of the prompt generator and of the attention. It is narrow beside CLIP's embeddings,
# since both are trained on few classes. Module files depend on it.
_HIDDEN = 64
# Prompt tokens start as open_clip initialises its token embeddings.
_CONTEXT_STD = 0.02


class SemanticModule(nn.Module):
    """Merges a class's sentences into one text embedding. Untrained, that is nearly their mean."""

    def __init__(self, tower: TextTower, visual_width: int, tokens: int) -> None:
        super().__init__()
        self._tower, self._tokens = tower, tokens
        self._plain = lru_cache(maxsize=None)(tower)
        self.reader = nn.Linear(visual_width, _HIDDEN)
        self.generator = nn.Parameter(torch.zeros(tokens, _HIDDEN, tower.token_width))
        self.context = nn.Parameter(_CONTEXT_STD * torch.randn(tokens, tower.token_width))
        self.query, self.key, self.value = (nn.Linear(tower.width, _HIDDEN) for _ in range(3))
        self.output = nn.Parameter(torch.zeros(_HIDDEN, tower.width))
        self.to(tower.device)

    def forward(self, classes: Sequence[Sequence[str]], visual: torch.Tensor) -> torch.Tensor:
        """Return (classes, width) unit embeddings of sentences and (classes, d) example means."""
        counts = [len(sentences) for sentences in classes]
        if self._tokens:
            hidden = nn.functional.gelu(self.reader(normalize(visual)))
            prompts = self.context + torch.einsum("ch,thw->ctw", hidden, self.generator)
            prompts = prompts.repeat_interleave(torch.tensor(counts, device=visual.device), dim=0)
            embeddings = torch.split(self._tower([s for c in classes for s in c], prompts), counts)
        else:
            embeddings = tuple(self._plain(tuple(sentences)) for sentences in classes)
        return normalize(torch.stack([self._attend(sentences) for sentences in embeddings]))

    @torch.no_grad()
    def merge(self, sentences: Sequence[str], visual: Vectors) -> Vectors:
        """Run `forward` for one class, on NumPy arrays and without gradients."""
        mean = torch.tensor(visual, device=self._tower.device)
        embedding: Vectors = self([sentences], mean[None])[0].cpu().numpy()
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
    try:
        module.load_state_dict({name: torch.tensor(t) for name, t in file.tensors.items()})
    except RuntimeError as error:
        raise damaged(file.path, "its tensors do not fit together") from error
    return module
