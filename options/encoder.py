"""The pretrained networks that turn tiles into vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..errors import LandSiftError
from .ranges import check_choice

RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class Family:
    """Encoders that take the same input, and run by the same code.

    Attributes:
        preprocessing: Stored with embeddings. Change it with anything that changes them.
        module: The file in `models/encoders` whose `load` returns the encoder.
        bands: The roles of the bands that it wants. `RGB` comes as a stretched 8-bit picture,
            and any others as reflectance.
        dense: It runs once over big windows, so that overlapping tiles share the work.
    """

    preprocessing: str
    module: str
    bands: tuple[str, ...] = RGB
    dense: bool = False


PER_TILE = Family("rgb8-bicubic-texture-1", "torch_encoder")
DENSE = Family("rgb8-bicubic-dense-2", "dense_encoder", dense=True)
DENSE_1 = replace(DENSE, preprocessing="rgb8-bicubic-dense-1")
"""No preset has it, but stored indexes and model files of `fast` do."""


@dataclass(frozen=True)
class Preset:
    """Weights on huggingface.co, pinned to a commit."""

    architecture: str
    repository: str
    file: str
    revision: str
    family: Family = PER_TILE


_OPEN_CLIP, _TIMM = "open_clip_model.safetensors", "model.safetensors"

PRESETS = {
    "clip-vit-b32": Preset(
        "ViT-B-32-quickgelu",
        "timm/vit_base_patch32_clip_224.openai",
        _OPEN_CLIP,
        "a6f597a30f7b82c51704746581f9a4e41421e878",  # pragma: allowlist secret
    ),
    "clip-vit-b16": Preset(
        "ViT-B-16-quickgelu",
        "timm/vit_base_patch16_clip_224.openai",
        _OPEN_CLIP,
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",  # pragma: allowlist secret
    ),
    "siglip2-b16": Preset(
        "ViT-B-16-SigLIP2-256",
        "timm/ViT-B-16-SigLIP2-256",
        _OPEN_CLIP,
        "fb14461786ff5cd7b18210817522546f28c7143a",  # pragma: allowlist secret
    ),
    "dinov2-s14": Preset(
        "vit_small_patch14_dinov2.lvd142m",
        "timm/vit_small_patch14_dinov2.lvd142m",
        _TIMM,
        "4610ca143709d58a633b6397a74412c2c3842454",  # pragma: allowlist secret
    ),
    "densenet121": Preset(
        "densenet121.tv_in1k",
        "timm/densenet121.tv_in1k",
        _TIMM,
        "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b",  # pragma: allowlist secret
    ),
    "resnet18": Preset(
        "resnet18.a1_in1k",
        "timm/resnet18.a1_in1k",
        _TIMM,
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",  # pragma: allowlist secret
    ),
}
PRESETS["fast"] = replace(PRESETS["resnet18"], family=DENSE)


@dataclass(frozen=True)
class EncoderOptions:
    """Which network encodes, and how exactly.

    Attributes:
        name: A key of `PRESETS`.
        checkpoint: A local weights file to use instead of downloading.
        architecture: The open_clip or timm model that `checkpoint` fits, if not the preset's.
        full_precision: Compute in 32-bit floats, without the faster approximations.
    """

    name: str = next(iter(PRESETS))
    checkpoint: str | None = None
    architecture: str | None = None
    full_precision: bool = False

    def __post_init__(self) -> None:
        check_choice("encoder", self.name, PRESETS)
        if self.architecture and not self.checkpoint:
            raise LandSiftError(
                f'The architecture "{self.architecture}" comes without weights; '
                "choose its checkpoint file too."
            )
