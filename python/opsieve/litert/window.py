"""The window of a convolution or a pooling. LiteRT's has two axes, and knows only the paddings SAME and VALID."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from opsieve.litert.graph import channels_last, permuted
from opsieve.litert.moves import padded
from opsieve.litert.results import define
from opsieve.litert.source import RefusalError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from opsieve.litert.flatbuffer import Tensor
    from opsieve.litert.graph import Graph
    from opsieve.litert.results import Result
    from opsieve.litert.source import Node, Source


@dataclass
class Axis:
    input: int = 1
    output: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    begin: int = 0
    declared_end: int = 0

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def total(self) -> int:
        """By how much the windows together are longer than the input."""
        return max((self.output - 1) * self.stride + self.reach - self.input, 0)

    @property
    def end(self) -> int:
        """The padding that the last window touches."""
        return max(self.total - self.begin, 0)

    @property
    def is_same(self) -> bool:
        return self.output == -(-self.input // self.stride) and self.begin == self.total // 2


class Window(NamedTuple):
    rows: Axis
    columns: Axis

    @staticmethod
    def of(node: Node, inputs: Sequence[int], outputs: Sequence[int], kernel: Sequence[int]) -> Window:
        """`inputs` and `outputs` are shapes. With one spatial axis, there is a single row."""
        count = len(kernel)
        if count not in (1, 2):
            raise RefusalError("LiteRT's windows have one or two axes")
        strides, dilations = (node.attributes.get(name, [1] * count) for name in ("strides", "dilations"))
        pads = node.attributes.get("pads", [0] * 2 * count)
        axes = [Axis(*sizes) for sizes in zip(inputs[2:], outputs[2:], kernel, strides, dilations, pads, pads[count:])]
        automatic = node.attributes.get("auto_pad", "")
        for axis in axes if automatic.startswith("SAME") else []:
            axis.begin = (axis.total + (automatic == "SAME_LOWER")) // 2
            axis.declared_end = axis.end
        return Window(*[Axis(), *axes][-2:])

    @property
    def is_valid(self) -> bool:
        return all(axis.begin == axis.end == 0 for axis in self)

    @property
    def is_same(self) -> bool:
        return all(axis.is_same for axis in self)

    def options(self, *, same: bool) -> dict[str, int]:
        padding = schema.Padding.SAME if same and not self.is_valid else schema.Padding.VALID
        return {"padding": padding, "strideH": self.rows.stride, "strideW": self.columns.stride}

    def padded(self, graph: Graph, image: Tensor, value: float = 0) -> Tensor:
        return padded(graph, image, [(0, 0), *((axis.begin, axis.end) for axis in self), (0, 0)], value)


def as_image(shape: Sequence[int]) -> tuple[int, ...]:
    """NHWC for ONNX's NCHW or NCW."""
    return (shape[0], *(1, *shape[2:])[-2:], shape[1])


def output_image(source: Source, node: Node) -> tuple[int, ...]:
    return as_image(source.shape(node.outputs[0]))


def input_image(graph: Graph, node: Node) -> Tensor:
    shape = graph.source.shape(node.inputs[0])
    return graph.reshaped(graph.codes(node.inputs[0], channels_last(len(shape))), as_image(shape))


def define_image(graph: Graph, node: Node, result: Result, image: Tensor) -> None:
    shape = graph.source.shape(node.outputs[0])
    order = channels_last(len(shape))
    define(graph, result, graph.reshaped(image, permuted(shape, order)), order)
