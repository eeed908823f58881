"""Writes ONNX's test layout, and the metadata beside it."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import onnx
import torch

from opsieve.frontend.channel import Request, versions
from opsieve.frontend.example import Example
from opsieve.standalone.tensors import to_array, to_tensor

TYPE_NAMES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float64": "f64", "int8": "i8", "uint8": "u8"}


def as_array(tensor: Any) -> Any:
    """As ONNX's exporter has it: a complex number is a pair."""
    return to_array(torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor)


def write_tensors(folder: Path, prefix: str, tensors: Iterable[tuple[str, Any]], *, is_aten: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, tensor) in enumerate(tensors):
        proto = onnx.numpy_helper.from_array((to_array if is_aten else as_array)(tensor), name)
        (folder / f"{prefix}_{number}.pb").write_bytes(proto.SerializeToString())


def write_data_set(folder: Path, inputs: Mapping[str, Any], outputs: Mapping[str, Any], *, is_aten: bool) -> None:
    write_tensors(folder, "input", inputs.items(), is_aten=is_aten)
    write_tensors(folder, "output", outputs.items(), is_aten=is_aten)


def read_tensor(path: Path) -> Any:
    return to_tensor(onnx.numpy_helper.to_array(onnx.load_tensor(path)))


def write_metadata(request: Request, *, data_type: str, **facts: Any) -> None:
    name = Path(request.name).name if Path(request.name).is_absolute() else request.name
    source = {"file": f"{name}:{request.function}", "listed": name, "pt2": name}.get(
        request.kind, f"{request.kind}:{name}"
    )
    if request.decompose:
        facts.update(graphs="aten", decompose=request.decompose)
    metadata = {"exported_by": "opsieve", "source": source, **facts, "data_type": TYPE_NAMES.get(data_type, data_type)}
    text = json.dumps(metadata, indent=2, ensure_ascii=False)
    Path(request.folder, "metadata.json").write_text(text + "\n", encoding="utf-8", errors="replace")


def write_example_metadata(request: Request, example: Example, **facts: Any) -> None:
    parameters = list(example.model.parameters())
    largest = max(parameters, key=torch.numel, default=torch.zeros(0))
    write_metadata(
        request,
        framework="torch",
        variant=example.variant,
        parameters=sum(map(torch.numel, parameters)),
        weights=example.weights,
        seed=request.seed,
        batch_size=example.size.batch,
        length=example.size.length,
        data_type=request.dtype or str(largest.dtype).removeprefix("torch."),
        shapes="dynamic" if request.dynamic else "static",
        versions={"python": platform.python_version(), **versions()},
        warnings=example.warnings,
        **example.facts,
        **facts,
    )
