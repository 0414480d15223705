"""The one file format of all that LandSift trains. See docs/model-format.md."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open

from ..errors import LandSiftError
from ..imagery.tile_grid import TileScale
from ..imagery.writing import write_atomically
from ..options.encoder import EncoderOptions
from ..options.scenes import MAX_CLASSES, MODEL_SUFFIX
from .encoders.base import TUNED
from .encoders.identity import EncoderIdentity, identify

FORMAT_VERSION = 2
HEADER_KEY = "landsift"
OUTLINES_KEY, FEATURES_KEY = "landsift-outlines", "landsift-features"
OBJECTS_KEY = "landsift-objects"
_USES = {
    OBJECTS_KEY: ("objects", "Find and count objects"),
    HEADER_KEY: ("tiles", "Classify scenes"),
    OUTLINES_KEY: ("outlines", "Outline from a few examples"),
    FEATURES_KEY: ("features", "Classify buildings and other features"),
}

_H = TypeVar("_H")
Tensors = dict[str, NDArray[Any]]
Kind = Literal["classifier", "statistics", "sums", "module", "hash", "vqvae"]
KINDS = {
    "classifier": "trained weights",
    "statistics": "statistics",
    "sums": "class sums",
    "module": "a few-shot module",
    "hash": "a learned hash",
    "vqvae": "a VQ-VAE",
}
_Count = Annotated[int, Field(ge=0, lt=2**40)]
_Epsilon = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Budget:
    """The differential privacy of a file.

    `total_epsilon` also counts the rounds before it. It is None if one of them was not private.
    """

    epsilon: _Epsilon
    delta: Annotated[float, Field(gt=0, lt=1)]
    total_epsilon: _Epsilon | None


@dataclass(frozen=True)
class Header:
    """What a file's tensors mean.

    Attributes:
        encoder: The pretrained encoder, without its path. The file may hold a trained version.
        counts: The examples of each class; in a private file, with noise.
        scale: The size of the tiles that it learnt from.
        frequencies: How many random Fourier features come before the head; 0 for none.
        round: How many rounds after the first exchange lie behind it.
        parent: The digest of the model that this round started from.
        privacy: None for a file that is not private.
    """

    kind: Kind
    encoder: EncoderIdentity
    classes: Annotated[tuple[str, ...], Field(max_length=MAX_CLASSES)]
    counts: tuple[_Count, ...]
    scale: TileScale | None = None
    frequencies: Annotated[int, Field(ge=0, le=8192)] = 0
    round: _Count = 0
    parent: str | None = None
    privacy: Budget | None = None
    version: int = FORMAT_VERSION

    def metadata(self) -> dict[str, str]:
        encoder = replace(self.encoder, checkpoint=None)
        portable = replace(self, encoder=encoder, version=FORMAT_VERSION)
        return {HEADER_KEY: TypeAdapter(Header).dump_json(portable).decode()}


@dataclass(frozen=True)
class ModelFile:
    """`tensors` leaves out the trained encoder, if `is_tuned` says that there is one."""

    path: Path
    header: Header
    tensors: Tensors
    is_tuned: bool

    def tensor(self, name: str, *shape: int | None) -> NDArray[np.float32]:
        """Return a tensor that must be there, of this shape. None allows any length."""
        found = self.tensors.get(name)
        if (
            found is None
            or found.ndim != len(shape)
            or any(
                size not in (None, actual) for size, actual in zip(shape, found.shape, strict=True)
            )
        ):
            raise damaged(self.path, f'"{name}" is missing or has another shape')
        return found.astype(np.float32, copy=False)

    def tuned_tensors(self) -> Tensors:
        return _read(self.path, tuned=True)[1]

    def pretrained(self, offered: EncoderIdentity) -> EncoderIdentity:
        """Return the encoder that the file names: `offered` if it is that one, else a preset."""
        wanted = self.header.encoder
        if offered.is_same(wanted):
            return offered
        if wanted.is_preset:
            return wanted
        raise LandSiftError(
            f'"{self.path.name}" was made with the encoder "{wanted.name}" ({wanted.architecture}, '
            f"revision {wanted.revision[:8]}), which is not here; give its checkpoint and "
            "architecture, or make the model again."
        )

    def encoder(self, offered: EncoderIdentity) -> EncoderIdentity:
        """Return the image encoder that the file's tensors fit."""
        if not self.is_tuned:
            return self.pretrained(offered)
        architecture = self.header.encoder.architecture
        return identify(EncoderOptions(checkpoint=str(self.path), architecture=architecture))


def read_keyed(path: Path, key: str, header: type[_H], newest: int) -> tuple[_H, Tensors]:
    """Read a model of pixels, features or objects, whose metadata has its header under `key`."""
    if not path.is_file():
        raise LandSiftError(f'The model "{path}" does not exist; check the path.')
    try:
        with safe_open(path, "numpy") as file:
            if (text := (metadata := file.metadata() or {}).get(key)) is None:
                raise _other_kind(path, metadata, key)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (version := json.loads(text)["version"]) > newest:
            raise LandSiftError(
                f'The model "{path}" has the newer format {version}; update LandSift to open it.'
            )
        return TypeAdapter(header).validate_json(text), tensors
    except (SafetensorError, OSError, ValidationError, ValueError, KeyError, TypeError) as error:
        raise damaged(path, "it is cut short, or its description cannot be read") from error


def _other_kind(path: Path, metadata: Mapping[str, str], wanted: str) -> LandSiftError:
    """Say which tool takes a file that lacks the key `wanted`."""
    for kind, tool in (_USES[key] for key in _USES if key in metadata):
        return LandSiftError(
            f'"{path.name}" is a model of {kind}, not of {_USES[wanted][0]}; give it to {tool}.'
        )
    return LandSiftError(
        f'"{path}" holds weights that LandSift did not write; choose one of its model files.'
    )


def damaged(path: Path, detail: str) -> LandSiftError:
    return LandSiftError(f'The model "{path}" is damaged ({detail}); get or make it again.')


def check_model_name(path: Path | None) -> None:
    if path and path.suffix.lower() != MODEL_SUFFIX:
        raise LandSiftError(
            f'The model is a safetensors file; end "{path.name}" in {MODEL_SUFFIX}.'
        )


def write_model(path: Path, header: Header, tensors: Mapping[str, NDArray[Any]]) -> None:
    plain = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    write_atomically(path, safetensors.numpy.save(plain, header.metadata()))


def read_model(path: str | os.PathLike[str]) -> ModelFile:
    path = Path(os.path.abspath(path))
    metadata, tensors, is_tuned = _read(path, tuned=False)
    if (header := parse_header(path, metadata)) is None:
        raise _other_kind(path, metadata, HEADER_KEY)
    for name, tensor in tensors.items():
        if not float(np.abs(tensor).max(initial=0)) < 1e15:  # More would overflow in use.
            raise damaged(path, f'"{name}" holds NaN or infinity, or a number as absurd')
    return ModelFile(path, header, tensors, is_tuned)


def parse_header(path: Path, metadata: Mapping[str, str]) -> Header | None:
    if HEADER_KEY not in metadata:
        return None
    try:
        if (version := json.loads(metadata[HEADER_KEY])["version"]) > FORMAT_VERSION:
            raise LandSiftError(
                f'The model "{path}" has the newer format {version}; update LandSift to open it.'
            )
        header = TypeAdapter(Header).validate_json(metadata[HEADER_KEY])
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise damaged(path, "its description cannot be read") from error
    if len(header.counts) != len(header.classes) or not (header.classes or header.kind == "vqvae"):
        raise damaged(path, "its classes and counts differ")
    return replace(header, encoder=replace(header.encoder, checkpoint=None))


def _read(path: Path, tuned: bool) -> tuple[dict[str, str], Tensors, bool]:
    if not path.is_file():
        raise LandSiftError(f'The model "{path}" does not exist; check the path.')
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            wanted = [n for n in names if HEADER_KEY in metadata and n.startswith(TUNED) == tuned]
            tensors = {name: file.get_tensor(name) for name in wanted}
    except (SafetensorError, OSError, TypeError) as error:
        raise LandSiftError(
            f'"{path}" is cut short or is not a model; choose a whole {MODEL_SUFFIX} file.'
        ) from error
    return metadata, tensors, any(name.startswith(TUNED) for name in names)
