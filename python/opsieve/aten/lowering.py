"""Writes a graph as a .pt2 file, or through torch-mlir in one of MLIR's dialects."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from opsieve.aten import decompositions
from opsieve.aten.capture import export_module
from opsieve.aten.source import class_from, source_of
from opsieve.standalone.tensors import Harness, collapsed, laid_out, to_tensor
from opsieve.worker.compiler import DiagnosticError, UnjudgedError, describe

OUTPUT_TYPES = {"torch": "torch", "linalg": "linalg-on-tensors", "stablehlo": "stablehlo", "tosa": "tosa"}
REFUSAL = re.compile(r"failed to legalize|unimplemented|not implemented|unsupported|not (yet )?supported", re.I)


class Pure(torch.nn.Module):  # type: ignore[misc]
    """The case as a function of contiguous tensors, which it leaves as they are."""

    def __init__(self, harness: Harness, arrays: Sequence[Any], *, keeps_order: bool) -> None:
        super().__init__()
        self.case, self.harness, self.keeps_order = harness.module, harness, keeps_order
        named = zip(harness.inputs, arrays)
        self.numbers = {name: array.item() for name, array in named if name in getattr(self.case, "numbers", ())}

    def prepared(self, name: str, tensor: Any) -> Any:
        strides = self.harness.layouts.get(name, (None, 0))[0]
        values = collapsed(tensor, strides)
        if self.keeps_order and strides and len(strides) == tensor.ndim:
            order = sorted(range(tensor.ndim), key=lambda axis: -strides[axis])
            values = values.permute(order).contiguous().permute(np.argsort(order).tolist())
        values = values.clone() if name in self.harness.writes else values
        return values.expand(tensor.shape) if strides and 0 in strides else values

    def forward(self, *tensors: Any) -> Any:
        named = zip(self.harness.inputs, tensors)
        arguments = tuple(self.numbers[name] if name in self.numbers else self.prepared(name, x) for name, x in named)
        copies = {attribute: getattr(self.case, attribute).clone() for attribute in self.harness.fresh_weights}
        return torch.func.functional_call(self.case, copies, arguments)


def exported(graph: onnx.GraphProto, arrays: Sequence[Any], *, keeps_order: bool) -> Any:
    source = source_of(graph)
    if not keeps_order and len(graph.node) > 1:
        # torch-mlir's decompositions can leave other strides, which a view would refuse.
        source = re.sub(r"= aten\.(_unsafe_)?view\.default\(", "= aten.reshape.default(", source)
    harness = Harness(class_from(source), graph)
    dims = [value.type.tensor_type.shape.dim for value in graph.input]
    axes = [{axis: dim.dim_param for axis, dim in enumerate(own) if dim.dim_param} for own in dims]
    examples = []
    for name, array, named in zip(harness.inputs, arrays, axes):
        # Tracing would freeze a size of 1.
        tensor = to_tensor(array).expand(
            [max(size, 2) if axis in named else size for axis, size in enumerate(array.shape)]
        )
        # A view is traced only if the strides allow it. In MLIR, tensors then have none.
        strides = None if keeps_order else harness.layouts.get(name, (None, 0))[0]
        examples.append(laid_out(tensor.contiguous(), strides, 0))
    return export_module(Pure(harness, arrays, keeps_order=keeps_order), examples, axes)


def refused_ops(diagnostic: str, module: Any) -> list[str]:
    """As PyTorch names them. A diagnostic may blame only a constant, which the ops that are left still read."""
    if not diagnostic.startswith("failed to legalize"):
        return []
    names = re.findall(r'"torch\.operator".*name = "torch\.([\w.]+)"', diagnostic)
    names = names or re.findall(r"'torch\.(aten\.[\w.]+)'", diagnostic)
    if not names and "'torch.constant" in diagnostic:
        left = module.operation.get_asm(large_elements_limit=0, large_resource_limit=0)
        names = re.findall(r"torch\.(aten\.[\w.]+)", left)
    return sorted(set(names))


def failure_of(text: str, refused: Sequence[str]) -> Exception:
    message = text.splitlines()[0].split(": %")[0]
    if refused:
        message = "failed to legalize operation " + ", ".join(f"'torch.{name}'" for name in refused)
    kind = NotImplementedError if REFUSAL.search(message) else DiagnosticError
    return kind(f"torch-mlir: {message}")


def backward_rules(names: Sequence[str]) -> decompositions.Table:
    wanted = {name for name in names if "backward" in name}
    return {op: rule for op, rule in decompositions.table().items() if str(op).removesuffix(".default") in wanted}


def imported(program: Any, dialect: str, rules: decompositions.Table) -> Any:
    """torch-mlir lacks many backward ops. Those that it refuses are spelt out, or no step would reach the compiler."""
    try:
        from torch_mlir import fx, ir
        from torch_mlir.dialects.torch import register_dialect
        from torch_mlir.extras.fx_decomp_util import get_decomposition_table
    except ImportError as error:
        raise UnjudgedError(f"{sys.executable} cannot lower it: {error}; run `pip install torch-mlir` there") from error
    diagnostics: list[str] = []

    def collect(diagnostic: Any) -> bool:
        if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
            diagnostics.append(diagnostic.message)
        return True

    context = ir.Context()
    register_dialect(context)
    context.attach_diagnostic_handler(collect)
    importer = fx.FxImporter(context=context)
    table = {**get_decomposition_table(), **rules}
    try:
        return fx.export_and_import(
            program, output_type=OUTPUT_TYPES[dialect], fx_importer=importer, decomposition_table=table
        )
    except MemoryError:
        raise
    except Exception as error:
        print(*diagnostics, error, sep="\n", file=sys.stderr)
        text = diagnostics[0] if diagnostics else describe(error).strip()
    refused = refused_ops(text, importer.module)
    more = backward_rules(refused)
    if more.keys() <= rules.keys():
        raise failure_of(text, refused)
    return imported(program, dialect, rules | more)


def lower(graph: onnx.GraphProto, arrays: Sequence[Any], dialect: str, path: Path) -> None:
    program = exported(graph, arrays, keeps_order=dialect == "pt2")
    if dialect == "pt2":
        torch.export.save(program, path)
        return
    module = imported(program, dialect, {})
    text = module.operation.get_asm(binary=True)
    if b" tm_tensor." in text:
        # The syntax of torch-mlir's own dialect changes between its versions, and the generic form does not.
        text = module.operation.get_asm(binary=True, print_generic_op_form=True)
    path.write_bytes(text)
