"""Nodes that only move elements. They keep their input's quantization, or work on floats."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opsieve.litert.elementwise import common_order
from opsieve.litert.graph import Value, permuted, plain
from opsieve.litert.source import RefusalError, codes_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from opsieve.litert.flatbuffer import Tensor
    from opsieve.litert.graph import Graph
    from opsieve.litert.source import Node

    Margins = Sequence[tuple[int, int]]


def sliced(graph: Graph, tensor: Tensor, places: Sequence[range]) -> Tensor:
    """`places` has the indices that stay, for each axis."""
    if list(places) == [range(size) for size in tensor.shape]:
        return tensor
    # A negative end would count from the back, so a mask says that such an axis runs on to its first element.
    open_ends = sum(1 << axis for axis, kept in enumerate(places) if kept.stop < 0)
    ends = [min(kept.stop, size) for kept, size in zip(places, tensor.shape)]
    limits = [kept.start for kept in places], ends, [kept.step for kept in places]
    inputs = [tensor, *map(graph.file.indices, limits)]
    return graph.add("STRIDED_SLICE", inputs, [len(kept) for kept in places], endMask=open_ends)


def padded_shape(tensor: Tensor, margins: Margins) -> list[int]:
    return [size + sum(margin) for size, margin in zip(tensor.shape, margins)]


def padded(graph: Graph, tensor: Tensor, margins: Margins, value: float = 0) -> Tensor:
    shape = padded_shape(tensor, margins)
    if tuple(shape) == tensor.shape:
        return tensor
    quantization = tensor.quantization
    filler = codes_of([value], quantization) if quantization else np.array([value], np.float32)
    inputs = [tensor, graph.file.indices(margins)]
    if filler[0] == (quantization.zero if quantization else 0):
        return graph.add("PAD", inputs, shape)
    return graph.add("PADV2", [*inputs, graph.file.constant(f"{graph.name}/filler", filler, quantization)], shape)


def reshape(graph: Graph, node: Node) -> None:
    shape = graph.source.shape(node.outputs[0])
    if shape == graph.source.shape(node.inputs[0]):
        graph.values[node.outputs[0]] = graph.value(node.inputs[0])
    else:
        graph.values[node.outputs[0]] = Value(graph.flat(node.inputs[0], shape), plain(len(shape)))


def transpose(graph: Graph, node: Node) -> None:
    """Only renames the axes. A reader that needs another order pays for it."""
    value = graph.value(node.inputs[0])
    permutation = node.attributes.get("perm") or plain(len(value.order))[::-1]
    graph.values[node.outputs[0]] = Value(value.tensor, tuple(permutation.index(axis) for axis in value.order))


def concat(graph: Graph, node: Node) -> None:
    order = common_order(graph, node)
    parts = [graph.operand(name, order) for name in node.inputs]
    quantize = graph.source.only_reader(node.outputs[0], "QuantizeLinear")
    if quantize:
        parts = [graph.converted(part, graph.source.activation_quantization(quantize)) for part in parts]
    elif len({part.quantization for part in parts}) > 1:
        parts = [graph.converted(part, None) for part in parts]
    shape = permuted(graph.source.shape(node.outputs[0]), order)
    axis = order.index(node.attributes["axis"] % len(order))
    graph.values[node.outputs[0]] = Value(graph.add("CONCATENATION", parts, shape, axis=axis), order)


def pad(graph: Graph, node: Node) -> None:
    value = graph.value(node.inputs[0])
    amounts = graph.source.setting(node, 1, "pads")
    axes = graph.source.setting(node, 3, "axes", range(len(value.order)))
    by_axis = [(0, 0)] * len(value.order)
    for i, axis in enumerate(axes):
        by_axis[axis] = amounts[i], amounts[len(axes) + i]
    margins = permuted(by_axis, value.order)
    mode = node.attributes.get("mode", "constant")
    if min(amounts) < 0:
        raise RefusalError("it pads by a negative amount")
    if mode == "constant":
        tensor = padded(graph, value.tensor, margins, np.ravel(graph.source.setting(node, 2, "value", 0))[0])
    elif mode == "reflect":
        inputs = [value.tensor, graph.file.indices(margins)]
        tensor = graph.add("MIRROR_PAD", inputs, padded_shape(value.tensor, margins), mode=schema.MirrorPadMode.REFLECT)
    else:
        raise RefusalError(f"LiteRT has no padding of the mode '{mode}'")
    graph.values[node.outputs[0]] = Value(tensor, value.order)


def slice_(graph: Graph, node: Node) -> None:
    source = graph.source
    value = graph.value(node.inputs[0])
    places = [range(size) for size in source.shape(node.inputs[0])]
    starts, ends = source.setting(node, 1, "starts"), source.setting(node, 2, "ends")
    axes, steps = source.setting(node, 3, "axes", range(len(starts))), source.setting(node, 4, "", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps):
        places[axis] = places[axis][start:end:step]
    if tuple(map(len, places)) != source.shape(node.outputs[0]):
        raise RefusalError("it starts outside its input")
    graph.values[node.outputs[0]] = Value(sliced(graph, value.tensor, permuted(places, value.order)), value.order)


def split(graph: Graph, node: Node) -> None:
    value = graph.value(node.inputs[0])
    places = [range(size) for size in graph.source.shape(node.inputs[0])]
    axis = node.attributes.get("axis", 0)
    start = 0
    for name in node.outputs:
        places[axis] = range(start, start + graph.source.shape(name)[axis])
        graph.values[name] = Value(sliced(graph, value.tensor, permuted(places, value.order)), value.order)
        start = places[axis].stop
