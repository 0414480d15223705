"""An encoder whose embeddings carry gradients."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from ...errors import LandSiftError
from ...options.encoder import PER_TILE
from ...progress import Progress
from .base import TEXTURE_WIDTH, TUNED
from .identity import EncoderIdentity, find_weights
from .networks import load_network
from .torch_encoder import outputs


class TrainableEncoder(torch.nn.Module):
    def __init__(self, identity: EncoderIdentity, progress: Progress) -> None:
        super().__init__()
        if identity.family != PER_TILE:
            raise LandSiftError(f'The encoder "{identity.name}" cannot be trained; choose another.')
        network = load_network(identity.architecture, find_weights(identity, progress))
        # Batch statistics of a handful of tiles would undo the pretrained ones.
        self.tower, self.size = network.module.eval(), network.size
        self._scaling = 255 * torch.tensor([network.mean, network.std])

    def forward(self, chips: NDArray[np.uint8]) -> torch.Tensor:
        """Return what `Encoder.embed` would; `base.combine` explains the recipe."""
        device = next(self.parameters()).device
        mean, deviation = self._scaling.to(device)
        images = ((torch.tensor(chips, device=device) - mean) / deviation).permute(0, 3, 1, 2)
        summary, *token_means = (normalize(part) for part in outputs(self.tower, images))
        if not token_means:
            return summary
        texture = torch.stack(token_means).sum(0).reshape(len(chips), -1, TEXTURE_WIDTH).sum(1)
        return normalize(torch.hstack([summary, normalize(texture)]))

    def tensors(self) -> dict[str, NDArray[Any]]:
        """Return the weights as a model file holds them."""
        return {TUNED + name: t.cpu().numpy() for name, t in self.tower.state_dict().items()}
