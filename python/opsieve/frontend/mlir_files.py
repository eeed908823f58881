"""Puts an MLIR file into an envelope, with the inputs and golden outputs that lie beside it, as in SHARK's tank."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from opsieve.frontend.channel import Reply, Request
from opsieve.frontend.failures import Refusal, blaming

DOMAIN = "opsieve.mlir"
IR_VERSION = 10
LARGEST_INLINE_BYTES = 2**29
BYTECODE = b"ML\xefR"


def arrays_in(path: Path, what: str) -> list[Any]:
    if not path.is_file():
        raise Refusal(f"there is no {path.name} beside it; save its {what} there, in order, with numpy.savez")
    with blaming(f"cannot read {path.name}"), np.load(path, allow_pickle=False) as archive:
        arrays = [archive[name] for name in archive.files]
    # numpy saves bf16 as two bytes of no type.
    return [x.view(ml_dtypes.bfloat16) if x.dtype == "V2" else x.astype(x.dtype.newbyteorder("=")) for x in arrays]


def module_in(path: Path) -> bytes:
    data = path.read_bytes()
    if not data.startswith(BYTECODE):
        # An editor may have added a byte order mark, which MLIR's parser refuses.
        with blaming("it is neither MLIR's bytecode nor text in UTF-8"):
            data = data.decode("utf-8-sig").encode()
    if not data.strip() or data.startswith(b"version https://git-lfs"):
        raise Refusal("the file is empty or a Git LFS pointer; download it again, or run `git lfs pull`")
    return data


def wrap(request: Request) -> Reply:
    path, folder = Path(request.name), Path(request.folder)
    beside = [path.with_name(name) for name in ("inputs.npz", "golden_out.npz", "function_name.npy")]
    reply: Reply = {"read": [str(file) for file in (path, *beside)]}
    if request.dynamic:
        return {**reply, "fixed_shapes": "it has golden outputs at one size only"}
    data = {"input": arrays_in(beside[0], "inputs"), "output": arrays_in(beside[1], "golden outputs")}
    if not data["output"]:
        raise Refusal("golden_out.npz holds no array, so nothing could be checked")
    with blaming("cannot read function_name.npy"):
        function = np.load(beside[2], allow_pickle=False).astype(str).item() if beside[2].exists() else "main"

    declared: dict[str, list[onnx.ValueInfoProto]] = {"input": [], "output": []}
    (folder / "test_data_set_0").mkdir(parents=True)
    for kind, arrays in data.items():
        for number, array in enumerate(arrays):
            tensor = numpy_helper.from_array(array, f"{kind}_{number}")
            declared[kind].append(helper.make_tensor_value_info(tensor.name, tensor.data_type, array.shape))
            (folder / "test_data_set_0" / f"{tensor.name}.pb").write_bytes(tensor.SerializeToString())
    module = numpy_helper.from_array(np.frombuffer(module_in(path), np.uint8), "module")
    inputs, outputs = ([value.name for value in values] for values in declared.values())
    node = helper.make_node("module", [*inputs, "module"], outputs, domain=DOMAIN)
    graph = helper.make_graph([node], function, declared["input"], declared["output"], [module])
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid(DOMAIN, 1)])
    is_large = path.stat().st_size > LARGEST_INLINE_BYTES
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_large, location="model.onnx.data")
    (folder / "metadata.json").write_text(
        json.dumps({"exported_by": "opsieve", "source": path.name, "framework": "mlir"})
    )
    return reply
