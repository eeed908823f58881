"""The ONNX model's values as tensors of the file.

LiteRT wants channels last. A value therefore stays in the order of axes that its producer gave it, and is transposed
only when a reader needs another.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from opsieve.litert.flatbuffer import File, Quantization, Tensor
from opsieve.litert.source import RefusalError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from opsieve.litert.source import Source

    # Axis `i` of a tensor is axis `order[i]` of its ONNX value.
    Order = tuple[int, ...]


def plain(rank: int) -> Order:
    return tuple(range(rank))


def channels_last(rank: int) -> Order:
    return (0, *range(2, rank), 1)


def permuted(items: Sequence[Any], order: Sequence[int]) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


@dataclass(frozen=True)
class Value:
    tensor: Tensor
    order: Order


class Graph:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.file = File()
        # Codes, and the floats that DequantizeLinear makes of them, are one value.
        self.values: dict[str, Value] = {}
        # What the next tensors are called.
        self.name = ""
        self._transposed: dict[tuple[int, Order], Tensor] = {}

    def add(self, operator: str, inputs: Sequence[Tensor], shape: Sequence[int], **options: Any) -> Tensor:
        """An operator whose result has the quantization of its first input."""
        return self.add_rescaling(operator, inputs, shape, inputs[0].quantization, **options)

    def add_rescaling(
        self, operator: str, inputs: Sequence[Tensor], shape: Sequence[int], to: Quantization | None, **options: Any
    ) -> Tensor:
        result = self.file.tensor(f"{self.name}/{operator}", shape, to)
        self.file.operator(operator, inputs, result, **options)
        return result

    def value(self, name: str) -> Value:
        if name in self.values:
            return self.values[name]
        order = plain(len(self.source.shape(name)))
        return Value(self.operand(name, order), order)

    def operand(self, name: str, order: Order) -> Tensor:
        """The value in this order. If that has more axes, the value gets leading axes of 1, as in broadcasting."""
        own = self.source.shape(name)
        added = len(order) - len(own)
        shape = (1,) * added + own
        if name not in self.values:
            return self._constant(name, shape, order)
        value = self.values[name]
        tensor = self.reshaped(value.tensor, (1,) * added + value.tensor.shape)
        stored = plain(added) + tuple(axis + added for axis in value.order)
        return self._transposed_by(tensor, tuple(stored.index(axis) for axis in order))

    def codes(self, name: str, order: Order) -> Tensor:
        """An operand that must be quantized."""
        tensor = self.operand(name, order)
        if not tensor.quantization:
            raise RefusalError(f"its operand '{name}' is not quantized")
        return tensor

    def flat(self, name: str, shape: Sequence[int]) -> Tensor:
        """The value's elements in ONNX's order, in another shape."""
        value, own = self.value(name), self.source.shape(name)
        moving = [axis for axis in value.order if own[axis] > 1]
        return self.reshaped(value.tensor if moving == sorted(moving) else self.operand(name, plain(len(own))), shape)

    def reshaped(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        if tensor.shape == tuple(shape):
            return tensor
        return self.add("RESHAPE", [tensor, self.file.indices(shape)], shape)

    def converted(self, tensor: Tensor, to: Quantization | None) -> Tensor:
        """The same numbers with other codes, or as floats."""
        if tensor.quantization == to:
            return tensor
        return self.add_rescaling("QUANTIZE" if to else "DEQUANTIZE", [tensor], tensor.shape, to)

    def _transposed_by(self, tensor: Tensor, permutation: Order) -> Tensor:
        shape = permuted(tensor.shape, permutation)
        moving = [axis for axis in permutation if tensor.shape[axis] > 1]
        if moving == sorted(moving):
            return self.reshaped(tensor, shape)
        key = tensor.index, permutation
        if key not in self._transposed:
            self._transposed[key] = self.add("TRANSPOSE", [tensor, self.file.indices(permutation)], shape)
        return self._transposed[key]

    def _constant(self, name: str, shape: Sequence[int], order: Order) -> Tensor:
        constant = self.source.constant(name)
        quantization = constant.quantization
        if constant.data.dtype != (np.int8 if quantization else np.float32):
            raise RefusalError(f"the constant '{name}' is {constant.data.dtype}")
        if quantization and len(quantization.scales) > 1:
            raise RefusalError(f"the constant '{name}' has a scale for each channel")
        return self.file.constant(name, constant.data.reshape(shape).transpose(order), quantization)
