"""Write an ONNX graph as ordinary calls: `graph.Add(graph.MatMul(x, weights), bias)`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ..vectors import Vectors

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {
    "DynamicQuantizeMatMul",
    "Gelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "QLinearAdd",
    "QuickGelu",
}
# Seven bits: AVX2 adds pairs of products in 16 bits, which eight-bit weights would overflow.
WEIGHT_LIMIT = 63


def quantised(weight: Vectors, least_step: ArrayLike = 0) -> tuple[NDArray[np.int8], Vectors]:
    """Round an (outputs, ...) weight to integers, and a step for each output."""
    peaks = np.abs(weight).reshape(len(weight), -1).max(axis=1)
    step = np.maximum(peaks / WEIGHT_LIMIT, least_step) + 1e-20
    return np.round(weight.T / step).astype(np.int8).T, step


class Graph:
    """Values are names. Any other argument of an operator becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        return partial(self._add, operator)

    def linear(self, x: str, weight: Vectors, bias: Vectors | str = "") -> str:
        """Apply an (outputs, inputs) weight in 8-bit integers, whose range is set per call."""
        integers, step = quantised(weight)
        return str(self.DynamicQuantizeMatMul(x, integers.T, step, "", bias))

    def serialise(self, source: str, shape: Sequence[int | str], outputs: Sequence[str]) -> bytes:
        """Return the model that takes `source` as bytes and gives `outputs` as floats."""
        return self.model({source: shape}, outputs, TensorProto.UINT8)

    def model(
        self,
        inputs: Mapping[str, Sequence[int | str]],
        outputs: Sequence[str],
        kind: int = TensorProto.FLOAT,
    ) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        # Opset 17 is the first with LayerNormalization.
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        return bytes(model.SerializeToString())

    def _add(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"{operator}_{len(self._nodes)}_{number}" for number in range(outputs)]
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        arguments = [self._name(value) for value in inputs]
        self._nodes.append(
            helper.make_node(operator, arguments, names, domain=domain, **attributes)
        )
        return names if outputs > 1 else names[0]

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return str(self._constants[-1].name)
