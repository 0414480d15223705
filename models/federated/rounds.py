"""A site's round: private class sums, or weights after gradient descent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...imagery.fingerprint import sampled_digest
from ...imagery.tile_grid import TileScale
from ...options.federated import DELTA, LocalOptions
from ...progress import Progress
from ..encoders.device import best_device
from ..encoders.identity import EncoderIdentity
from ..model_file import Budget, Header, ModelFile, Tensors
from ..scenes.class_sums import START, ClassSums, centroids_of
from ..scenes.classify import head_of, whitening_of
from ..scenes.examples import Labelled, read_chips
from ..scenes.head import ABSENT, Head
from ..scenes.names import class_key, merge_names
from ..scenes.placing import LabelledWindow
from ..scenes.random_features import random_fourier_features
from ..scenes.rasters import TiledRaster
from ..scenes.whitening import public_whitening
from ..vectors import Vectors, unit
from .classes import listed
from .ground import Footprints
from .privacy import composed
from .release import release_scale, release_sums, useful_size
from .sites import spread_rows

# Covers a whole file, unless it holds a network.
_DIGEST_BYTES = 64 * 2**20
# Cosines differ by tenths. Enlarged so, they give confident scores, as a trained head does.
_COSINE_GAIN = 50


@dataclass(frozen=True)
class LocalExamples:
    """A site's examples, and the global model that its round starts from."""

    windows: Sequence[LabelledWindow]
    given: Labelled
    encoder: EncoderIdentity
    start: ModelFile | None

    def classes(self, own: Sequence[str]) -> tuple[list[str], NDArray[np.intp], NDArray[np.intp]]:
        """Return the model's classes and then the new ones, with the rows of its and of `own`."""
        known = self.start.header.classes if self.start else ()
        names, numbers = merge_names([*known, *own])
        rows = np.array(numbers, np.intp)
        return names, rows[: len(known)], rows[len(known) :]

    def next_header(self, header: Header) -> Header:
        if not (start := self.start):
            return header
        digest = sampled_digest(start.path, _DIGEST_BYTES)
        known = start.header
        return replace(header, encoder=known.encoder, round=known.round + 1, parent=digest)


def private_round(
    own: LocalExamples,
    ground: Footprints,
    source: TiledRaster | None,
    epsilon: float,
    progress: Progress,
) -> tuple[Header, Tensors, list[str]]:
    """Return a private file, and warnings for the site alone. `source` is under the places."""
    given, start, width = own.given, own.start, own.given.vectors.shape[1]
    # Sorted, as the order in which classes first occur depends on single examples.
    spelt = sorted({each.name.strip() for each in own.windows}, key=lambda n: (class_key(n), n))
    ordered, numbers = merge_names([*spelt, *given.names])
    names, known, rows = own.classes(ordered)
    if start:
        whitening = whitening_of(start, own.encoder, width, progress)
    else:
        whitening = public_whitening(own.encoder, own.encoder, progress)
    labels, directions = (
        np.array(numbers[len(spelt) :])[given.labels],
        whitening.directions(given.vectors),
    )
    sums, sizes = release_sums(directions, labels, len(ordered), ground, epsilon)
    sums = sums.moved(rows, len(names))
    tensors, frequencies = sums.tensors() | {"centre": whitening.centre}, 0
    total: float | None = epsilon
    if start:
        spent = start.header.privacy.total_epsilon if start.header.privacy else None
        total = spent and composed(spent, epsilon, DELTA)
        if earlier := ClassSums.of_model(start, whitening):
            tensors |= earlier.moved(known, len(names)).tensors(START)
        if head := head_of(start, width):
            tensors |= _widened(head, known, len(names), ABSENT).tensors() | start.tuned_tensors()
            frequencies = start.header.frequencies
    if source:
        scale: TileScale | None = TileScale.of(source.raster.grid, source.tile_size)
    else:
        scale = release_scale(own.windows, ground, epsilon) or (
            start.header.scale if start else None
        )
    counts = tuple(np.where(sums.held, sums.likely_sizes().round(), 0).astype(int).tolist())
    header = Header("sums", own.encoder, tuple(names), counts, scale, frequencies)
    header = replace(own.next_header(header), privacy=Budget(epsilon, DELTA, total))
    return header, tensors, _warnings(dict(zip(ordered, sizes, strict=True)), scale, epsilon)


def gradient_round(
    own: LocalExamples, header: Header, options: LocalOptions, progress: Progress
) -> tuple[Header, Tensors]:
    """Classes that the global model lacks start at zero, as all do without one."""
    import torch

    from ..encoders.trainable import TrainableEncoder
    from .gradient import Batch, random_features, train_round

    given, start, vectors = own.given, own.start, own.given.vectors
    names, known, rows = own.classes(given.names)
    labels, frequencies = rows[given.labels], (start.header if start else header).frequencies
    features = random_fourier_features(vectors, frequencies)
    head = Head(np.zeros((len(names), features.shape[1]), "f4"), np.zeros(len(names), "f4"))
    centroids = np.zeros((len(names), vectors.shape[1]), np.float32)
    if start:
        head = _widened(_starting_head(own, start, progress), known, len(names), 0)
        if (earlier := centroids_of(start, vectors.shape[1])) is not None:
            centroids = spread_rows(earlier, known, len(names))
    if options.training == "network":
        network = TrainableEncoder(own.encoder, progress).to(best_device(progress))

        def embed(batch: Batch) -> torch.Tensor:
            chips = read_chips([own.windows[number] for number in batch], network.size)
            return network.forward(np.stack([np.rot90(c, turns) for turns, c in enumerate(chips)]))

        def fetch(batch: Batch) -> torch.Tensor:
            return random_features(embed(batch), frequencies)

        head = train_round(head, features, labels, options, 0, (network, fetch), progress)
        with torch.no_grad():  # Four at a time, one in each orientation.
            batches = np.array_split(np.arange(len(labels)), -(-len(labels) // 4))
            vectors = np.vstack([embed(batch).cpu().numpy() for batch in batches])
        tuned = network.tensors()
    else:
        head = train_round(head, features, labels, options, progress=progress)
        tuned = start.tuned_tensors() if start else {}
    for row in rows:
        centroids[row] = vectors[labels == row].mean(axis=0)
    counts = tuple(np.bincount(labels, minlength=len(names)).tolist())
    header = replace(header, kind="classifier", classes=tuple(names), counts=counts, round=1)
    header = replace(own.next_header(header), frequencies=frequencies)
    return header, head.tensors() | {"centroids": centroids} | tuned


def _starting_head(own: LocalExamples, start: ModelFile, progress: Progress) -> Head:
    """Return a model's trained head, or else one that picks the mean at the least angle."""
    width = own.given.vectors.shape[1]
    if head := head_of(start, width):
        return Head(head.weight, np.where(head.bias > ABSENT, head.bias, 0))
    whitening = whitening_of(start, own.encoder, width, progress)
    sums = ClassSums.of_model(start, whitening) or ClassSums.read(start)
    weight: Vectors = _COSINE_GAIN * whitening.damp(unit(sums.means()[0]))
    return Head(weight, -weight @ whitening.centre)


def _widened(head: Head, rows: NDArray[np.intp], count: int, new_bias: float) -> Head:
    bias = np.full(count, new_bias, np.float32)
    bias[rows] = spread_rows(head.bias, rows, count)[rows]
    return Head(spread_rows(head.weight, rows, count), bias)


def _warnings(sizes: dict[str, float], scale: TileScale | None, epsilon: float) -> list[str]:
    warnings, needed = [], useful_size(epsilon)
    if scarce := [name for name, size in sizes.items() if round(size) < needed]:
        warnings.append(
            f"There are too few examples of {listed(scarce)} to be useful under the privacy noise, "
            f"unless other sites add to them; give at least {needed} of each, and better "
            f"{3 * needed}. A polygon counts as one, however large it is."
        )
    if not scale:
        warnings.append(
            "Too few images are of one size for a private file to tell it; "
            "unless another site's file does, set the tile size when you map."
        )
    return warnings
