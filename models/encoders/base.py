"""What every encoder offers, and the recipe that their embeddings share."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ..cores import core_count
from ..vectors import Vectors, unit

# The mean token is folded to this many numbers. It divides the widths of CLIP's ViT-B, L and H, and
# keeps a ViT-B's embedding at 512 + 256. Stored indexes depend on it.
TEXTURE_WIDTH = 256
# Each thread holds a batch of chips and an open raster, so this bounds the memory on many cores.
MAX_STREAMS = 16
# Of RGB values from 0 to 1. ResNet, DINOv2 and SAM were all trained on pictures normalised by them.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
TUNED = "encoder."
"""What the tensors of a trained image network are prefixed with, in a model file."""


def stream_count(device: str) -> int:
    """One thread computes with all cores while another reads; a GPU needs many readers."""
    return 2 if device == "cpu" else min(max(core_count(), 2), MAX_STREAMS)


class Encoder(Protocol):
    size: int
    """Side of the chips that it takes, in pixels."""
    batch: int
    """Chips per call that keep it busy."""
    streams: int
    """Threads that should call it at once."""
    runs_on: str
    is_approximate: bool
    """Whether its shortcuts move embeddings by more than rounding does."""

    def embed(self, chips: NDArray[Any]) -> Vectors:
        """Turn (n, size, size, bands) chips of its `Family` into (n, d) unit vectors."""


@runtime_checkable
class WindowEncoder(Protocol):
    def embed_window(self, pixels: NDArray[np.uint8], boxes: NDArray[np.float64]) -> Vectors:
        """Return (n, d) unit vectors for (n, 4) tiles of one (rows, columns, 3) image.

        Boxes are (left, top, right, bottom) in its pixels, and about `Encoder.size` wide.
        """


def texture_blocks(depth: int) -> tuple[int, int]:
    """Return the transformer blocks, counted from 0, whose mean tokens describe texture.

    Of ViT-B's twelve they are the seventh and the eleventh. Stored indexes depend on them.
    """
    return depth * 7 // 12 - 1, depth - 2


def embeddings(outputs: Vectors) -> Vectors:
    """Return a network's (n, d) outputs as unit vectors. One NaN would spoil a whole index."""
    if not np.isfinite(outputs).all():
        raise LandSiftError(
            "The encoder returned NaN or infinity; check its checkpoint, or choose full precision."
        )
    return unit(outputs)


def combine(summary: Vectors, token_means: list[Vectors]) -> Vectors:
    """Join a network's (n, d) output and its (n, width) mean tokens into unit embeddings.

    CLIP's output says what a caption would. Land cover is mostly texture, which shows better in
    the mean token of its inner blocks. Both parts weigh the same, and the output comes first, to
    be compared with text.
    """
    if not token_means:
        return embeddings(summary)
    texture = np.sum([unit(mean) for mean in token_means], axis=0)
    folded = texture.reshape(len(texture), -1, TEXTURE_WIDTH).sum(axis=1)
    return embeddings(np.hstack([unit(summary), unit(folded)]))
