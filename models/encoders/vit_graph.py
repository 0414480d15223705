"""CLIP's ViT-B image tower as an ONNX graph that is cheap on a CPU.

It saves work in three ways: the blocks multiply 8-bit integers; late blocks merge tokens that
have become alike (after Bolya et al. 2023, "Token Merging"); and the last block computes only
the class token. Writing the graph from the weights takes a second and does not import torch.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors
from .base import texture_blocks
from .onnx_graph import WEIGHT_LIMIT, Graph

# The blocks, token width and attention heads of ViT-B.
_DEPTH, _WIDTH, _HEADS = 12, 768, 12
# The mean and standard deviation with which CLIP normalises RGB values from 0 to 1.
_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
# The share of all tokens left after each block's attention. Earlier merging loses detail.
_TOKENS_KEPT = {7: 0.72, 8: 0.56, 9: 0.42}
# OpenAI's CLIP was trained with x * sigmoid(1.702 x) in place of GELU.
_QUICK_GELU_SLOPE = 1.702
# GELU never falls below -0.17, so with this floor a token's maximum bounds its magnitude.
_MIN_PEAK = 0.5
# The share of the imbalance between activations and weights, in the exponent, that moves into the
# weights. More rounds activations better, and the 7-bit weights worse.
_SMOOTHING = 0.3
# Added to cosines, which span 2: the first rules a pair out, and the second is lower still.
_NO_MERGE, _MASKED = -4, -16.0


def build_vit(weights: Mapping[str, Vectors], quick_gelu: bool) -> bytes:
    """Return a model from RGB bytes to the arguments of `base.combine`."""
    return _Builder(weights, quick_gelu).build()


@dataclass(frozen=True)
class _Tokens:
    """`values` is (batch, count, width); `sizes` (batch, 1, count) counts the patches merged."""

    values: str
    count: int
    sizes: str | None = None


class _Builder:
    def __init__(self, weights: Mapping[str, Vectors], quick_gelu: bool) -> None:
        self._graph, self._weights, self._quick_gelu = Graph(), weights, quick_gelu

    def build(self) -> bytes:
        graph, weights = self._graph, self._weights
        total, patch = len(weights["positional_embedding"]), weights["conv1.weight"].shape[-1]
        side = math.isqrt(total - 1)
        tokens, token_means = _Tokens(self._embed("chips", side, patch), total), []
        for number in range(_DEPTH):
            block = f"transformer.resblocks.{number}"
            tokens = self._attend(tokens, block, class_only=number == _DEPTH - 1)
            if number in _TOKENS_KEPT:
                tokens = self._merge(tokens, round(total * _TOKENS_KEPT[number]))
            tokens = replace(tokens, values=self._feed_forward(tokens.values, block))
            if number in texture_blocks(_DEPTH):
                token_means.append(self._pool(tokens))
        class_token = graph.Flatten(self._normalise(tokens.values, "ln_post"))
        summary = graph.MatMul(class_token, weights["proj"])
        shape = ["batch", side * patch, side * patch, 3]
        return graph.serialise("chips", shape, [summary, *token_means])

    def _embed(self, pixels: str, side: int, patch: int) -> str:
        """The pixels are integers already, so only the weights are rounded."""
        graph, weights = self._graph, self._weights
        integers, step = _dithered(weights["conv1.weight"].transpose(0, 2, 3, 1) / _STD)
        offsets = weights["positional_embedding"].copy()
        offsets[0] += weights["class_embedding"]
        offsets[1:] -= step * (integers * _MEAN).sum(axis=(1, 2, 3))
        cells = graph.Reshape(pixels, [0, side, patch, side, patch * 3])
        cells = graph.Reshape(graph.Transpose(cells, perm=[0, 1, 3, 2, 4]), [0, side * side, -1])
        x = graph.MatMulIntegerToFloat(cells, integers.reshape(_WIDTH, -1).T, 1 / 255, step)
        return self._normalise(graph.Add(graph.Pad(x, [0, 1, 0, 0, 0, 0]), offsets), "ln_pre")

    def _attend(self, tokens: _Tokens, block: str, class_only: bool) -> _Tokens:
        graph, x, count = self._graph, tokens.values, tokens.count
        packed = graph.linear(*self._smoothed(x, f"{block}.ln_1", f"{block}.attn.in_proj_"))
        query, key, value = graph.Split(packed, axis=2, outputs=3)
        if class_only:
            x, query, count = graph.Gather(x, [0], axis=1), graph.Gather(query, [0], axis=1), 1
        bias = ""
        if tokens.sizes:  # A merged token draws the attention of all its patches.
            bias = graph.Expand(graph.Unsqueeze(graph.Log(tokens.sizes), [1]), [1, 1, count, 1])
        mixed = graph.MultiHeadAttention(query, key, value, "", "", bias, num_heads=_HEADS)
        update = graph.linear(mixed, *self._parameters(f"{block}.attn.out_proj."))
        return replace(tokens, values=graph.Add(x, update), count=count)

    def _feed_forward(self, x: str, block: str) -> str:
        graph = self._graph
        inputs, weight, bias = self._smoothed(x, f"{block}.ln_2", f"{block}.mlp.c_fc.")
        peak = graph.ReduceMax(graph.Abs(inputs), axes=[-1])
        hidden = self._linear_by_token(inputs, weight, bias, peak)
        hidden = (
            graph.QuickGelu(hidden, alpha=_QUICK_GELU_SLOPE)
            if self._quick_gelu
            else graph.Gelu(hidden)
        )
        peak = graph.Max(graph.ReduceMax(hidden, axes=[-1]), _MIN_PEAK)
        update = self._linear_by_token(hidden, *self._parameters(f"{block}.mlp.c_proj."), peak)
        return str(graph.Add(x, update))

    def _merge(self, tokens: _Tokens, count: int) -> _Tokens:
        """Keep the tokens least like an earlier one; average each other into its nearest."""
        graph, square = self._graph, (tokens.count, tokens.count)
        directions = graph.LpNormalization(tokens.values, axis=-1)
        penalty = np.zeros(square)  # The class token stays first, and alone.
        penalty[0, 1:] = penalty[1:, 0] = _NO_MERGE
        similarity = graph.MatMul(directions, graph.Transpose(directions, perm=[0, 2, 1]))
        similarity = graph.Add(similarity, penalty + np.eye(tokens.count))
        to_earlier = graph.Add(similarity, np.triu(np.full(square, _MASKED)))
        redundancy = graph.ReduceMax(to_earlier, axes=[-1], keepdims=0)
        _, survivors = graph.TopK(redundancy, [count], largest=0, outputs=2)
        to_survivors = graph.GatherND(similarity, graph.Unsqueeze(survivors, [2]), batch_dims=1)
        assignment = graph.Hardmax(to_survivors, axis=1)
        if tokens.sizes:
            assignment = graph.Mul(assignment, tokens.sizes)
        sizes = graph.ReduceSum(assignment, [2])
        values = graph.MatMul(graph.Div(assignment, sizes), tokens.values)
        return _Tokens(values, count, graph.Transpose(sizes, perm=[0, 2, 1]))

    def _pool(self, tokens: _Tokens) -> str:
        """Sum over all patches, which differs from their mean only in length."""
        graph = self._graph
        x = graph.LayerNormalization(tokens.values, np.ones(_WIDTH))
        return str(graph.Flatten(graph.MatMul(tokens.sizes or np.ones((1, tokens.count)), x)))

    def _smoothed(self, x: str, norm: str, layer: str) -> tuple[str, Vectors, Vectors]:
        """Return the normalised input, the weight and the bias of a linear layer.

        Part of the outlier channels' scale moves into the weight (Xiao et al., SmoothQuant).
        """
        (gain, shift), (weight, bias) = self._parameters(f"{norm}."), self._parameters(layer)
        # A channel peaks at about three times its gain, plus its shift. This is a third of that.
        magnitude = np.abs(gain) + np.abs(shift) / 3 + 1e-3
        scale = (magnitude / (np.abs(weight).max(axis=0) + 1e-6)) ** _SMOOTHING
        return self._graph.LayerNormalization(x, gain / scale, shift / scale), weight * scale, bias

    def _linear_by_token(self, x: str, weight: Vectors, bias: Vectors, peak: str) -> str:
        """Dividing each token by its `peak` keeps small ones precise. Attention gains nothing."""
        graph = self._graph
        return str(graph.Add(graph.Mul(graph.linear(graph.Div(x, peak), weight), peak), bias))

    def _normalise(self, x: str, norm: str) -> str:
        return str(self._graph.LayerNormalization(x, *self._parameters(f"{norm}.")))

    def _parameters(self, prefix: str) -> tuple[Vectors, Vectors]:
        return self._weights[f"{prefix}weight"], self._weights[f"{prefix}bias"]


def _dithered(kernel: Vectors) -> tuple[NDArray[np.int8], Vectors]:
    """Round a (filters, rows, columns, bands) kernel to integers, and a step for each filter.

    Plain rounding of these weights costs more accuracy than that of all the others. Rounding their
    running sums instead moves the error into the finest detail, of which images have little.
    """
    # An integer is the sum of four rounded values, so it may be two off.
    step = np.abs(kernel).max(axis=(1, 2, 3)) / (WEIGHT_LIMIT - 2) + 1e-12
    sums = (kernel / step[:, None, None, None]).cumsum(axis=1, dtype=float).cumsum(axis=2).round()
    return np.diff(np.diff(sums, axis=1, prepend=0), axis=2, prepend=0).astype(np.int8), step
