"""A small VQ-VAE (van den Oord et al. 2017), whose map of codes is folded into one integer."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.functional import avg_pool2d, mse_loss

from ...errors import LandSiftError
from ...progress import Progress, counted
from ..encoders.device import best_device
from ..model_file import Tensors

# The codebook's size, and the channels of the hidden and the latent maps. They are small, so that
# an index can train its own on a CPU. Stored models depend on them.
_CODES, _WIDTH, _LATENT_WIDTH = 128, 32, 16
# A short training, since only the codes are used and never the reconstruction.
_STEPS, _BATCH = 300, 16
# Each pooling halves the map, and its sum goes this many bits up, the coarsest highest. 64 codes
# below 128 sum to 13 bits and 16 to 11, so the sums never overlap.
_SHIFTS = (0, 14, 26)
# Twice Adam's default, for so few steps.
_LEARNING_RATE = 2e-3
# Beta of van den Oord et al. (2017): how strongly latents are pulled towards their codes.
_COMMITMENT = 0.25


class VqVae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, _WIDTH, 4, 2, 1), nn.ReLU(), nn.Conv2d(_WIDTH, _LATENT_WIDTH, 4, 2, 1)
        )
        self.up = nn.Sequential(
            nn.ConvTranspose2d(_LATENT_WIDTH, _WIDTH, 4, 2, 1),
            nn.ReLU(),
            nn.ConvTranspose2d(_WIDTH, 3, 4, 2, 1),
        )
        self.codebook = nn.Parameter(torch.zeros(_CODES, _LATENT_WIDTH))

    @classmethod
    def of(cls, tensors: Tensors) -> VqVae:
        network = cls()
        try:
            network.load_state_dict({name: torch.tensor(t) for name, t in tensors.items()})
        except RuntimeError as error:
            raise LandSiftError("The VQ-VAE is damaged; train it again.") from error
        return network

    def encode(self, chips: NDArray[np.uint8]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the images, their (n, rows, columns, depth) latents, and the nearest codes."""
        images = torch.tensor(chips, device=self.codebook.device).permute(0, 3, 1, 2) / 128 - 1
        latents = self.down(images).permute(0, 2, 3, 1)
        distances = self.codebook.square().sum(dim=1) - 2 * latents @ self.codebook.T
        return images, latents, distances.argmin(dim=-1)

    @torch.no_grad()
    def keys(self, chips: NDArray[np.uint8]) -> NDArray[np.int64]:
        """Return the (n,) keys of (n, 64, 64, 3) chips, by pooling, summing and shifting codes.

        It runs on the CPU, so that every machine gets the same keys.
        """
        pooled, keys = self.encode(chips)[2].float(), np.zeros(len(chips), np.int64)
        for shift in _SHIFTS:
            pooled = avg_pool2d(pooled, 2)
            keys += pooled.long().sum(dim=(1, 2)).numpy() << shift
        return keys


def train_vqvae(chips: NDArray[np.uint8], progress: Progress) -> Tensors:
    torch.manual_seed(0)
    network, rng = VqVae().to(best_device(progress)), np.random.default_rng(0)
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    for step in counted(range(_STEPS), _STEPS, "VQ-VAE steps", progress):
        batch = chips[rng.integers(len(chips), size=_BATCH)]
        if step in (0, _STEPS // 3):  # Codes that start among the latents all get used.
            seen = network.encode(batch)[1].detach().flatten(0, 2)
            network.codebook.data = seen[rng.choice(len(seen), _CODES, replace=False)]
        images, latents, codes = network.encode(batch)
        chosen = network.codebook[codes]
        rebuilt = network.up((latents + (chosen - latents).detach()).permute(0, 3, 1, 2))
        commitment = mse_loss(chosen, latents.detach()) + _COMMITMENT * mse_loss(
            latents, chosen.detach()
        )
        optimiser.zero_grad()
        torch.autograd.backward(mse_loss(rebuilt, images) + commitment)
        optimiser.step()
    tensors = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    # Summing code numbers means something only once similar codes have similar numbers.
    centred = tensors["codebook"] - tensors["codebook"].mean(axis=0)
    order = np.argsort(centred @ np.linalg.svd(centred)[2][0])
    return tensors | {"codebook": tensors["codebook"][order]}
