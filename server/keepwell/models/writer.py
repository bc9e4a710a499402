"""Writes the nodes of an ONNX graph, with its large weights in int8."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]

FUSED = "com.microsoft"
OPSETS = {"": 17, FUSED: 1}
IR_VERSION = 8

# Without VNNI, x86 sums pairs of products in 16 bits, which weights of more than 7 bits can overflow.
MATRIX_LEVELS = 63
TABLE_LEVELS = 127

# GELU never goes below minus this, so it bounds a token's negative values.
GELU_DEPTH = 0.17
# Keeps a channel that is all zeros from being divided by.
TINY = 1e-5


class Writer:
    """Each method appends nodes and returns the name of the value that they produce.

    A matrix has a row for each output. onnxruntime rounds an activation to 8 bits on one scale, so a few
    large values would blur the rest: `balanced` and `multiply_by_token` even them out first. Together they
    more than halve the three default models' error against float32.
    """

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def lookup(self, ids: str, table: Floats) -> str:
        rows, scales = _quantize_rows(table, TABLE_LEVELS)
        found = self.node("Cast", self.node("Gather", rows, ids), to=TensorProto.FLOAT)
        return self.node("Mul", found, self.node("Gather", scales[:, None], ids))

    def multiply(self, value: str, matrix: Floats) -> str:
        rows, scales = _quantize_rows(matrix, MATRIX_LEVELS)
        return self.node("DynamicQuantizeMatMul", value, rows.T, scales, domain=FUSED)

    def multiply_by_token(self, value: str, matrix: Floats) -> str:
        """Multiplies the output of a GELU, giving each token a scale of its own."""
        peaks = self.node("Max", self.node("ReduceMax", value, axes=[-1]), np.array(GELU_DEPTH, np.float32))
        return self.node("Mul", self.multiply(self.node("Div", value, peaks), matrix), peaks)

    def attend(self, value: str, matrix: Floats, bias: Floats, heads: int) -> str:
        rows, scales = _quantize_rows(matrix, MATRIX_LEVELS)
        levels, scale, zero = (f"{value}.{part}" for part in ("levels", "scale", "zero"))
        self._nodes.append(helper.make_node("DynamicQuantizeLinear", [value], [levels, scale, zero]))
        no_mask = ""
        return self.node(
            "QAttention", levels, rows.T, bias, scale, scales, no_mask, zero, domain=FUSED, num_heads=heads
        )

    def balanced(self, value: str, sizes: Floats, matrix: Floats) -> tuple[str, Floats]:
        """A value and a matrix with the same product, which share each channel's usual size equally."""
        shift = np.sqrt(np.maximum(sizes, TINY) / np.maximum(np.abs(matrix).max(axis=0), TINY))
        return self.node("Mul", value, 1 / shift), matrix * shift

    def model(self, inputs: Sequence[str], value: str, output: str, lists: Sequence[str] = ()) -> ModelProto:
        """`inputs` have a number for each token, and `lists` have any length."""
        shapes: dict[str, list[int | str]] = {name: [1, "tokens"] for name in inputs}
        shapes |= {name: [name] for name in lists}
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [value], [output])],
            "keepwell",
            [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name, shape in shapes.items()],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _quantize_rows(matrix: Floats, levels: int) -> tuple[NDArray[np.int8], Floats]:
    scales = np.maximum(np.abs(matrix).max(axis=1), TINY) / levels
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales
