"""CLIP's text network, frozen, with room for learnt tokens before each sentence."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import open_clip
import torch
from torch.nn.functional import normalize

from .networks import clip_model, reading_weights


class TextTower:
    def __init__(self, architecture: str, weights: Path, device: str) -> None:
        with reading_weights(architecture, weights):
            model = clip_model(architecture, weights, "text")
        del model.visual
        self._model = model.eval().requires_grad_(False).to(device)
        self._tokenize = open_clip.get_tokenizer(architecture)
        self.device = device
        self.token_width, self.width = model.text_projection.shape

    def __call__(
        self, sentences: Sequence[str], prompts: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return (n, width) unit vectors. `prompts` is (n, tokens, token_width)."""
        model, extra = self._model, 0 if prompts is None else prompts.shape[1]
        tokens = self._tokenize(list(sentences), model.context_length - extra).to(self.device)
        ends = tokens.argmax(dim=1)
        # A token sees only those before it, so the padding need not be computed.
        x = model.token_embedding(tokens[:, : int(ends.max()) + 1])
        if prompts is not None:
            x = torch.cat([x[:, :1], prompts, x[:, 1:]], dim=1)
        length = x.shape[1]
        mask = model.attn_mask[:length, :length]
        x = model.transformer(x + model.positional_embedding[:length], attn_mask=mask)
        return normalize(model.ln_final(x[range(len(x)), ends + extra]) @ model.text_projection)
