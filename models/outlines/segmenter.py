"""A fitted model, and the class of each pixel of a window."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from rasterio.features import sieve

from ..landcover.block import Mask, Planes
from .corrections import LocalFix
from .evidence import Evidence
from .linear import Linear, softmax
from .scene import Recipe

UNOBSERVED = 0
# The sieve wraps its array in a dataset, and then warns that this has no place on Earth.
warnings.filterwarnings("ignore", "Dataset has no geotransform", module="rasterio.features")


@dataclass(frozen=True)
class ClassModel:
    """What the models of pixels and of features share.

    Attributes:
        kinds: For each class, the physical rule that finds it, or "".
        background: The class of all that is none of the others, if there is one.
        linear: Without it, the rules alone decide.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    background: int | None
    recipe: Recipe
    linear: Linear | None = None


@dataclass(frozen=True)
class Segmenter(ClassModel):
    """A class's code in the map is its position in `names`, plus 1.

    `fixes` belong to the scene that was clicked on, and are not saved. `hides_cloud` is false if
    a class looks like cloud.
    """

    fixes: tuple[LocalFix, ...] = ()
    hides_cloud: bool = False

    def lean(self) -> Segmenter:
        """Spare the encoder where its tokens have no weight."""
        if self.linear is None or self.recipe.token_axes is None:
            return self
        width = self.recipe.spectral_width
        if self.linear.weights[:, width:].any():
            return self
        linear = replace(self.linear, weights=self.linear.weights[:, :width])
        return replace(self, recipe=replace(self.recipe, token_axes=None), linear=linear)

    def decide(self, evidence: Evidence, mapping_unit: int, wanted: Mask | None = None) -> Decision:
        if self.linear:
            weights, biases, owners = vars(self.linear).values()
            # Only differences matter, which saves half the work for two classes.
            scores = evidence.scores(weights[1:] - weights[0], biases[1:] - biases[0])
            for fix in self.fixes:
                is_own = (owners == fix.label).astype(np.float32)
                fix.apply(evidence, scores, is_own[1:] - is_own[0])
        else:
            owners = np.array([self.background, *map(self.kinds.index, self.recipe.kinds)])
            scores = 2 * exclusive(evidence.margins)
        best, codes = (
            np.zeros_like(evidence.valid, np.float32),
            np.full_like(evidence.valid, owners[0] + 1, np.uint8),
        )
        for owner, score in zip(owners[1:].tolist(), scores, strict=True):
            codes += (score > best) * (np.uint8(owner + 1) - codes)
            np.maximum(best, score, out=best)
        codes *= evidence.valid
        if mapping_unit > 1 and codes.size > mapping_unit and codes.min() < codes.max():
            codes = sieve(
                codes, mapping_unit, mask=None if evidence.valid.all() else evidence.valid
            )
        return Decision(codes if wanted is None else codes * wanted, scores, owners)


@dataclass(frozen=True)
class Decision:
    """`codes` is (rows, columns). `scores` are against the first of `owners`, which they omit."""

    codes: NDArray[np.uint8]
    scores: Planes
    owners: NDArray[np.intp]

    def confidence(self) -> Planes:
        """Return the share of the odds that each pixel's class has, or NaN where unobserved."""
        shares = softmax(
            np.concatenate([np.zeros((1, *self.codes.shape), np.float32), self.scores])
        )
        own = (shares * (self.owners[:, None, None] + 1 == self.codes)).sum(axis=0)
        return np.where(self.codes == UNOBSERVED, np.float32(np.nan), own.clip(0, 1))


def exclusive(margins: Planes) -> Planes:
    """Let each of (rules, ...) margins yield to those before it."""
    margins = margins.copy()
    for number in range(1, len(margins)):
        np.minimum(margins[number], -margins[:number].max(axis=0), out=margins[number])
    return margins
