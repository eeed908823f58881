"""The tensors and operators of a .tflite file, in LiteRT's own terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import DTypeLike, NDArray

SCHEMA_VERSION = 3
BUFFER_ALIGNMENT = 16

# Each operator's table of options, and its first version that takes int8.
OPERATORS = {
    "ADD": ("AddOptions", 2),
    "AVERAGE_POOL_2D": ("Pool2DOptions", 2),
    "BATCH_MATMUL": ("BatchMatMulOptions", 2),
    "CONCATENATION": ("ConcatenationOptions", 2),
    "CONV_2D": ("Conv2DOptions", 3),
    "DEPTHWISE_CONV_2D": ("DepthwiseConv2DOptions", 3),
    "DEQUANTIZE": ("", 2),
    "FULLY_CONNECTED": ("FullyConnectedOptions", 4),
    "GATHER": ("GatherOptions", 2),
    "GELU": ("GeluOptions", 2),
    "HARD_SWISH": ("", 1),
    "LEAKY_RELU": ("LeakyReluOptions", 2),
    "LOGISTIC": ("", 2),
    "MAXIMUM": ("", 2),
    "MAX_POOL_2D": ("Pool2DOptions", 2),
    "MINIMUM": ("", 2),
    "MIRROR_PAD": ("MirrorPadOptions", 2),
    "MUL": ("MulOptions", 2),
    "PAD": ("", 2),
    "PADV2": ("", 2),
    "PRELU": ("", 1),
    "QUANTIZE": ("", 1),
    "RELU": ("", 2),
    "RELU6": ("", 2),
    "RELU_N1_TO_1": ("", 1),
    "RESHAPE": ("", 1),
    "RESIZE_BILINEAR": ("ResizeBilinearOptions", 3),
    "RESIZE_NEAREST_NEIGHBOR": ("ResizeNearestNeighborOptions", 3),
    "SOFTMAX": ("SoftmaxOptions", 2),
    "STRIDED_SLICE": ("StridedSliceOptions", 2),
    "SUB": ("SubOptions", 2),
    "TANH": ("", 2),
    "TRANSPOSE": ("", 2),
    "TRANSPOSE_CONV": ("TransposeConvOptions", 3),
}
TYPES = {"float32": schema.TensorType.FLOAT32, "int32": schema.TensorType.INT32, "int8": schema.TensorType.INT8}


@dataclass(frozen=True)
class Quantization:
    """A code stands for `(code - zero) * scale`. Several scales are those of the places along `axis`."""

    scales: tuple[float, ...]
    zero: int = 0
    axis: int = 0

    @property
    def scale(self) -> float:
        return self.scales[0]


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]
    quantization: Quantization | None  # None for floats and for indices


class AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema asks for an alignment that its generated Python does not give."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


class File:
    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[], name="main")
        # Tensors without data refer to the first buffer, which is empty.
        self._buffers = [schema.BufferT()]
        self._used: list[str] = []

    def tensor(self, name: str, shape: Sequence[int], quantization: Quantization | None) -> Tensor:
        """One that is computed: int8 if it has a quantization, or else float32."""
        return self._add(name, shape, np.int8 if quantization else np.float32, quantization)

    def constant(self, name: str, data: NDArray[Any], quantization: Quantization | None = None) -> Tensor:
        tensor = self._add(name, data.shape, data.dtype, quantization)
        self._graph.tensors[-1].buffer = len(self._buffers)
        self._buffers.append(AlignedBuffer(data=np.frombuffer(data.tobytes(), np.uint8)))
        return tensor

    def indices(self, values: Any) -> Tensor:
        return self.constant(f"indices_{len(self._buffers)}", np.array(values, np.int32))

    def operator(self, name: str, inputs: Sequence[Tensor], output: Tensor, **options: Any) -> None:
        if name not in self._used:
            self._used.append(name)
        operator = schema.OperatorT(self._used.index(name), [tensor.index for tensor in inputs], [output.index])
        if table := OPERATORS[name][0]:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, table + "T")(**options)
        self._graph.operators.append(operator)

    def finish(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
        self._graph.inputs = [tensor.index for tensor in inputs]
        self._graph.outputs = [tensor.index for tensor in outputs]
        model = schema.ModelT(SCHEMA_VERSION, [_code(name) for name in self._used], [self._graph], "opsieve")
        model.buffers = self._buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _add(self, name: str, shape: Sequence[int], dtype: DTypeLike, quantization: Quantization | None) -> Tensor:
        tensor = schema.TensorT(list(shape), TYPES[np.dtype(dtype).name], name=name, hasRank=True)
        if quantization:
            tensor.quantization = schema.QuantizationParametersT(
                scale=np.array(quantization.scales, np.float32),
                zeroPoint=np.full(len(quantization.scales), quantization.zero, np.int64),
                quantizedDimension=quantization.axis,
            )
        self._graph.tensors.append(tensor)
        return Tensor(len(self._graph.tensors) - 1, tuple(shape), quantization)


def _code(name: str) -> Any:
    code = getattr(schema.BuiltinOperator, name)
    as_byte = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return schema.OperatorCodeT(deprecatedBuiltinCode=as_byte, version=OPERATORS[name][1], builtinCode=code)
