"""Build the image network of an open_clip or timm architecture from a weights file."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import open_clip
import timm
import torch
from open_clip.utils import to_2tuple
from safetensors import safe_open

from ...errors import LandSiftError
from ...options.encoder import PRESETS
from .base import TUNED
from .checkpoints import fill_network

# DINOv2's own 518 px would cost seven times as much, for tiles that are mostly smaller.
_TIMM_SIZE = 224
_MODEST = {preset.architecture for preset in PRESETS.values()}
_NO_TEXT = {"layers": 1, "vocab_size": 1}


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    unused: tuple[str, ...] = ()
    """The parts of its weights file that are not in it."""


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
    with reading_weights(architecture, weights):
        if (
            architecture not in _MODEST
            and _count_weights(load, architecture) > weights.stat().st_size
        ):
            raise EOFError  # Or a stranger's small file could have a vast network built.
        if tower := _tuned_tower(weights):
            network = load(architecture, None)
            network.module.load_state_dict(tower)
            return network
        return load(architecture, weights)


@contextmanager
def reading_weights(architecture: str, weights: Path) -> Iterator[None]:
    """Turn a loader's failure into a message that names the file."""
    try:
        yield
    except (LandSiftError, MemoryError):
        raise
    except Exception as error:  # The loaders raise a dozen kinds for a file that does not fit.
        raise LandSiftError(
            f'"{weights}" does not hold plain weights for {architecture}; '
            "check that the file is whole, and name the architecture that it was trained with."
        ) from error


def _count_weights(load: Callable[[str, None], Network], architecture: str) -> int:
    """Count without taking memory. A few networks compute their own shape, and count as none."""
    with suppress(RuntimeError), torch.device("meta"):
        return sum(tensor.numel() for tensor in load(architecture, None).module.parameters())
    return 0


def _tuned_tower(weights: Path) -> dict[str, torch.Tensor]:
    """Return the image network inside a model file of our own; nothing for any other file."""
    if weights.suffix.lower() != ".safetensors":
        return {}
    with safe_open(weights, "pt") as file:
        names = [name for name in file.keys() if name.startswith(TUNED)]  # noqa: SIM118
        return {name.removeprefix(TUNED): file.get_tensor(name) for name in names}


def clip_model(architecture: str, weights: Path, part: str) -> Any:
    """Return an open_clip model of which at least the "visual" or the "text" `part` is loaded."""
    settings = (open_clip.get_model_config(architecture) or {}).get("text_cfg", {})
    # open_clip knows the layouts of published models, but would fetch this text network's.
    with suppress(AssertionError, AttributeError, LookupError, RuntimeError, StopIteration):
        if "hf_model_name" not in settings:
            return open_clip.create_model(architecture, str(weights), weights_only=True)
    only_visual = {"text_cfg": _NO_TEXT} if part == "visual" else {}
    model = open_clip.create_model(architecture, **only_visual)
    if part == "text":
        model.visual = torch.nn.Identity()
    fill_network(model if part == "text" else model.visual, weights)
    return model


def _open_clip(architecture: str, weights: Path | None) -> Network:
    if weights:
        model = clip_model(architecture, weights, "visual")
    else:
        device = torch.get_default_device()
        model = open_clip.create_model(architecture, device=device, text_cfg=_NO_TEXT)
    # A bare weights file does not say how to normalise; the architecture's own release does.
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    release = open_clip.get_pretrained_cfg(architecture, tags[0]) if tags else {}
    settings = model.visual.preprocess_cfg | release
    size, _ = to_2tuple(model.visual.image_size)
    return Network(model.visual, size, settings["mean"], settings["std"])


def _timm(architecture: str, weights: Path | None) -> Network:
    resize = {"img_size": _TIMM_SIZE} if "dinov2" in architecture else {}
    model = timm.create_model(architecture, num_classes=0, **resize)
    unused: tuple[str, ...] = ()
    if weights:  # timm's own loading passes over tensors that do not match, without a word.
        family = sys.modules[type(model).__module__]
        convert = getattr(family, "checkpoint_filter_fn", lambda state, _: state)
        rename = getattr(family, "_filter_torchvision_pretrained", dict)
        unused = fill_network(model, weights, lambda state: convert(rename(state), model))
    settings = timm.data.resolve_model_data_config(model)
    size = _TIMM_SIZE if resize else settings["input_size"][-1]
    return Network(model, size, settings["mean"], settings["std"], unused)
