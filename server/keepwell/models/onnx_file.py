"""Writing an ONNX graph to disk, with as much of onnx.proto as `graph.py` needs.

The `onnx` package would add 20 MB to every installation for this alone. The tests check the files with it.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

IR_VERSION = 8
ELEMENT_TYPES = {"float32": 1, "int8": 3, "int64": 7}
# External weights are mapped rather than read, so rows of words never seen take no memory.
WEIGHTS_FILE = "weights.bin"
EXTERNAL_FROM_BYTES = 1024

# The number of each field in its message.
FIELDS = {
    "model": {"ir_version": 1, "graph": 7, "opset_import": 8},
    "opset": {"domain": 1, "version": 2},
    "graph": {"node": 1, "name": 2, "initializer": 5, "input": 11, "output": 12},
    "node": {"input": 1, "output": 2, "op_type": 4, "attribute": 5, "domain": 7},
    "attribute": {"name": 1, "f": 2, "i": 3, "ints": 8, "type": 20},
    "tensor": {"dims": 1, "data_type": 2, "name": 8, "raw_data": 9, "external_data": 13, "data_location": 14},
    "entry": {"key": 1, "value": 2},
    "value": {"name": 1, "type": 2},
    "type": {"tensor_type": 1},
    "tensor_type": {"elem_type": 1, "shape": 2},
    "shape": {"dim": 1},
    "dimension": {"dim_value": 1, "dim_param": 2},
}
# For each type of an attribute's value, its field and its `AttributeType`.
ATTRIBUTE_TYPES: dict[type, tuple[str, int]] = {float: ("f", 1), int: ("i", 2), list: ("ints", 7)}
EXTERNAL = 1
VARINT, SIZED, FIXED_32 = 0, 2, 5  # Protocol Buffers' wire types

Shape = Sequence[int | str]  # A name stands for a length that varies.


@dataclass(frozen=True)
class Node:
    operator: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    domain: str
    attributes: Mapping[str, float | list[int]]


@dataclass(frozen=True)
class Graph:
    """Its inputs are int64, and its output is float32."""

    nodes: Sequence[Node]
    constants: Mapping[str, NDArray[Any]]
    inputs: Mapping[str, Shape]
    output: str
    opsets: Mapping[str, int]

    def save(self, path: Path) -> None:
        """The large constants go into a file beside it."""
        with path.with_name(WEIGHTS_FILE).open("wb") as weights:
            constants = [_tensor(name, array, weights) for name, array in self.constants.items()]
        graph = _message(
            "graph",
            node=[_node(node) for node in self.nodes],
            name="keepwell",
            initializer=constants,
            input=[_value(name, "int64", shape) for name, shape in self.inputs.items()],
            output=_value(self.output, "float32", None),
        )
        opsets = [_message("opset", domain=name, version=version) for name, version in self.opsets.items()]
        path.write_bytes(_message("model", ir_version=IR_VERSION, graph=graph, opset_import=opsets))


def _node(node: Node) -> bytes:
    attributes = []
    for name, value in sorted(node.attributes.items()):
        field, attribute_type = ATTRIBUTE_TYPES[type(value)]
        attributes.append(_message("attribute", name=name, **{field: value}, type=attribute_type))
    return _message(
        "node",
        input=list(node.inputs),
        output=list(node.outputs),
        op_type=node.operator,
        attribute=attributes,
        domain=node.domain or None,
    )


def _tensor(name: str, array: NDArray[Any], weights: IO[bytes]) -> bytes:
    head = _message("tensor", dims=list(array.shape), data_type=ELEMENT_TYPES[array.dtype.name], name=name)
    if array.nbytes < EXTERNAL_FROM_BYTES:
        return head + _message("tensor", raw_data=array.tobytes())
    place = {"location": WEIGHTS_FILE, "offset": weights.tell(), "length": array.nbytes}
    weights.write(array.tobytes())
    entries = [_message("entry", key=key, value=str(value)) for key, value in place.items()]
    return head + _message("tensor", external_data=entries, data_location=EXTERNAL)


def _value(name: str, element: str, shape: Shape | None) -> bytes:
    dimensions = [
        _message("dimension", dim_param=size)
        if isinstance(size, str)
        else _message("dimension", dim_value=size)
        for size in shape or ()
    ]
    known = _message("shape", dim=dimensions) if shape else None
    tensor = _message("tensor_type", elem_type=ELEMENT_TYPES[element], shape=known)
    return _message("value", name=name, type=_message("type", tensor_type=tensor))


def _message(kind: str, /, **fields: Any) -> bytes:
    """A list is a repeated field, and None is left out."""
    return b"".join(
        _field(FIELDS[kind][name], each)
        for name, value in fields.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None
    )


def _field(number: int, value: float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | VARINT) + _varint(value % 2**64)
    if isinstance(value, float):
        return _varint(number << 3 | FIXED_32) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | SIZED) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])
