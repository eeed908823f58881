"""ONNX Runtime without optimisation, behind onnx.backend's interface, with places to plant faults.

A module that uses it may define `before(node)`, called while compiling, and `after(node, model, inputs, outputs)`,
which may return other outputs.
"""

import os
import pickle
import time
from pathlib import Path

import onnxruntime


class Program:
    def __init__(self, model, hooks):
        self.model = model
        self.node = model.graph.node[-1]
        self.after = hooks.get("after", lambda *_: None)
        hooks.get("before", lambda _: None)(self.node)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, inputs):
        outputs = self.session.run(
            None, dict(zip((value.name for value in self.model.graph.input), inputs, strict=True))
        )
        changed = self.after(self.node, self.model, inputs, outputs)
        return outputs if changed is None else changed


def with_hooks(hooks):
    return lambda model, device="CPU": Program(model, hooks)


def recorder(folder):
    def record(node, model, inputs, outputs):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, f"{time.monotonic_ns()}-{os.getpid()}").write_bytes(pickle.dumps((model, inputs)))

    return record
