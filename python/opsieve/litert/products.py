"""Convolutions and matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from opsieve.litert.flatbuffer import Quantization
from opsieve.litert.graph import plain
from opsieve.litert.moves import sliced
from opsieve.litert.results import computed, define, result_of
from opsieve.litert.source import RefusalError
from opsieve.litert.window import Window, as_image, define_image, input_image, output_image

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opsieve.litert.flatbuffer import Tensor
    from opsieve.litert.graph import Graph
    from opsieve.litert.source import Node, Source

MATRIX = 2


@dataclass(frozen=True)
class Weights:
    codes: NDArray[np.int8]
    scales: NDArray[np.float32]  # one for each output channel

    @staticmethod
    def of(source: Source, node: Node, channel_axis: int) -> Weights:
        constant = source.constant(node.inputs[1])
        quantization = constant.quantization
        if not quantization or constant.data.dtype != np.int8 or quantization.zero != 0:
            raise RefusalError("its weights are not symmetric int8")
        if len(quantization.scales) > 1 and quantization.axis != channel_axis:
            raise RefusalError("its weights' scales are not those of its output channels")
        scales = np.broadcast_to(np.array(quantization.scales, np.float32), constant.data.shape[channel_axis])
        return Weights(constant.data, scales)

    def operands(self, graph: Graph, node: Node, data: Tensor, channel_axis: int = 0) -> list[Tensor]:
        """The weights and the bias as tensors. LiteRT adds a bias to the sums, so it must have their scale."""
        assert data.quantization
        sum_scales = np.float32(data.quantization.scale) * self.scales
        bias: NDArray[Any] = np.zeros(len(self.scales))
        if node.input(2):
            given = graph.source.constant(node.inputs[2])
            if given.data.size not in (1, len(bias)) or math.prod(given.data.shape[:-1]) > 1:
                raise RefusalError("its bias is not one number for each channel")
            quantization = given.quantization or Quantization((1.0,))
            ratios = np.array(quantization.scales) / sum_scales
            ratios[np.isclose(ratios, 1, rtol=1e-6)] = 1
            bias = np.rint((given.data.ravel().astype(np.float64) - quantization.zero) * ratios)
        if not np.all(np.abs(bias) <= np.iinfo(np.int32).max):
            raise RefusalError("its bias does not fit 32 bits")
        return [
            graph.file.constant(node.inputs[1], self.codes, Quantization(tuple(self.scales.tolist()), 0, channel_axis)),
            graph.file.constant(f"{node.name}/bias", bias.astype(np.int32), Quantization(tuple(sum_scales.tolist()))),
        ]


def _channels_last(kernel: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.moveaxis(kernel, 1, -1).reshape(as_image(kernel.shape))


def conv(graph: Graph, node: Node) -> None:
    source = graph.source
    kernel = source.shape(node.inputs[1])[2:]
    window = Window.of(node, source.shape(node.inputs[0]), source.shape(node.outputs[0]), kernel)
    image = input_image(graph, node)
    weights = Weights.of(source, node, 0)
    result = result_of(source, node)
    if not window.is_same:
        image = window.padded(graph, image)
    options = window.options(same=window.is_same)
    options.update(dilationHFactor=window.rows.dilation, dilationWFactor=window.columns.dilation)
    codes = _channels_last(weights.codes)
    groups = node.attributes.get("group", 1)
    if groups > 1 and groups == image.shape[3]:
        operator, options["depthMultiplier"] = "DEPTHWISE_CONV_2D", len(codes) // groups
        operands = Weights(codes.swapaxes(0, 3), weights.scales).operands(graph, node, image, channel_axis=3)
    else:
        operator, operands = "CONV_2D", Weights(codes, weights.scales).operands(graph, node, image)
    image = computed(graph, operator, [image, *operands], output_image(source, node), result, **options)
    define_image(graph, node, result, image)


def _without_groups_or_gaps(weights: Weights, groups: int, window: Window) -> Weights:
    """TRANSPOSE_CONV has neither groups nor dilation, so zeros stand in for the weights that those leave out."""
    rows, columns = window
    by_group = np.split(weights.codes, groups)
    inward, outward = by_group[0].shape[:2]
    codes = np.zeros((groups * outward, rows.reach, columns.reach, groups * inward), np.int8)
    for group, own in enumerate(by_group):
        outputs, inputs = (slice(group * count, (group + 1) * count) for count in (outward, inward))
        codes[outputs, :: rows.dilation, :: columns.dilation, inputs] = _channels_last(own.swapaxes(0, 1))
    return Weights(codes, np.resize(weights.scales, len(codes)))


def conv_transpose(graph: Graph, node: Node) -> None:
    source = graph.source
    if "output_shape" in node.attributes:
        raise RefusalError("it has an output_shape in place of pads")
    # This is the window of the convolution that leads from the output back to the input.
    kernel = source.shape(node.inputs[1])[2:]
    window = Window.of(node, source.shape(node.outputs[0]), source.shape(node.inputs[0]), kernel)
    image = input_image(graph, node)
    groups = node.attributes.get("group", 1)
    is_depthwise = source.shape(node.inputs[1])[:2] == (groups, 1)
    weights = _without_groups_or_gaps(Weights.of(source, node, 0 if is_depthwise else 1), groups, window)
    filters, bias = weights.operands(graph, node, image)
    result = result_of(source, node)
    wanted = output_image(source, node)
    # Other padding than SAME is computed too, and then cut off.
    margins = [(0, 0), *((0, 0) if window.is_same else (axis.begin, axis.end) for axis in window), (0, 0)]
    shape = [size + sum(margin) for size, margin in zip(wanted, margins)]
    inputs = [graph.file.indices(shape), filters, image, bias]
    image = computed(graph, "TRANSPOSE_CONV", inputs, shape, result, **window.options(same=window.is_same))
    places = [range(begin, begin + size) for size, (begin, _) in zip(wanted, margins)]
    define_image(graph, node, result, sliced(graph, image, places))


def matrix_product(graph: Graph, node: Node) -> None:
    """Gemm and MatMul."""
    source = graph.source
    if node.attributes.get("alpha", 1) != 1 or node.attributes.get("beta", 1) != 1 or node.attributes.get("transA"):
        raise RefusalError("it has a factor, or its first operand is transposed")
    has_weights = node.inputs[1] in source.constants and len(source.shape(node.inputs[1])) == MATRIX
    (_fully_connected if has_weights else _batch_matmul)(graph, node)


def _fully_connected(graph: Graph, node: Node) -> None:
    source = graph.source
    own, shape = source.shape(node.inputs[0]), source.shape(node.outputs[0])
    count = math.prod(own[:-1])
    rows = graph.reshaped(graph.codes(node.inputs[0], plain(len(own))), (count, own[-1]))
    is_transposed = node.attributes.get("transB", 0)
    weights = Weights.of(source, node, 0 if is_transposed else 1)
    operands = Weights(weights.codes if is_transposed else weights.codes.T, weights.scales).operands(graph, node, rows)
    result = result_of(source, node)
    tensor = computed(graph, "FULLY_CONNECTED", [rows, *operands], (count, shape[-1]), result)
    define(graph, result, graph.reshaped(tensor, shape), plain(len(shape)))


def _batch_matmul(graph: Graph, node: Node) -> None:
    source = graph.source
    if node.input(2) or min(len(source.shape(name)) for name in node.inputs[:2]) < MATRIX:
        raise RefusalError("LiteRT multiplies only matrices of activations, and adds no bias to them")
    shape = source.shape(node.outputs[0])
    operands = [graph.codes(name, plain(len(shape))) for name in node.inputs[:2]]
    result = result_of(source, node)
    tensor = computed(graph, "BATCH_MATMUL", operands, shape, result, adjY=bool(node.attributes.get("transB")))
    define(graph, result, tensor, plain(len(shape)))
