"""The `onnx-reference` back end: ONNX's own evaluator, slow but independent of ONNX Runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import RuntimeTypeError

if TYPE_CHECKING:
    from opsieve.worker.compiler import Announce


class OnnxReference:
    def __init__(self, _options: dict[str, str]) -> None:
        self.version = onnx.__version__
        self.device = "CPU"

    def run(self, model: onnx.ModelProto, inputs: list[Any], announce: Announce) -> list[Any]:
        announce(stage="load")
        try:
            evaluator = ReferenceEvaluator(model)
        except (NotImplementedError, RuntimeError) as error:
            if isinstance(error, NotImplementedError) or "No implementation" in str(error):
                # The rest of its message lists every op that it has.
                raise NotImplementedError(f"no implementation of {model.graph.node[-1].op_type}") from None
            raise
        announce(stage="run")
        feeds = {value.name: inputs[i] for i, value in enumerate(model.graph.input)}
        try:
            with np.errstate(all="ignore"):
                return list(evaluator.run(None, feeds))
        except RuntimeTypeError as error:
            raise NotImplementedError(str(error)) from None
