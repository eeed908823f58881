"""The `litert` back end: a QDQ model as a .tflite file, on the reference kernels and without any delegate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import ai_edge_litert
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from opsieve.litert.convert import convert
from opsieve.worker.compiler import Program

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
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        interpreter.allocate_tensors()
        input_places = [details["index"] for details in interpreter.get_input_details()]
        output_places = [details["index"] for details in interpreter.get_output_details()]

        def run(inputs: list[Any]) -> list[Any]:
            for place, value in zip(input_places, inputs):
                interpreter.set_tensor(place, value)
            interpreter.invoke()
            return [interpreter.get_tensor(place) for place in output_places]

        return Program(run)
