"""Build the image network of an open_clip or timm architecture from a weights file."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from pathlib import Path

import open_clip
import timm
import torch
from safetensors import SafetensorError

from ...errors import LandSiftError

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
        return load(architecture, weights)
    except (
        AssertionError,
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        SafetensorError,
        pickle.UnpicklingError,
    ) as error:
        raise LandSiftError(
            f'"{weights}" does not hold plain weights for {architecture}; '
            "check that the file is whole, and name the architecture that it was trained with."
        ) from error


def _open_clip(architecture: str, weights: Path) -> Network:
    model = open_clip.create_model(architecture, pretrained=str(weights), weights_only=True)
    # A bare weights file does not say how to normalise; the architecture's own release does.
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    release = open_clip.get_pretrained_cfg(architecture, tags[0]) if tags else {}
    settings = model.visual.preprocess_cfg | release
    return Network(model.visual, model.visual.image_size[0], settings["mean"], settings["std"])


def _timm(architecture: str, weights: Path) -> Network:
    # DINOv2's own 518 px would cost seven times as much, for tiles that are mostly smaller.
    resize = {"img_size": _TIMM_SIZE} if "dinov2" in architecture else {}
    model = timm.create_model(
        architecture,
        pretrained=True,
        pretrained_cfg_overlay={"file": str(weights), "custom_load": False},
        num_classes=0,
        **resize,
    )
    settings = timm.data.resolve_model_data_config(model)
    size = _TIMM_SIZE if resize else settings["input_size"][-1]
    return Network(model, size, settings["mean"], settings["std"])
