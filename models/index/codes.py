"""The kinds of hash code that an index can hold."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...errors import LandSiftError
from ...options.search import BITS, HASHES
from ..encoders.identity import EncoderIdentity
from ..model_file import KINDS, Tensors, read_model
from ..vectors import Vectors
from .hashing import Hasher
from .radon import radon_planes

Kind = Literal["planes", "radon", "learned", "integer"]
# Two hidden layers and the output, as `search.triplets` trains them.
_LEARNED_LAYERS = 3


@dataclass(frozen=True, eq=False)
class Code:
    """`tensors` are a learned hash's layers, or the integer index's VQ-VAE if it has one yet."""

    kind: Kind
    tensors: Tensors = field(default_factory=dict)

    def is_met_by(self, built: Code) -> bool:
        """Tell whether `built` is of this kind, and has whichever tensors this one specifies."""
        same = (np.array_equal(t, built.tensors.get(name, ())) for name, t in self.tensors.items())
        return self.kind == built.kind and all(same)

    def hasher(self, sample: Vectors, centre: Vectors) -> Hasher:
        """Return the hasher for a collection, given an (n, d) sample and its (d,) mean."""
        if self.kind == "planes":
            return Hasher.fit(sample, centre)
        if self.kind != "learned":
            return Hasher(centre, radon_planes(len(centre)))
        try:
            layers = self.layers(len(centre))
        except ValueError as error:
            raise LandSiftError("The hash model is damaged; train it again.") from error
        padded_bits = -(-len(layers[-1][1]) // 64) * 64
        return Hasher(centre, np.zeros((padded_bits, len(centre)), np.float32), layers)

    def layers(self, width: int) -> tuple[tuple[Vectors, Vectors], ...]:
        """Return a learned hash's (weight, bias) pairs, or none for other kinds.

        Raises ValueError unless their shapes lead from `width` inputs to a valid number of bits.
        """
        layers = []
        for number in range(_LEARNED_LAYERS if self.kind == "learned" else 0):
            weight, bias = (
                self.tensors.get(f"{number}.{part}", np.zeros(0)) for part in ("weight", "bias")
            )
            if weight.shape != (bias.size, width) or bias.ndim != 1:
                raise ValueError(number)
            layers.append((weight.astype(np.float32), bias.astype(np.float32)))
            width = bias.size
        if layers and not BITS.low <= width <= BITS.high:
            raise ValueError(width)
        return tuple(layers)


PLANES = Code("planes")


def choose_code(choice: str | None, encoder: EncoderIdentity) -> Code:
    """Take the name of a code, or a file from `train_hash`."""
    for code in (PLANES, Code("radon"), Code("integer")):
        if (choice or PLANES.kind).strip().lower() == code.kind:
            return code
    if not os.path.isfile(choice or ""):
        raise LandSiftError(
            f'There is no hash "{choice}"; choose {", ".join(HASHES)}, or a file from Train hash.'
        )
    file = read_model(choice or "")
    if file.header.kind == "vqvae":
        return Code("integer", file.tensors)
    if file.header.kind != "hash":
        raise LandSiftError(
            f'"{file.path.name}" holds {KINDS[file.header.kind]}; choose a file from Train hash.'
        )
    if not file.header.encoder.is_same(encoder):
        raise LandSiftError(
            f'"{file.path.name}" was trained with the encoder {file.header.encoder.title}, and '
            f"the index uses {encoder.title}; train the hash with that one."
        )
    return Code("learned", file.tensors)
