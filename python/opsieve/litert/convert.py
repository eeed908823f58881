"""The walk over a model's nodes, with its inputs, its outputs and its changes of scale."""

from __future__ import annotations

from typing import TYPE_CHECKING

import onnx

from opsieve.litert import elementwise, moves, pooling, products, resize
from opsieve.litert.graph import Graph, Value, plain
from opsieve.litert.results import CLAMPS
from opsieve.litert.source import Constant, RefusalError, Source, codes_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from opsieve.litert.flatbuffer import Tensor
    from opsieve.litert.source import Node


def _quantize(graph: Graph, node: Node) -> None:
    source = graph.source
    if node.inputs[0] in source.constants and source.element_type(node.outputs[0]) == onnx.TensorProto.INT8:
        constant = source.constants[node.inputs[0]]
        if not constant.quantization:
            source.constants[node.outputs[0]] = Constant(codes_of(constant.data, source.quantization(node)))
            return
    value = graph.value(node.inputs[0])
    tensor = graph.converted(value.tensor, source.activation_quantization(node))
    graph.values[node.outputs[0]] = Value(tensor, value.order)


def _dequantize(graph: Graph, node: Node) -> None:
    source = graph.source
    quantization = source.quantization(node)
    if node.inputs[0] in source.constants:
        source.constants[node.outputs[0]] = Constant(source.constants[node.inputs[0]].data, quantization)
    elif graph.values[node.inputs[0]].tensor.quantization == quantization:
        graph.values[node.outputs[0]] = graph.values[node.inputs[0]]
    else:
        raise RefusalError("it reads codes with another scale than they were written with")


WRITERS: dict[str, Callable[[Graph, Node], None]] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "Conv": products.conv,
    "ConvTranspose": products.conv_transpose,
    **dict.fromkeys(("Gemm", "MatMul"), products.matrix_product),
    **dict.fromkeys(elementwise.BINARY, elementwise.binary),
    **dict.fromkeys(elementwise.UNARY, elementwise.unary),
    **dict.fromkeys(CLAMPS, elementwise.clamp),
    **dict.fromkeys(("HardSigmoid", "Gelu"), elementwise.float_function),
    "Softmax": elementwise.softmax,
    **dict.fromkeys(("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"), pooling.pool),
    "Resize": resize.resize,
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"), moves.reshape),
    "Transpose": moves.transpose,
    "Concat": moves.concat,
    "Pad": moves.pad,
    "Slice": moves.slice_,
    "Split": moves.split,
}


def _input(graph: Graph, name: str) -> Tensor:
    if graph.source.element_type(name) != onnx.TensorProto.FLOAT:
        raise RefusalError("it is not float32")
    tensor = graph.file.tensor(name, graph.source.shape(name), None)
    graph.values[name] = Value(tensor, plain(len(tensor.shape)))
    return tensor


def _output(graph: Graph, name: str) -> Tensor:
    if graph.source.element_type(name) != onnx.TensorProto.FLOAT:
        raise RefusalError("it is not float32")
    shape = graph.source.shape(name)
    tensor = graph.operand(name, plain(len(shape)))
    output = graph.file.tensor(name, shape, None)
    if tensor.quantization:
        graph.file.operator("DEQUANTIZE", [tensor], output)
    else:
        # The copy gives each output a tensor of its own, with its name.
        graph.file.operator("RESHAPE", [tensor, graph.file.indices(shape)], output)
    return output


def convert(model: onnx.ModelProto) -> bytes:
    """Raises RefusalError, with a sentence that names the first node that LiteRT has no form for."""
    subject = "the model"
    try:
        source = Source(model)
        graph = Graph(source)
        inputs, outputs = [], []
        for name in source.inputs:
            subject = f"the input '{name}'"
            inputs.append(_input(graph, name))
        for node in source.nodes:
            subject, graph.name = f"{node.op} '{node.name}'", node.name
            if node.outputs[0] in source.constants or _is_absorbed(graph, node):
                continue
            if node.op not in WRITERS:
                raise RefusalError("the converter has no LiteRT operator for it")
            WRITERS[node.op](graph, node)
        for name in source.outputs:
            subject, graph.name = f"the output '{name}'", name
            outputs.append(_output(graph, name))
        if not outputs:
            raise RefusalError("it has no outputs")
    except (RefusalError, onnx.shape_inference.InferenceError) as refusal:
        raise RefusalError(f"cannot write {subject} for LiteRT: {refusal}") from None
    return graph.file.finish(inputs, outputs)


def _is_absorbed(graph: Graph, node: Node) -> bool:
    """Whether it is part of the rounding and the clamp of an operator that is written already."""
    if node.op not in ("QuantizeLinear", "DequantizeLinear", *CLAMPS):
        return False
    return node.inputs[0] not in graph.values and node.inputs[0] not in graph.source.constants
