"""How like the examples each patch is. It says where to look, and not yet what is an object."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ..vectors import Vectors, lengths, unit
from .background import Background
from .descriptors import Descriptors, at_any_angle
from .scene import ObjectScene, by_patch

# Beside a token's 1. Crowns stand out only with colour, and cars of many colours only without.
_COLOUR_WEIGHTS = (0.0, 0.5)
# A single patch is about this like the mean of its object.
_PATCH_TO_OBJECT = 0.85
# Patches above this similarity join the examples, who count as this many of them.
_ALIKE, _EXAMPLES_AS_PATCHES = 0.5, 12


@dataclass(frozen=True)
class Similarity:
    """A direction for each weight of colour, on which the examples' own patches score about 1."""

    background: Background
    directions: tuple[Vectors, ...]

    @classmethod
    def fit(cls, background: Background, examples: Descriptors) -> Similarity:
        """The scene's most similar patches are averaged in (query expansion), as they show the
        object at other angles and in other surroundings.
        """
        directions = []
        for weight in _COLOUR_WEIGHTS:
            tokens = background.whiten(at_any_angle(examples))
            own = _join(background, tokens, examples["colour"], weight)
            sample = _join(background, background.tokens, background.colours, weight)
            first = unit(own.mean(axis=0))
            alike = sample[sample @ _scaled(first, own) > _ALIKE]
            second = first + unit(alike.sum(axis=0) + _EXAMPLES_AS_PATCHES * first)
            directions.append(_scaled(second, own))
        return cls(background, tuple(directions))

    def read(self, scene: ObjectScene, cells: Window) -> Vectors:
        """Return (rows, columns), with 0 where the ground is not seen."""
        colours, seen = scene.colours(cells)
        if not seen.any():
            return np.zeros((cells.height, cells.width), np.float32)
        tokens, background = scene.tokens(cells), self.background
        whitened, codes = background.whiten(tokens), by_patch(background.code(colours))
        maps = [
            _join(background, whitened, codes, weight) @ direction
            for weight, direction in zip(_COLOUR_WEIGHTS, self.directions, strict=True)
        ]
        return np.asarray(np.max(maps, axis=0) * ((by_patch(seen) > 0.5) & tokens.any(axis=2)))


def _join(background: Background, tokens: Vectors, colours: Vectors, weight: float) -> Vectors:
    mean = background.colours.mean(axis=0)
    spread = lengths(background.colours - mean).mean() + 0.01
    return np.concatenate([tokens, (colours - mean) * (weight / spread)], axis=-1)


def _scaled(direction: Vectors, own: Vectors) -> Vectors:
    return np.asarray(direction / (_PATCH_TO_OBJECT * (own @ direction).mean() + 1e-6))
