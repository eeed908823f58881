"""A toolchain for command back ends: `compile MODEL BINARY` and `run BINARY INPUTS OUTPUTS`.

The environment's FAULT is Python that runs in each stage, after its work, with `stage`, `op` and `out` set.
"""

import os
import signal  # noqa: F401 (for faults)
import sys
import time  # noqa: F401 (for faults)
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator


def read(path, declared):
    if path.suffix == ".raw":
        tensor = declared.type.tensor_type
        shape = [dim.dim_value for dim in tensor.shape.dim]
        return np.fromfile(path, helper.tensor_dtype_to_np_dtype(tensor.elem_type)).reshape(shape)
    return np.load(path) if path.suffix == ".npy" else numpy_helper.to_array(onnx.load_tensor(path))


def write(path, array):
    if path.suffix == ".raw":
        array.tofile(path)
    elif path.suffix == ".npy":
        # The least convenient layout that is legal.
        np.save(path, np.array(array, array.dtype.newbyteorder(">"), order="F"))
    else:
        onnx.save_tensor(numpy_helper.from_array(array), path)


stage, source, *rest = sys.argv[1:]
model = onnx.load(source, format="protobuf")
op, out = model.graph.node[-1].op_type, Path(rest[-1])
if stage == "compile":
    out.write_bytes(model.SerializeToString())
else:
    files = sorted(Path(rest[0]).iterdir(), key=eval(os.environ.get("ORDER", "lambda path: int(path.stem[6:])")))
    feeds = {value.name: read(path, value) for value, path in zip(model.graph.input, files, strict=True)}
    for i, array in enumerate(ReferenceEvaluator(model).run(None, feeds)):
        write(out / f"output_{i}{files[0].suffix}", np.asarray(array))
exec(os.environ.get("FAULT", ""))
