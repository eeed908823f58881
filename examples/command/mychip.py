"""Stands in for a vendor's compiler and runtime, with ONNX Runtime as the chip."""

import sys
from pathlib import Path

import onnx
import onnxruntime
from onnx import numpy_helper


def compile_model(model: str, binary: str) -> None:
    if any(node.op_type == "Softmax" for node in onnx.load(model).graph.node):
        sys.exit("error: mychip has no kernel for Softmax")
    Path(binary).write_bytes(Path(model).read_bytes())


def run(binary: str, inputs: str, outputs: str) -> None:
    session = onnxruntime.InferenceSession(Path(binary).read_bytes())
    feeds = {
        value.name: numpy_helper.to_array(onnx.load_tensor(f"{inputs}/input_{i}.pb"))
        for i, value in enumerate(session.get_inputs())
    }
    for i, array in enumerate(session.run(None, feeds)):
        onnx.save_tensor(numpy_helper.from_array(array), f"{outputs}/output_{i}.pb")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["compile", model, binary]:
            compile_model(model, binary)
        case ["run", binary, inputs, outputs]:
            run(binary, inputs, outputs)
        case _:
            print("mychip 1.0")
