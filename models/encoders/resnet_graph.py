"""ResNet-18's first three stages as an ONNX graph that stays in 8-bit integers throughout.

Each activation needs a fixed range. The batch normalisations know their own outputs' means and
deviations, so no sample images are needed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors
from .base import IMAGENET_MEAN, IMAGENET_STD
from .onnx_graph import Graph, quantised

_MEAN, _STD = 255 * IMAGENET_MEAN, 255 * IMAGENET_STD
# A range reaches so many deviations from the mean. Fewer clip edges, and more round coarsely.
_DEVIATIONS = 5
_BATCH_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class _Activation:
    """Bytes that stand for `step * (byte - zero)`. With a `zero` of 0 they have passed a ReLU."""

    name: str
    step: float
    zero: int = 0

    @property
    def top(self) -> float:
        return self.step * (255 - self.zero)

    @property
    def arguments(self) -> tuple[str, float, np.uint8]:
        return self.name, self.step, np.uint8(self.zero)


def build_resnet(weights: Mapping[str, Vectors], stages: Sequence[int]) -> bytes:
    """Return a model from (n, height, width, 3) bytes to these stages' maps, channels last."""
    return _Builder(weights).build(stages)


class _Builder:
    def __init__(self, weights: Mapping[str, Vectors]) -> None:
        self._graph, self._weights = Graph(), weights

    def build(self, stages: Sequence[int]) -> bytes:
        graph, maps = self._graph, []
        x = self._stem("pixels")
        for stage in range(1, max(stages) + 1):
            x = self._block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1", stride=1)
            if stage in stages:
                name, *scale = x.arguments
                maps.append(
                    graph.DequantizeLinear(graph.Transpose(name, perm=[0, 2, 3, 1]), *scale)
                )
        return graph.serialise("pixels", ["batch", "height", "width", 3], maps)

    def _stem(self, pixels: str) -> _Activation:
        graph, grey = self._graph, round(_MEAN.mean())
        kernel, bias = self._fused("conv1", "bn1")
        kernel = kernel / _STD[:, None, None]
        bias = bias + kernel.sum(axis=(2, 3)) @ (grey - _MEAN)
        image = _Activation(graph.Transpose(pixels, perm=[0, 3, 1, 2]), 1.0, grey)
        x = self._convolve(image, kernel, bias, 2, (0, self._range("bn1")[1]))
        pooled = graph.MaxPool(x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        return _Activation(pooled, x.step)

    def _block(self, x: _Activation, block: str, stride: int) -> _Activation:
        def layer(x: _Activation, conv: str, norm: str, stride: int, relu: bool) -> _Activation:
            low, high = self._range(f"{block}.{norm}")
            kernel, bias = self._fused(f"{block}.{conv}", f"{block}.{norm}")
            return self._convolve(x, kernel, bias, stride, (0 if relu else low, high))

        update = layer(layer(x, "conv1", "bn1", stride, True), "conv2", "bn2", 1, False)
        if stride > 1:
            x = layer(x, "downsample.0", "downsample.1", stride, False)
        step = max(x.top, update.top) / 255
        total = self._graph.QLinearAdd(*x.arguments, *update.arguments, step, np.uint8(0))
        return _Activation(total, step)

    def _convolve(
        self, x: _Activation, kernel: Vectors, bias: Vectors, stride: int, span: tuple[float, float]
    ) -> _Activation:
        # The bias is counted in the same steps, and must fit 32 bits even beside a dead filter.
        (integers, steps), (low, high) = quantised(kernel, np.abs(bias) / x.step / 2**30), span
        step = (high - low) / 255
        zero = round(-low / step)
        name = self._graph.QLinearConv(
            *x.arguments,
            integers,
            steps,
            np.zeros(len(steps), np.int8),
            step,
            np.uint8(zero),
            np.round(bias / (x.step * steps)).astype(np.int32),
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
        )
        return _Activation(name, step, zero)

    def _fused(self, conv: str, norm: str) -> tuple[Vectors, Vectors]:
        """Return the kernel and the bias of a convolution with its batch normalisation."""
        gain, shift, mean, variance = self._parts(norm, "running_mean", "running_var")
        scale = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
        return self._weights[f"{conv}.weight"] * scale[:, None, None, None], shift - mean * scale

    def _range(self, norm: str) -> tuple[float, float]:
        gain, shift = self._parts(norm)
        reach = _DEVIATIONS * np.abs(gain)
        return float((shift - reach).min()), float((shift + reach).max())

    def _parts(self, norm: str, *more: str) -> list[NDArray[np.float32]]:
        return [self._weights[f"{norm}.{part}"] for part in ("weight", "bias", *more)]
