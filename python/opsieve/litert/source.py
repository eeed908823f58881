"""What the converter asks of the ONNX model: constants, shapes, scales, and who reads each value."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opsieve.litert.flatbuffer import Quantization

if TYPE_CHECKING:
    from numpy.typing import NDArray

LOWEST, HIGHEST = -128, 127


class RefusalError(NotImplementedError):
    """LiteRT has no form for a node. The text is a clause about that node."""


@dataclass(frozen=True)
class Constant:
    data: NDArray[Any]
    quantization: Quantization | None = None  # of the DequantizeLinear that gives it


@dataclass(frozen=True)
class Node:
    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]

    def input(self, slot: int) -> str:
        return self.inputs[slot] if slot < len(self.inputs) else ""

    @staticmethod
    def of(node: onnx.NodeProto) -> Node:
        values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        return Node(
            node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}",
            node.name or node.output[0],
            list(node.input),
            list(node.output),
            {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()},
        )


class Source:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph = onnx.shape_inference.infer_shapes(model).graph
        self.opset = max((item.version for item in model.opset_import if item.domain in ("", "ai.onnx")), default=0)
        self.nodes = [Node.of(node) for node in graph.node]
        self.constants = {tensor.name: Constant(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        self.inputs = [value.name for value in graph.input if value.name not in self.constants]
        self.outputs = [value.name for value in graph.output]
        self._types = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.output, *graph.input)}
        self._readers = defaultdict(list)
        for node in self.nodes:
            for name in node.inputs:
                self._readers[name].append(node)
            if node.op == "Constant" and "value" in node.attributes:
                self.constants[node.outputs[0]] = Constant(numpy_helper.to_array(node.attributes["value"]))

    def shape(self, name: str) -> tuple[int, ...]:
        if name in self.constants:
            return self.constants[name].data.shape
        known = self._types.get(name)
        if not known or not known.HasField("shape") or not all(size.dim_value > 0 for size in known.shape.dim):
            raise RefusalError(f"'{name}' is not a tensor of fixed size")
        return tuple(size.dim_value for size in known.shape.dim)

    def element_type(self, name: str) -> int:
        return int(self._types[name].elem_type)

    def constant(self, name: str) -> Constant:
        if name not in self.constants:
            raise RefusalError(f"its operand '{name}' is computed")
        return self.constants[name]

    def setting(self, node: Node, slot: int, attribute: str, default: Any = None) -> Any:
        """A constant operand as numbers, or the attribute that older opsets have in its place."""
        if node.input(slot):
            return self.constant(node.inputs[slot]).data.tolist()
        return node.attributes.get(attribute, default)

    def only_reader(self, name: str, *ops: str) -> Node | None:
        """The node that reads this value, if it is one of `ops` and nothing else needs the value."""
        readers = self._readers[name]
        if len(readers) == 1 and readers[0].op in ops and name not in self.outputs:
            return readers[0]
        return None

    def quantization(self, node: Node) -> Quantization:
        """That of a QuantizeLinear or a DequantizeLinear."""
        scales = self.constant(node.inputs[1]).data
        zeros = self.constant(node.inputs[2]).data if node.input(2) else np.zeros(1, np.int8)
        if scales.dtype != np.float32 or scales.ndim > 1:
            raise RefusalError("its scales are not float32, for the tensor or for each channel")
        if len(np.unique(zeros)) > 1:
            raise RefusalError("its channels have different zero points")
        axis = node.attributes.get("axis", 1) % len(self.shape(node.inputs[0])) if scales.size > 1 else 0
        return Quantization(tuple(scales.ravel().tolist()), int(zeros.ravel()[0]), axis)

    def activation_quantization(self, quantize: Node) -> Quantization:
        if self.element_type(quantize.outputs[0]) != onnx.TensorProto.INT8:
            raise RefusalError(f"'{quantize.outputs[0]}' is not int8, as the activations of the target tflite are")
        quantization = self.quantization(quantize)
        if len(quantization.scales) > 1:
            raise RefusalError(f"the activation '{quantize.outputs[0]}' has a scale for each channel")
        return quantization


def codes_of(real: Any, quantization: Quantization) -> NDArray[np.int8]:
    """As QuantizeLinear computes them."""
    real = np.asarray(real, np.float32)
    along_axis = [-1 if axis == quantization.axis else 1 for axis in range(real.ndim)]
    with np.errstate(over="ignore"):
        steps = np.rint(real / np.array(quantization.scales, np.float32).reshape(along_axis))
    return np.asarray(np.clip(steps + quantization.zero, LOWEST, HIGHEST), np.int8)
