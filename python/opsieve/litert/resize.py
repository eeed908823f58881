"""Nearest and bilinear resizing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from opsieve.litert.graph import Value, channels_last
from opsieve.litert.results import clamped, require_same_scale, result_of
from opsieve.litert.source import RefusalError
from opsieve.litert.window import as_image, define_image

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from opsieve.litert.graph import Graph
    from opsieve.litert.source import Node, Source

IMAGE_RANK = 4
# The first opset with a region of interest and a choice of coordinates.
WITH_COORDINATES = 11
# LiteRT's options, by ONNX's name for the same coordinates.
COORDINATES = {"asymmetric": {}, "half_pixel": {"halfPixelCenters": True}, "align_corners": {"alignCorners": True}}
NEAREST: dict[str, Callable[[Any], Any]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
}


class Axis(NamedTuple):
    input: int
    output: int
    scale: float

    def positions(self, coordinates: str) -> NDArray[Any]:
        """Where in the input each output lies."""
        places, scale = np.arange(self.output, dtype=np.float32), np.float32(self.scale)
        if coordinates == "asymmetric" or (coordinates == "pytorch_half_pixel" and self.output == 1):
            return places / scale
        if coordinates == "align_corners":
            return places * (self.input - 1) / max(self.output - 1, 1)
        if coordinates in ("half_pixel", "pytorch_half_pixel"):
            return np.asarray(np.clip((places + 0.5) / scale - 0.5, 0, self.input - 1))
        raise RefusalError(f"LiteRT has no coordinates of the mode '{coordinates}'")

    def litert_picks(self, coordinates: str) -> NDArray[Any]:
        """The inputs that RESIZE_NEAREST_NEIGHBOR takes."""
        corners = int(coordinates == "align_corners" and self.output > 1)
        step = np.float32(self.input - corners) / np.float32(self.output - corners)
        at = (np.arange(self.output, dtype=np.float32) + (0.5 if coordinates == "half_pixel" else 0)) * step
        return np.asarray(np.minimum(np.floor(at + 0.5 * corners), self.input - 1))


def _axes(source: Source, node: Node) -> list[Axis]:
    sizes = zip(source.shape(node.inputs[0]), source.shape(node.outputs[0]))
    axes = [Axis(before, after, after / before) for before, after in sizes]
    scales = source.setting(node, 2 if source.opset >= WITH_COORDINATES else 1, "scales", [])
    for axis, scale in zip(node.attributes.get("axes", range(len(axes))), scales):
        axes[axis] = axes[axis]._replace(scale=scale)
    return axes


def resize(graph: Graph, node: Node) -> None:
    axes = _axes(graph.source, node)
    is_old = graph.source.opset < WITH_COORDINATES
    coordinates = node.attributes.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    positions = [axis.positions(coordinates) for axis in axes]
    is_image = len(axes) == IMAGE_RANK and all(axis.scale == 1 for axis in axes[:2])
    mode = node.attributes.get("mode", "nearest")
    if node.attributes.get("antialias") or node.attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise RefusalError("LiteRT neither antialiases nor keeps an aspect ratio")
    if mode == "nearest":
        rounded = NEAREST[node.attributes.get("nearest_mode", "floor" if is_old else "round_prefer_floor")]
        picks = [np.clip(rounded(at), 0, axis.input - 1) for at, axis in zip(positions, axes)]
        _nearest(graph, node, axes, picks, is_image=is_image)
    elif mode == "linear" and is_image:
        _bilinear(graph, node, axes, positions, coordinates)
    else:
        raise RefusalError("it is neither nearest nor bilinear")


def _nearest(graph: Graph, node: Node, axes: list[Axis], picks: list[NDArray[Any]], *, is_image: bool) -> None:
    for coordinates, options in COORDINATES.items() if is_image else ():
        if all(np.array_equal(axis.litert_picks(coordinates), own) for axis, own in zip(axes, picks)):
            order = channels_last(IMAGE_RANK)
            shape = as_image([axis.output for axis in axes])
            inputs = [graph.operand(node.inputs[0], order), graph.file.indices(shape[1:3])]
            graph.values[node.outputs[0]] = Value(graph.add("RESIZE_NEAREST_NEIGHBOR", inputs, shape, **options), order)
            return
    # No option of LiteRT's picks the same elements, so the file lists them.
    value = graph.value(node.inputs[0])
    tensor = value.tensor
    for place, axis in enumerate(value.order):
        if not np.array_equal(picks[axis], range(axes[axis].input)):
            shape = (*tensor.shape[:place], axes[axis].output, *tensor.shape[place + 1 :])
            tensor = graph.add("GATHER", [tensor, graph.file.indices(picks[axis])], shape, axis=place)
    graph.values[node.outputs[0]] = Value(tensor, value.order)


def _bilinear(graph: Graph, node: Node, axes: list[Axis], positions: list[NDArray[Any]], coordinates: str) -> None:
    coordinates = coordinates.removeprefix("pytorch_")
    by_sizes = [axis._replace(scale=axis.output / axis.input).positions(coordinates) for axis in axes]
    if not all(np.allclose(at, own, atol=1e-4) for at, own in zip(positions, by_sizes)):
        raise RefusalError("its positions do not follow from its sizes, as LiteRT's do")
    image = graph.codes(node.inputs[0], channels_last(IMAGE_RANK))
    result = result_of(graph.source, node)
    require_same_scale(image, result)
    shape = as_image([axis.output for axis in axes])
    image = graph.add("RESIZE_BILINEAR", [image, graph.file.indices(shape[1:3])], shape, **COORDINATES[coordinates])
    define_image(graph, node, result, clamped(graph, image, result))
