"""NNCF's post-training quantization: `MODEL CALIBRATION OUT [transformer]`. It prints the count of tensors."""

import os
import sys
from pathlib import Path

os.environ["NNCF_CI"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import nncf
import numpy as np
import onnx

source, calibration, out, *kind = sys.argv[1:]
model = onnx.load(source)
files = sorted(Path(calibration).iterdir())
samples = [
    dict(np.load(file)) if file.suffix == ".npz" else {model.graph.input[0].name: np.load(file)} for file in files
]
model_type = nncf.ModelType.TRANSFORMER if kind else None
quantized = nncf.quantize(model, nncf.Dataset(samples), subset_size=len(samples), model_type=model_type)
onnx.save(quantized, out)
weights = {tensor.name for tensor in quantized.graph.initializer}
tensors = {node.input[0] for node in quantized.graph.node if node.op_type == "QuantizeLinear"} - weights
print(len(tensors))
