"""Maximum and average pooling."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ai_edge_litert import schema_py_generated as schema

from opsieve.litert.moves import sliced
from opsieve.litert.results import clamped, require_same_scale, result_of
from opsieve.litert.source import RefusalError
from opsieve.litert.window import Window, define_image, input_image, output_image

if TYPE_CHECKING:
    from opsieve.litert.flatbuffer import Tensor
    from opsieve.litert.graph import Graph
    from opsieve.litert.source import Node


def pool(graph: Graph, node: Node) -> None:
    source = graph.source
    shape = source.shape(node.inputs[0])
    window = Window.of(node, shape, source.shape(node.outputs[0]), node.attributes.get("kernel_shape", shape[2:]))
    if any(axis.dilation > 1 for axis in window) or any(node.outputs[1:]):
        raise RefusalError("LiteRT's pooling has no dilation, and gives no indices")
    image = input_image(graph, node)
    result = result_of(source, node)
    require_same_scale(image, result)
    is_max = "Max" in node.op
    counts_padding = not is_max and node.attributes.get("count_include_pad", 0)
    if counts_padding and any(axis.end > axis.declared_end for axis in window):
        raise RefusalError("it counts its padding, and its last window reaches beyond that")

    # SAME leaves the padding out of a mean.
    same = window.is_same and not counts_padding
    if same or is_max or counts_padding or window.is_valid:
        image = graph.add(
            "MAX_POOL_2D" if is_max else "AVERAGE_POOL_2D",
            [image if same else window.padded(graph, image, -math.inf if is_max else 0)],
            output_image(source, node),
            filterHeight=window.rows.kernel,
            filterWidth=window.columns.kernel,
            **window.options(same=same),
        )
    else:
        image = _means_without_padding(graph, image, window)
    define_image(graph, node, result, clamped(graph, image, result))


def _means_without_padding(graph: Graph, image: Tensor, window: Window) -> Tensor:
    """Where the padding is not SAME, the means are among those of SAME with a stride of 1."""
    places = []
    for axis in window:
        first = (axis.kernel - 1) // 2 - axis.begin
        last = first + (axis.output - 1) * axis.stride
        if first < 0 or last >= axis.input:
            raise RefusalError("it leaves more padding out of its means than LiteRT can")
        places.append(range(first, last + 1, axis.stride))
    options = {"filterHeight": window.rows.kernel, "filterWidth": window.columns.kernel, "strideH": 1, "strideW": 1}
    means = graph.add("AVERAGE_POOL_2D", [image], image.shape, padding=schema.Padding.SAME, **options)
    return sliced(graph, means, [range(image.shape[0]), *places, range(image.shape[3])])
