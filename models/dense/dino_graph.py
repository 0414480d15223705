"""DINOv2-S as an ONNX graph that multiplies 8-bit integers, written straight from its weights."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from onnx import TensorProto
from PIL import Image

from ..encoders.base import IMAGENET_MEAN, IMAGENET_STD
from ..encoders.onnx_graph import Graph
from ..vectors import Vectors
from .dino import PATCH, WIDTH

_DEPTH, _HEADS = 12, 6


def build_dino(weights: Mapping[str, Vectors], side: int) -> bytes:
    """Return a model from (n, side x 14, side x 14, 3) bytes to (n, 1 + side², 384) tokens."""
    graph = Graph()
    x = _embed(graph, weights, side)
    for number in range(_DEPTH):
        prefix = f"blocks.{number}."
        block = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        packed = _normalised_linear(graph, x, block, "norm1", "attn.qkv")
        mixed = graph.MultiHeadAttention(*graph.Split(packed, axis=2, outputs=3), num_heads=_HEADS)
        x = graph.Add(x, _scaled_linear(graph, mixed, block, "attn.proj", "ls1"))
        hidden = graph.Gelu(_normalised_linear(graph, x, block, "norm2", "mlp.fc1"))
        x = graph.Add(x, _scaled_linear(graph, hidden, block, "mlp.fc2", "ls2"))
    x = graph.LayerNormalization(x, weights["norm.weight"], weights["norm.bias"], epsilon=1e-6)
    return graph.serialise("pictures", ["batch", side * PATCH, side * PATCH, 3], [x])


def _embed(graph: Graph, weights: Mapping[str, Vectors], side: int) -> str:
    kernel = weights["patch_embed.proj.weight"].transpose(0, 2, 3, 1) / IMAGENET_STD
    [positions] = weights["pos_embed"]
    offsets = np.vstack(
        [positions[0] + weights["cls_token"].ravel(), _resized(positions[1:], side)]
    )
    offsets[1:] += weights["patch_embed.proj.bias"] - (kernel * IMAGENET_MEAN).sum(axis=(1, 2, 3))
    cells = graph.Reshape("pictures", [0, side, PATCH, side, PATCH * 3])
    cells = graph.Reshape(graph.Transpose(cells, perm=[0, 1, 3, 2, 4]), [0, side * side, -1])
    x = graph.MatMul(graph.Cast(cells, to=TensorProto.FLOAT), kernel.reshape(WIDTH, -1).T / 255)
    return str(graph.Add(graph.Pad(x, [0, 1, 0, 0, 0, 0]), offsets))


def _resized(positions: Vectors, side: int) -> Vectors:
    """Fit the (n², width) position embeddings to another grid, by timm's antialiased bicubic."""
    planes = positions.T.reshape(WIDTH, math.isqrt(len(positions)), -1)
    size, bicubic = (side, side), Image.Resampling.BICUBIC
    return np.array(
        [np.asarray(Image.fromarray(p).resize(size, bicubic)).ravel() for p in planes]
    ).T


def _normalised_linear(
    graph: Graph, x: str, block: Mapping[str, Vectors], norm: str, layer: str
) -> str:
    """Move part of the loud channels' scale into the weights (Xiao et al., SmoothQuant)."""
    gain, shift, weight = block[f"{norm}.weight"], block[f"{norm}.bias"], block[f"{layer}.weight"]
    scale = ((np.abs(gain) + np.abs(shift) / 3 + 1e-3) / (np.abs(weight).max(axis=0) + 1e-6)) ** 0.5
    x = graph.LayerNormalization(x, gain / scale, shift / scale, epsilon=1e-6)
    return graph.linear(x, weight * scale, block[f"{layer}.bias"])


def _scaled_linear(
    graph: Graph, x: str, block: Mapping[str, Vectors], layer: str, scale: str
) -> str:
    gamma = block[f"{scale}.gamma"]
    weight, bias = block[f"{layer}.weight"], block[f"{layer}.bias"]
    return graph.linear(x, gamma[:, None] * weight, gamma * bias)
