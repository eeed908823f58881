"""The `litert` back end: a QDQ model as a .tflite file, on the reference kernels and without any delegate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import ai_edge_litert
import onnx
from opsieve.litert.convert import convert
from opsieve.worker.compiler import Program
from with_litert import loaded

if TYPE_CHECKING:
    from pathlib import Path

    from opsieve.worker.compiler import Announce


class LiteRt:
    def __init__(self, _options: dict[str, str]) -> None:
        self.version = ai_edge_litert.__version__
        self.device = "CPU"

    def compile(self, model: onnx.ModelProto, announce: Announce, intermediates: Path | None) -> Program:
        announce(stage="convert")
        onnx.load_external_data_for_model(model, ".")
        content = convert(model)
        if intermediates:
            (intermediates / "model.tflite").write_bytes(content)
        announce(stage="load")
        return Program(loaded(content))
