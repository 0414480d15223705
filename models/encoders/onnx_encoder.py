"""CLIP's ViT-B on a CPU through ONNX Runtime: the tuned path."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cores import core_count
from ..vectors import Vectors
from .base import MAX_STREAMS, combine
from .identity import EncoderIdentity
from .runtime import cached_graph, cpu_session

# One chip's matrices are small, so further threads would mostly wait for each other.
_MAX_THREADS_PER_CHIP = 4


class OnnxEncoder:
    # Chips share a range when rounded to 8 bits, so another size changes embeddings slightly.
    batch = 8
    runs_on = "CPU in 8-bit precision"
    is_approximate = True

    def __init__(self, identity: EncoderIdentity, weights: Path, bulk: bool) -> None:
        self.streams = min(core_count(), MAX_STREAMS) if bulk else 1
        threads = 1 if bulk else min(core_count(), _MAX_THREADS_PER_CHIP)
        self._session = cpu_session(_cached_graph(identity, weights), threads)
        self.size: int = self._session.get_inputs()[0].shape[1]

    def embed(self, chips: NDArray[np.uint8]) -> Vectors:
        summary, *token_means = self._session.run(None, {"chips": chips})
        return combine(summary, token_means)


def _cached_graph(identity: EncoderIdentity, weights: Path) -> Path:
    def build() -> bytes:
        from .vit_graph import build_vit

        return build_vit(
            _read_tower(identity, weights), identity.architecture.endswith("-quickgelu")
        )

    builder = Path(__file__).with_name("vit_graph.py")
    return cached_graph((identity.architecture, identity.revision), [builder], build)


def _read_tower(identity: EncoderIdentity, weights: Path) -> dict[str, Any]:
    if identity.checkpoint:  # open_clip knows the many layouts of other people's files.
        from .networks import load_network

        tower = load_network(identity.architecture, weights).module.state_dict()
        return {name: tensor.numpy() for name, tensor in tower.items()}

    from safetensors import safe_open

    with safe_open(weights, "numpy") as file:
        names = [name for name in file.keys() if name.startswith("visual.")]  # noqa: SIM118
        return {name.removeprefix("visual."): file.get_tensor(name) for name in names}
