"""A saved model of pixels or features, which runs no code. See docs/model-format.md."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import safetensors.numpy
from pydantic import Field

from ...errors import LandSiftError
from ...imagery.writing import write_atomically
from ...options.landcover import MAX_CLASSES
from ..dense.dino import IDENTITY, WIDTH
from ..model_file import OUTLINES_KEY, damaged, read_keyed
from ..physics.sampling import AFTER, BEFORE
from .classes import PRECEDENCE
from .linear import Linear
from .scene import TOKEN_FEATURES, Recipe
from .segmenter import ClassModel, Segmenter
from .spectra import SpectralRecipe

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Header:
    """`bands` is empty where rules alone decide, and `encoder` where no tokens count.

    Only a model of outlines has `hides_cloud`, and only one of features the last two.
    """

    version: int
    classes: Annotated[tuple[str, ...], Field(min_length=2, max_length=MAX_CLASSES)]
    rules: tuple[str, ...]
    background: int | None
    bands: dict[Literal["after", "before"], tuple[str, ...]]
    terrain: bool
    encoder: str
    hides_cloud: bool = False
    damaged: int | None = None
    patch: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


def write_segmenter(path: Path, model: Segmenter) -> None:
    write_class_model(path, OUTLINES_KEY, model, hides_cloud=model.hides_cloud)


def read_segmenter(path: Path) -> Segmenter:
    def width(recipe: Recipe) -> int:
        has_before = bool(recipe.spectra and BEFORE in recipe.spectra.bands)
        return recipe.spectral_width + (recipe.token_axes is not None) * (
            TOKEN_FEATURES + has_before
        )

    model, header = read_class_model(path, OUTLINES_KEY, width)
    return Segmenter(**vars(model), hides_cloud=header.hides_cloud)


def write_class_model(path: Path, key: str, model: ClassModel, **more: float | None) -> None:
    spectra, axes, tensors = model.recipe.spectra, model.recipe.token_axes, {}
    if spectra and model.linear:
        tensors = {name: getattr(spectra, name) for name in ("floors", "centres", "spreads")}
        tensors |= vars(model.linear) | ({} if axes is None else {"token_axes": axes})
    header = {
        "version": FORMAT_VERSION,
        "classes": model.names,
        "rules": model.kinds,
        "background": model.background,
        "bands": spectra.bands if spectra else {},
        "terrain": bool(spectra and spectra.has_terrain),
        "encoder": "" if axes is None else IDENTITY.revision,
    }
    plain = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    write_atomically(path, safetensors.numpy.save(plain, {key: json.dumps(header | more)}))


def read_class_model(
    path: Path, key: str, width: Callable[[Recipe], int]
) -> tuple[ClassModel, Header]:
    """`width` says how many weights a row must have."""
    header, tensors = read_keyed(path, key, Header, FORMAT_VERSION)
    rules, count = [rule for rule in header.rules if rule], len(header.classes)
    kinds = tuple(kind for kind in PRECEDENCE if kind in rules)
    backgrounds = [*range(count), None] if header.bands else [*range(count)]
    if (
        len(header.rules) != count
        or len(kinds) != len(rules)
        or header.background not in backgrounds
    ):
        raise damaged(path, "its classes and rules differ")
    if not header.bands:
        return ClassModel(header.classes, header.rules, header.background, Recipe(kinds)), header
    if header.encoder not in ("", IDENTITY.revision):
        raise LandSiftError(f'"{path.name}" was made with another encoder; make the model again.')

    def tensor(name: str, *shape: int) -> np.ndarray:
        if name not in tensors or tensors[name].shape != shape:
            raise damaged(path, f'"{name}" is missing or has another shape')
        if not np.abs(tensors[name]).max(initial=0) < 1e15:
            raise damaged(path, f'"{name}" holds NaN or infinity')
        return tensors[name].astype(np.float32)

    bands: dict[str, tuple[str, ...]] = {AFTER: header.bands.get("after", ())}
    bands |= {BEFORE: header.bands["before"]} if BEFORE in header.bands else {}
    floors = tensor("floors", sum(map(len, bands.values())))
    planes = SpectralRecipe(bands, header.terrain, floors, floors, floors).count
    scaling = (tensor(name, planes) for name in ("centres", "spreads"))
    spectra = SpectralRecipe(bands, header.terrain, floors, *scaling)
    axes = tensor("token_axes", 1 + TOKEN_FEATURES, WIDTH) if header.encoder else None
    recipe = Recipe(kinds, spectra, axes)
    rows = max(np.size(tensors.get("owners", ())), 1)
    owners = tensor("owners", rows).astype(np.intp)
    if not 0 <= owners.min() <= owners.max() < count or not spectra.spreads.all():
        raise damaged(path, "its weights do not fit its classes")
    linear = Linear(tensor("weights", rows, width(recipe)), tensor("biases", rows), owners)
    return ClassModel(header.classes, header.rules, header.background, recipe, linear), header
