"""The requests that opsieve sends, and the lines of JSON that go back."""

from __future__ import annotations

import importlib.metadata
import json
from dataclasses import dataclass, field
from typing import Any

DESCRIPTOR = 3
PACKAGES = ("torch", "onnx", "onnxscript", "onnx_ir", "onnxruntime", "transformers", "torchvision", "timm", "numpy")

Reply = dict[str, Any]


@dataclass
class Request:
    """Its fields are those of Source and ExportOptions in src/zoo/frontend/source.h."""

    task: str
    kind: str
    name: str
    function: str
    variant: str | None
    batch_size: int | None
    length: int | None
    weights: str
    seed: int
    dtype: str
    step: str
    only_distinct_layers: bool
    from_pytorch: bool
    trust_remote_code: bool
    allow_pickle: bool
    sizes: dict[str, int]
    training: dict[str, Any] | None
    decompose: str | None = None  # set for an ATen graph, in place of ONNX
    folder: str = ""
    offline: bool = False
    dynamic: bool = False
    timing: dict[str, Any] = field(default_factory=dict)


def send(reply: Reply) -> None:
    # A file's name need not be UTF-8, and JSON must be.
    text = json.dumps(reply, ensure_ascii=False).encode(errors="replace")
    with open(DESCRIPTOR, "wb", closefd=False) as stream:
        stream.write(text + b"\n")


def note(text: str) -> None:
    """Shows a warning to the user at once."""
    send({"note": text})


def versions() -> dict[str, str]:
    """Of the packages that decide an export, without importing any."""
    found = {}
    for package in PACKAGES:
        for distribution in (package, f"{package}-gpu"):
            try:
                found[package] = importlib.metadata.version(distribution)
            except importlib.metadata.PackageNotFoundError:
                continue
            break
    return found
