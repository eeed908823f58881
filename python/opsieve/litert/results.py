"""How a node's result is rounded and clamped, which ONNX spells as further nodes and LiteRT as part of the operator."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opsieve.litert.graph import Value
from opsieve.litert.source import HIGHEST, LOWEST, RefusalError, codes_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from opsieve.litert.flatbuffer import Quantization, Tensor
    from opsieve.litert.graph import Graph, Order
    from opsieve.litert.source import Node, Source

CLAMPS = ("Relu", "Clip")
# Each is the name of an operator, and of an activation that some operators fuse.
ACTIVATIONS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
FUSING = ("ADD", "SUB", "MUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


@dataclass(frozen=True)
class Result:
    name: str  # of the last QuantizeLinear's output
    quantization: Quantization
    low: int = LOWEST
    high: int = HIGHEST

    def activation(self) -> str:
        """The one that leaves exactly these codes, or an empty text."""
        for name, bounds in ACTIVATIONS.items():
            steps = np.array(bounds, np.float32) / np.float32(self.quantization.scale)
            # LiteRT rounds a bound half away from zero.
            codes = np.trunc(steps + np.copysign(0.5, steps)) + self.quantization.zero
            if np.clip(codes, LOWEST, HIGHEST).tolist() == [self.low, self.high]:
                return name
        return ""


def result_of(source: Source, node: Node) -> Result:
    """Follows `node [clamp] QuantizeLinear [DequantizeLinear clamp QuantizeLinear]`."""
    before = node if node.op in CLAMPS else source.only_reader(node.outputs[0], *CLAMPS)
    quantize = source.only_reader((before or node).outputs[0], "QuantizeLinear")
    if not quantize:
        raise RefusalError("its result is not quantized")
    quantization = source.activation_quantization(quantize)
    clamps = [before] if before else []

    dequantize = source.only_reader(quantize.outputs[0], "DequantizeLinear")
    after = source.only_reader(dequantize.outputs[0], *CLAMPS) if dequantize else None
    again = source.only_reader(after.outputs[0], "QuantizeLinear") if after else None
    if dequantize and after and again and source.quantization(dequantize) == source.quantization(again) == quantization:
        clamps.append(after)
        quantize = again

    bounds = np.array([LOWEST, HIGHEST])
    for clamp in clamps:
        low = 0 if clamp.op == "Relu" else source.setting(clamp, 1, "min", -math.inf)
        high = source.setting(clamp, 2, "max", math.inf)
        bounds = np.clip(bounds, codes_of(low, quantization), codes_of(high, quantization))
    return Result(quantize.outputs[0], quantization, int(bounds[0]), int(bounds[1]))


def computed(
    graph: Graph, operator: str, inputs: Sequence[Tensor], shape: Sequence[int], result: Result, **options: Any
) -> Tensor:
    """Adds an operator that rounds to the result's codes, and its clamp."""
    is_clamped = (result.low, result.high) != (LOWEST, HIGHEST)
    if is_clamped and operator in FUSING and result.activation():
        options["fusedActivationFunction"] = getattr(schema.ActivationFunctionType, result.activation())
        return graph.add_rescaling(operator, inputs, shape, result.quantization, **options)
    return clamped(graph, graph.add_rescaling(operator, inputs, shape, result.quantization, **options), result)


def clamped(graph: Graph, tensor: Tensor, result: Result) -> Tensor:
    """`tensor` has the result's quantization already."""
    for operator, bound, limit in (("MAXIMUM", result.low, LOWEST), ("MINIMUM", result.high, HIGHEST)):
        if bound != limit:
            codes = np.full((1,) * len(tensor.shape), bound, np.int8)
            constant = graph.file.constant(f"{graph.name}/{operator}_bound", codes, result.quantization)
            tensor = graph.add(operator, [tensor, constant], tensor.shape)
    return tensor


def define(graph: Graph, result: Result, tensor: Tensor, order: Order) -> None:
    graph.values[result.name] = Value(tensor, order)


def require_same_scale(tensor: Tensor, result: Result) -> None:
    if tensor.quantization != result.quantization:
        raise RefusalError("LiteRT needs one scale and zero point for its input and its output")
