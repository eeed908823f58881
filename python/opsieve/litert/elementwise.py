"""Nodes that compute each element on its own, and Softmax."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from opsieve.litert.flatbuffer import Quantization
from opsieve.litert.graph import Value, permuted, plain
from opsieve.litert.results import clamped, computed, define, result_of
from opsieve.litert.source import RefusalError

if TYPE_CHECKING:
    from opsieve.litert.graph import Graph, Order
    from opsieve.litert.source import Node

BINARY = {"Add": "ADD", "Sum": "ADD", "Sub": "SUB", "Mul": "MUL", "PRelu": "PRELU", "Max": "MAXIMUM", "Min": "MINIMUM"}
UNARY = {"Sigmoid": "LOGISTIC", "Tanh": "TANH", "HardSwish": "HARD_SWISH", "LeakyRelu": "LEAKY_RELU"}
PROBABILITIES = Quantization((1 / 256,), -128)
FIXED_OUTPUTS = {"Sigmoid": PROBABILITIES, "Tanh": Quantization((1 / 128,), 0)}
MOST_BROADCAST_AXES = 4
# Before it, Softmax works on all axes from `axis` on.
SOFTMAX_ON_ONE_AXIS = 13


def common_order(graph: Graph, node: Node) -> Order:
    """That of the largest operand that has all the result's axes, so that only smaller ones are transposed."""
    rank = len(graph.source.shape(node.outputs[0]))
    values = [graph.values[name] for name in node.inputs if name in graph.values]
    full = [value for value in values if len(value.order) == rank]
    return max(full, key=lambda value: math.prod(value.tensor.shape)).order if full else plain(rank)


def binary(graph: Graph, node: Node) -> None:
    if not node.input(1) or node.input(2):
        raise RefusalError("it does not have two operands")
    order = common_order(graph, node)
    operands = [graph.codes(name, order) for name in node.inputs]
    if len(order) > MOST_BROADCAST_AXES and operands[0].shape != operands[1].shape:
        raise RefusalError(f"it broadcasts over more than {MOST_BROADCAST_AXES} axes")
    result = result_of(graph.source, node)
    if node.op in ("Max", "Min"):
        operands = [graph.converted(operand, result.quantization) for operand in operands]
    shape = permuted(graph.source.shape(node.outputs[0]), order)
    define(graph, result, computed(graph, BINARY[node.op], operands, shape, result), order)


def unary(graph: Graph, node: Node) -> None:
    order = common_order(graph, node)
    operand = graph.codes(node.inputs[0], order)
    result = result_of(graph.source, node)
    fixed = FIXED_OUTPUTS.get(node.op, result.quantization)
    if result.quantization != fixed:
        raise RefusalError(f"LiteRT needs the scale 1/{1 / fixed.scale:g} and the zero point {fixed.zero} after it")
    options = {"alpha": node.attributes.get("alpha", 0.01)} if node.op == "LeakyRelu" else {}
    define(graph, result, computed(graph, UNARY[node.op], [operand], operand.shape, result, **options), order)


def clamp(graph: Graph, node: Node) -> None:
    """A Relu or a Clip that no operator before it has taken."""
    order = common_order(graph, node)
    operand = graph.codes(node.inputs[0], order)
    result = result_of(graph.source, node)
    if result.activation():
        tensor = graph.add_rescaling(result.activation(), [operand], operand.shape, result.quantization)
    else:
        tensor = clamped(graph, graph.converted(operand, result.quantization), result)
    define(graph, result, tensor, order)


def softmax(graph: Graph, node: Node) -> None:
    """In float, unless its result has the one quantization that the integer kernel gives."""
    shape = graph.source.shape(node.inputs[0])
    if graph.source.opset < SOFTMAX_ON_ONE_AXIS:
        row = math.prod(shape[node.attributes.get("axis", 1) :])
        order = plain(len(shape))
        operand = graph.flat(node.inputs[0], (math.prod(shape) // row, row))
    else:
        axis = node.attributes.get("axis", -1) % len(shape)
        order = (*(other for other in graph.value(node.inputs[0]).order if other != axis), axis)
        operand = graph.operand(node.inputs[0], order)
    quantize = graph.source.only_reader(node.outputs[0], "QuantizeLinear")
    is_integer = operand.quantization and quantize and graph.source.activation_quantization(quantize) == PROBABILITIES
    to = PROBABILITIES if is_integer else None
    tensor = graph.add_rescaling(
        "SOFTMAX", [operand if to else graph.converted(operand, None)], operand.shape, to, beta=1.0
    )
    graph.values[node.outputs[0]] = Value(graph.reshaped(tensor, permuted(shape, order)), order)


def float_function(graph: Graph, node: Node) -> None:
    """HardSigmoid or Gelu, which the target leaves on the CPU."""
    order = common_order(graph, node)
    tensor = graph.converted(graph.operand(node.inputs[0], order), None)
    if node.op == "Gelu":
        is_approximate = node.attributes.get("approximate") == "tanh"
        tensor = graph.add("GELU", [tensor], tensor.shape, approximate=is_approximate)
    else:
        slope, middle = node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
        for operator, number in (("MUL", slope), ("ADD", middle), ("MAXIMUM", 0), ("MINIMUM", 1)):
            constant = graph.file.constant(f"{graph.name}/{operator}_operand", np.array([number], np.float32))
            tensor = graph.add(operator, [tensor, constant], tensor.shape)
    graph.values[node.outputs[0]] = Value(tensor, order)
