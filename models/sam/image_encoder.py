"""SAM's image encoder: Hiera (Ryali et al. 2023) and a feature pyramid, on a small window."""

from __future__ import annotations

import numpy as np

from ..encoders.base import IMAGENET_MEAN, IMAGENET_STD
from ..vectors import Vectors
from .layers import Layers, Value

PATCH = 16
SIDE = 28
"""Patches along a window: the smallest multiple of Hiera's own windows that leaves a margin."""
WIDTHS = (256, 4 * 64, 16 * 32)
"""A token holds its patch's embedding, and the detail of its quarters and of their quarters."""

# Each block's window of attention, in its input's cells. The three of `SIDE` see the whole picture.
_WINDOWS = (8, 8, 4, 4, 14, SIDE, 14, SIDE, 14, SIDE, 14, 7)
_HEAD_WIDTH = 96


def encode_picture(model: Layers, picture: Value) -> list[Value]:
    """Turn (1, 448, 448, 3) values from 0 to 255 into (28, 28, 1024) tokens."""
    ops, backbone = model.ops, model.under("vision_encoder.backbone")
    x, side, stages = _embed(backbone, picture), 4 * SIDE, {}
    for number, window in enumerate(_WINDOWS):
        x, side = _block(backbone.under(f"blocks.{number}"), x, side, window)
        stages[side] = x
    neck, decoder = model.under("vision_encoder.neck.convs"), model.under("mask_decoder")
    coarse = ops.Reshape(neck.linear("0", stages[SIDE // 2]), [SIDE // 2, 1, SIDE // 2, 1, -1])
    embedding = ops.Reshape(neck.linear("1", stages[SIDE]), [SIDE // 2, 2, SIDE // 2, 2, -1])
    # The decoder expects to be told that there is no earlier frame and no earlier mask.
    absent = model["no_memory_embedding"] + model["prompt_encoder.no_mask_embed.weight"]
    parts = [ops.Add(ops.Add(embedding, coarse), absent.ravel())]
    for level, name, split in (("2", "conv_s1", 1), ("3", "conv_s0", 2)):
        inner, outer = neck[f"{level}.weight"][..., 0, 0], decoder[f"{name}.weight"][..., 0, 0]
        bias = outer @ neck[f"{level}.bias"] + decoder[f"{name}.bias"]
        detail = ops.Add(ops.MatMul(stages[2 * split * SIDE], (outer @ inner).T), bias)
        detail = ops.Reshape(detail, [SIDE, 2, split, SIDE, 2, -1])
        parts.append(ops.Transpose(detail, perm=[0, 3, 1, 4, 2, 5]))
    return [ops.Concat(*(ops.Reshape(part, [SIDE, SIDE, -1]) for part in parts), axis=2)]


def _embed(backbone: Layers, picture: Value) -> Value:
    ops, patches = backbone.ops, backbone.under("patch_embed.projection")
    x = ops.Add(ops.Mul(picture, 1 / (255 * IMAGENET_STD)), -IMAGENET_MEAN / IMAGENET_STD)
    x = ops.Transpose(x, perm=[0, 3, 1, 2])
    x = ops.Conv(x, patches["weight"], patches["bias"], strides=[4, 4], pads=[3] * 4)
    return ops.Add(ops.Transpose(x, perm=[0, 2, 3, 1]), _positions(backbone))


def _positions(backbone: Layers) -> Vectors:
    side, [planes], [tile] = 4 * SIDE, backbone["pos_embed"], backbone["pos_embed_window"]
    resize = _bicubic(planes.shape[1], side)
    positions = resize @ planes @ resize.T + np.tile(tile, (side // 8, side // 8))
    return np.asarray(positions.transpose(1, 2, 0), np.float32)


def _bicubic(old: int, new: int) -> Vectors:
    """Return (new, old) weights of PyTorch's kernel, which is sharper than Pillow's."""
    places, a = np.arange(-2, old + 2), -0.75
    x = np.abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - places)
    near, far = ((a + 2) * x - a - 3) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4)
    return np.asarray(np.select([x < 1, x < 2], [near, far]) @ np.eye(old)[places.clip(0, old - 1)])


def _block(block: Layers, x: Value, side: int, window: int) -> tuple[Value, int]:
    """Return (1, side, side, width) and its side. The first block of a stage halves the side."""
    ops, width, across = block.ops, len(block["attn.proj.bias"]), side // window
    normal, halves = block.norm("layer_norm1", x), "proj.weight" in block
    tiled = ops.Transpose(ops.Reshape(normal, [across, window, across, -1]), perm=[0, 2, 1, 3])
    tiled = ops.Reshape(tiled, [across**2, window**2, -1])
    # Three products are quicker than one that must be split.
    thirds = zip(
        *(np.split(block[f"attn.qkv.{part}"], 3) for part in ("weight", "bias")), strict=True
    )
    query, key, value = (ops.linear(tiled, weight, bias) for weight, bias in thirds)
    if halves:
        side, window = side // 2, window // 2
        x = ops.Reshape(_pool(ops, block.linear("proj", normal), side, width), [1, side, side, -1])
        query = ops.Reshape(_pool(ops, query, window, width), [across**2, window**2, -1])
    mixed = ops.MultiHeadAttention(query, key, value, num_heads=width // _HEAD_WIDTH)
    mixed = ops.Transpose(ops.Reshape(mixed, [across, across, window, -1]), perm=[0, 2, 1, 3])
    x = ops.Add(x, block.linear("attn.proj", ops.Reshape(mixed, [1, side, side, -1])))
    return ops.Add(x, block.perceptron("mlp", block.norm("layer_norm2", x), "Gelu")), side


def _pool(ops: Value, x: Value, side: int, width: int) -> Value:
    """Keep the largest of each 2 x 2 cells, which leaves rows of `side`."""
    rows = ops.Max(*ops.Split(ops.Reshape(x, [-1, 2, 2 * side * width]), axis=1, outputs=2))
    return ops.Max(*ops.Split(ops.Reshape(rows, [-1, 2, width]), axis=1, outputs=2))
