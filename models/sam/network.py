"""SAM's weights, and how its two networks run on this machine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from ...cache import Cache
from ...options.encoder import Preset
from ...progress import Progress
from ..dense.dino import Network, loading
from ..dense.features import PatchEncoder
from ..encoders.device import best_device, gpu_lock
from ..encoders.hub import download
from ..encoders.runtime import cached_graph, cpu_session
from ..vectors import Vectors
from .image_encoder import PATCH, SIDE, WIDTHS, encode_picture
from .layers import Layers, Value
from .mask_decoder import PROMPT_WEIGHTS, decode_masks

NAME = "sam2.1-tiny"
PRESET = Preset(
    "sam2_hiera_tiny",
    "facebook/sam2.1-hiera-tiny",
    "model.safetensors",
    "de431c4043854a71d8101e17995dfe596bf101a5",  # pragma: allowlist secret
)
"""Under the Apache licence 2.0."""

Definition = Callable[..., list[Value]]
Shapes = Mapping[str, Sequence[int | str]]
Runner = Callable[..., list[Vectors]]
"""Takes a network's inputs in order, and returns its outputs. Any thread may call it."""

_ENCODER_INPUTS: Shapes = {"picture": [1, SIDE * PATCH, SIDE * PATCH, 3]}
_DECODER_INPUTS: Shapes = {
    "tokens": ["prompts", "cells", sum(WIDTHS)],
    "places": [1, "cells", WIDTHS[0]],
    "queries": ["prompts", "queries", WIDTHS[0]],
}


@dataclass(frozen=True)
class Sam:
    """`weights` has those that embed prompts."""

    encode: Runner
    decode: Runner
    weights: Mapping[str, Vectors]


def load_sam(progress: Progress) -> Sam:
    with loading:
        device = best_device(progress)
        return _sam(download(NAME, progress, PRESET), device)


@lru_cache(maxsize=1)
def _sam(path: Path, device: str) -> Sam:
    runner = integer_runner if device == "cpu" else partial(torch_runner, device=device)
    encode = runner(path, encode_picture, _ENCODER_INPUTS)
    decode = runner(path, decode_masks, _DECODER_INPUTS)
    return Sam(encode, decode, read_weights(path, PROMPT_WEIGHTS))


def read_weights(path: Path, prefixes: tuple[str, ...] = ("",)) -> dict[str, Vectors]:
    with safe_open(path, "numpy") as file:
        return {n: file.get_tensor(n) for n in file.keys() if n.startswith(prefixes)}  # noqa: SIM118


def integer_runner(path: Path, network: Definition, inputs: Shapes) -> Runner:
    def build() -> bytes:
        from ..encoders.onnx_graph import Graph

        graph = Graph()
        return graph.model(inputs, network(Layers(graph, read_weights(path)), *inputs))

    builders = sorted(Path(__file__).parent.glob("*.py"))
    session = cpu_session(cached_graph((PRESET.revision, network.__name__), builders, build))
    return lambda *values: list(session.run(None, dict(zip(inputs, values, strict=True))))


def torch_runner(path: Path, network: Definition, inputs: Shapes, device: str) -> Runner:
    import torch

    from .torch_operators import TorchOperators

    model = Layers(TorchOperators(device), read_weights(path))

    def run(*values: Vectors) -> list[Vectors]:
        with gpu_lock, torch.inference_mode():
            model.ops.start()
            outputs = network(model, *(torch.tensor(value, device=device) for value in values))
            return [output.cpu().numpy() for output in outputs]

    return run


def _load_encoder(progress: Progress) -> Network:
    encode = load_sam(progress).encode
    return lambda pictures: np.array([encode(p[None].astype(np.float32))[0] for p in pictures])


# At 1.6 MB a window, they would crowd all else out of the disk's cache. Those in memory last from
# one row of a search's blocks to the next.
SAM = PatchEncoder(_load_encoder, PATCH, SIDE, sum(WIDTHS), ("sam-1", PRESET.revision), Cache(96))
