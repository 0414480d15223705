"""Build the image network of an open_clip or timm architecture from a weights file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import open_clip
import timm
import torch
from safetensors import SafetensorError, safe_open

from ...errors import LandSiftError
from ..refusal import Refusal
from .base import TUNED

_TIMM_SIZE = 224


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]


def load_network(architecture: str, weights: Path) -> Network:
    """Both libraries read weights only, so a checkpoint cannot run code."""
    if architecture in open_clip.list_models():
        load = _open_clip
    elif ":" not in architecture and timm.is_model(architecture):  # "hf-hub:" would download.
        load = _timm
    else:
        raise LandSiftError(
            f'There is no architecture "{architecture}"; '
            'give a model name of open_clip or timm, such as "ViT-B-32".'
        )
    try:
        if tuned := _tuned_tower(weights):
            network = load(architecture, None)
            network.module.load_state_dict(tuned)
            return network
        return load(architecture, weights)
    except (
        AssertionError,
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        SafetensorError,
        Refusal,
    ) as error:
        raise LandSiftError(
            f'"{weights}" does not hold plain weights for {architecture}; '
            "check that the file is whole, and name the architecture that it was trained with."
        ) from error


def _tuned_tower(weights: Path) -> dict[str, torch.Tensor]:
    """Return the image network inside a model file of our own; nothing for any other file."""
    if weights.suffix.lower() != ".safetensors":
        return {}
    with safe_open(weights, "pt") as file:
        names = [name for name in file.keys() if name.startswith(TUNED)]  # noqa: SIM118
        return {name.removeprefix(TUNED): file.get_tensor(name) for name in names}


def _open_clip(architecture: str, weights: Path | None) -> Network:
    model = open_clip.create_model(
        architecture, weights and str(weights), pretrained_text=False, weights_only=True
    )
    # A bare weights file does not say how to normalise; the architecture's own release does.
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    release = open_clip.get_pretrained_cfg(architecture, tags[0]) if tags else {}
    settings = model.visual.preprocess_cfg | release
    return Network(model.visual, model.visual.image_size[0], settings["mean"], settings["std"])


def _timm(architecture: str, weights: Path | None) -> Network:
    # DINOv2's own 518 px would cost seven times as much, for tiles that are mostly smaller.
    resize = {"img_size": _TIMM_SIZE} if "dinov2" in architecture else {}
    model = timm.create_model(
        architecture,
        pretrained=weights is not None,
        pretrained_cfg_overlay={"file": str(weights), "custom_load": False},
        num_classes=0,
        **resize,
    )
    settings = timm.data.resolve_model_data_config(model)
    size = _TIMM_SIZE if resize else settings["input_size"][-1]
    return Network(model, size, settings["mean"], settings["std"])
