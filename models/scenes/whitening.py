"""A map of embeddings onto unit vectors that is fixed in advance, and so tells of no example.

Privacy noise is in proportion to the length of what is summed. So the length is not spent on what
all overhead pictures share, nor on what changes when a picture is only turned, moved or tinted.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from ...options.encoder import RGB, EncoderOptions
from ...progress import Progress
from ..disk_cache import ArrayCache
from ..encoders.identity import EncoderIdentity, identify
from ..encoders.loading import load_encoder
from ..vectors import Vectors, unit

TABLE = Path(__file__).with_name("data") / "whitening.csv"
"""Part of the model format: other numbers need a new format. `benchmarks/whitening.py` made it."""
TABLE_UNIT = 1e-4
TABLE_ENCODER = identify(EncoderOptions("clip-vit-b32"))

# The mean of 32 lies within a fifth of their spread from the mean of any number.
_DRAWN_CHIPS = 32
_centres = ArrayCache(2)


@dataclass(frozen=True, eq=False)
class Whitening:
    """`centre` is (d,). `damping` is (rank, d): orthogonal rows, each shorter than 1."""

    centre: Vectors
    damping: Vectors

    @classmethod
    def around(cls, centre: Vectors, pretrained: EncoderIdentity) -> Whitening:
        """Return the whitening of a file that records this centre and this encoder."""
        has_table = pretrained.is_same(TABLE_ENCODER) and len(centre) == _table().shape[1]
        return cls(centre, _table()[1:] if has_table else np.zeros((0, len(centre)), np.float32))

    def damp(self, vectors: Vectors) -> Vectors:
        return vectors - vectors @ self.damping.T @ self.damping

    def directions(self, embeddings: Vectors) -> Vectors:
        """Turn (n, d) embeddings into (n, d) unit vectors."""
        return unit(self.damp(embeddings - self.centre))


def public_whitening(
    pretrained: EncoderIdentity, encoder: EncoderIdentity, progress: Progress
) -> Whitening:
    """Only the default encoder has a table. Others are centred on pictures drawn by a program."""
    if pretrained.is_same(TABLE_ENCODER):
        return Whitening.around(_table()[0], pretrained)

    def compute() -> Vectors:
        loaded = load_encoder(encoder, progress)
        chips = _drawn_chips(loaded.size, encoder.family.bands)
        return np.asarray(np.mean([loaded.embed(chip[None])[0] for chip in chips], axis=0))

    return Whitening.around(_centres.get(("centre", encoder), compute), pretrained)


@cache
def _table() -> Vectors:
    return np.asarray(TABLE_UNIT * np.loadtxt(TABLE, delimiter=","), np.float32)


def _drawn_chips(size: int, bands: tuple[str, ...]) -> NDArray[Any]:
    """Return (n, size, size, bands) heaps of dull rectangles, a rough likeness of land."""
    draw = np.random.RandomState(0)  # Its numbers never change, so all sites draw the same.
    chips = np.empty((_DRAWN_CHIPS, size, size, len(bands)))
    rows, columns = np.mgrid[:size, :size]
    for chip in chips:
        chip[:] = ground = draw.uniform(50, 160) + draw.normal(0, 12, len(bands))
        turned = (columns + 1j * rows) * np.exp(1j * draw.uniform(0, np.pi))
        for _ in range(int(np.exp(draw.uniform(1, 6)))):
            offsets = turned - turned[tuple(draw.randint(size, size=2))]
            width, height = 0.02 * size / draw.uniform(0.03, 1, 2)
            inside = (abs(offsets.real) < width) & (abs(offsets.imag) < height)
            chip[inside] = ground + draw.normal(0, 35) + draw.normal(0, 10, len(bands))
        for blur in (1, 4, 16):
            grain = gaussian_filter(draw.normal(size=(size, size, 1)), (blur, blur, 0))
            chip += draw.uniform(3, 15) * grain / grain.std()
    values: NDArray[Any] = gaussian_filter(chips, (0, 0.8, 0.8, 0)).clip(0, 255)
    return values.astype(np.uint8) if bands == RGB else (values / 1000).astype(np.float32)
