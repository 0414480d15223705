"""Train a hash network with the triplet, push and balancing losses (Roy et al. 2018, MHCLN).

The constants were tuned on UC Merced (docs/benchmarks.md).
"""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...progress import Progress, counted
from ..encoders.device import best_device
from ..index.hashing import LEAK
from ..model_file import Tensors
from ..vectors import Vectors

# The widths that the retrieval paper gives for MHCLN's hidden layers.
_HIDDEN = (1024, 512)
# One cycle of the learning rate. More steps take longer, and fit the training places more closely.
_STEPS, _PEAK_RATE = 600, 5e-4
# A batch has room for all 21 classes of UC Merced, with several positives for each anchor.
_CLASSES_PER_BATCH, _EXAMPLES_PER_CLASS = 24, 4
# Beside the triplet loss: push drives outputs to 0 or 1, and balance sets each bit half the time.
_PUSH_WEIGHT, _BALANCE_WEIGHT = 0.3, 1
# The standard deviation of the logits. More makes outputs nearer binary, and gradients weaker.
_GAIN = 3
# Of the soft minimum over negatives. More tends to the single hardest one.
_INVERSE_TEMPERATURE = 20
# Against overfitting: the whitening is only partial, and its result gets noise.
_SHRINKAGE, _NOISE = 1, 1


def train_layers(
    embeddings: Vectors, labels: NDArray[np.intp], bits: int, progress: Progress
) -> Tensors:
    """Return the weights and biases of a network from (n, d) embeddings to `bits` logits."""
    torch.manual_seed(0)
    device, rng = best_device(progress), np.random.default_rng(0)
    centre, whitening = embeddings.mean(axis=0), _whitening(embeddings, labels)
    inputs = torch.tensor((embeddings - centre) @ whitening, device=device)
    widths = (embeddings.shape[1], *_HIDDEN, bits)
    layers = nn.ModuleList(map(nn.Linear, widths, widths[1:])).to(device)
    normalise = nn.BatchNorm1d(bits, affine=False, device=device)
    optimiser = torch.optim.AdamW(layers.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _PEAK_RATE, total_steps=_STEPS)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for _ in counted(range(_STEPS), _STEPS, "training steps", progress):
        chosen = rng.permutation(len(members))[:_CLASSES_PER_BATCH]
        batch = np.concatenate(
            [rng.choice(members[number], _EXAMPLES_PER_CLASS) for number in chosen]
        )
        x = inputs[batch] + _NOISE * torch.randn(len(batch), widths[0], device=device)
        for number, layer in enumerate(layers):
            x = layer(nn.functional.leaky_relu(x, LEAK) if number else x)
        # Bits that saturate early stop learning, and leave classes with one code between them.
        x = _GAIN * normalise(x)
        optimiser.zero_grad()
        torch.autograd.backward(hash_loss(x.sigmoid(), torch.tensor(labels[batch], device=device)))
        optimiser.step()
        schedule.step()
    tensors = {name: tensor.cpu().numpy() for name, tensor in layers.state_dict().items()}
    weight = tensors["0.weight"] @ whitening.T
    first = {"0.weight": weight, "0.bias": tensors["0.bias"] - weight @ centre}
    middle = normalise.get_buffer("running_mean").cpu().numpy()
    return tensors | first | {"2.bias": tensors["2.bias"] - middle}


def _whitening(embeddings: Vectors, labels: NDArray[np.intp]) -> Vectors:
    """Return a (d, d) matrix that partly whitens the within-class covariance."""
    members = np.eye(labels.max() + 1)[labels]
    residuals = embeddings - members @ (
        members.T @ embeddings / members.sum(axis=0).clip(1)[:, None]
    )
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(labels))
    return np.asarray(axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-7), np.float32)


def hash_loss(outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the loss of (n, bits) sigmoid outputs, over all triplets and with a soft margin."""
    distances = (outputs[:, None] - outputs).square().mean(dim=2)
    same = labels[:, None] == labels
    anchors, positives = same.nonzero().T
    # The soft minimum stresses the nearest negatives. With a plain mean, like classes merge.
    nearest = (-_INVERSE_TEMPERATURE * distances).masked_fill(same, -torch.inf).logsumexp(dim=1)
    violations = _INVERSE_TEMPERATURE * distances[anchors, positives] + nearest[anchors]
    triplet = nn.functional.softplus(violations).mean()
    push = -(outputs - 0.5).square().mean()
    balance = (outputs.mean(dim=0) - 0.5).square().mean()
    return triplet + _PUSH_WEIGHT * push + _BALANCE_WEIGHT * balance
