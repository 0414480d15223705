"""A round of gradient training at one site, on the head or on the whole network."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from ...options.federated import LocalOptions
from ...progress import Progress, counted, silent
from ..encoders.device import BatchLimit, best_device
from ..encoders.trainable import TrainableEncoder
from ..scenes.head import Head
from ..scenes.random_features import projection
from ..vectors import Vectors

Batch = NDArray[np.intp]

# Customary sizes. A network's batch is cut further if it does not fit the GPU.
_HEAD_BATCH, _NETWORK_BATCH = 64, 16
# With these and the gain, ten rounds reach the FedAvg figures of docs/benchmarks.md. The network's
# rate is small so that a few examples cannot undo its pretraining.
_HEAD_RATE, _NETWORK_RATE = 0.1, 2e-6
# Centred features are far shorter than 1, so a change acts on them this much enlarged.
_GAIN = 30


def train_round(
    start: Head,
    features: Vectors,
    labels: NDArray[np.intp],
    options: LocalOptions,
    seed: int = 0,
    network: tuple[TrainableEncoder, Callable[[Batch], torch.Tensor]] | None = None,
    progress: Progress = silent,
) -> Head:
    """Minimise cross-entropy + proximal / 2 x |change|² (FedProx; Li et al. 2020).

    With `network`, batches of features come from its function and its encoder is trained in place.
    """
    device, rng = best_device(progress), np.random.default_rng(seed)
    stored, targets, weight, bias = (
        torch.tensor(array, device=device) for array in (features, labels, start.weight, start.bias)
    )
    # Features share most of their direction; a change learnt around their mean converges fast.
    centre = stored.mean(dim=0)
    changes = [torch.zeros_like(tensor, requires_grad=True) for tensor in (weight, bias)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.SGD(changes, _HEAD_RATE, momentum=0.9)]
    trained, size = list(changes), _NETWORK_BATCH if network else _HEAD_BATCH
    if network:
        encoder = network[0]
        optimisers.append(torch.optim.Adam(encoder.parameters(), _NETWORK_RATE))
        trained += encoder.parameters()
    anchors = [tensor.detach().clone() for tensor in trained]
    batches = [
        batch
        for _ in range(options.epochs)
        for batch in np.array_split(rng.permutation(len(labels)), -(-len(labels) // size))
    ]

    def find_gradients(batch: Batch, parts: list[slice]) -> None:
        for optimiser in optimisers:
            optimiser.zero_grad()
        for some in (batch[part] for part in parts):
            x = network[1](some) if network else stored[some]
            scores = x @ weight.T + bias + _GAIN * (x - centre) @ changes[0].T + changes[1]
            loss = cross_entropy(scores, targets[some], reduction="sum") / len(batch)
            torch.autograd.backward(loss)

    limit = BatchLimit()
    for batch in counted(batches, len(batches), "steps", progress):
        limit.run(partial(find_gradients, batch), len(batch))
        with torch.no_grad():
            for tensor, anchor in zip(trained, anchors, strict=True):
                if tensor.grad is not None:
                    tensor.grad.add_(tensor - anchor, alpha=options.proximal)
        for optimiser in optimisers:
            optimiser.step()
    step = _GAIN * changes[0].detach()
    parts = (weight + step, bias + changes[1].detach() - step @ centre)
    return Head(*(part.cpu().numpy() for part in parts))


def random_features(embeddings: torch.Tensor, frequencies: int) -> torch.Tensor:
    """`features.random_fourier_features`, with gradients."""
    if not frequencies:
        return embeddings
    matrix = torch.from_numpy(projection(embeddings.shape[1], frequencies))
    angles = embeddings @ matrix.to(embeddings.device)
    return torch.hstack([angles.cos(), angles.sin()]).mul(frequencies**-0.5)
