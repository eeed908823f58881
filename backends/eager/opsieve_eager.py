"""The `eager` back end: the exact answers of ATen graphs. It also lowers them for the back ends that take files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx
import torch
from opsieve.aten.exact import EagerGraph
from opsieve.worker.compiler import Program

if TYPE_CHECKING:
    from opsieve.worker.compiler import Announce


class Eager:
    def __init__(self, _options: dict[str, str]) -> None:
        self.version, self.device = str(torch.__version__), "cpu"

    def compile(self, model: onnx.ModelProto, _announce: Announce, _intermediates: Path | None) -> Program:
        graph = EagerGraph(model.graph)
        return Program(graph.run_exactly, timed=graph.run)

    def lower(self, model: onnx.ModelProto, inputs: list[Any], dialect: str, path: Path) -> None:
        from opsieve.aten import lowering

        lowering.lower(model.graph, inputs, dialect, path)
