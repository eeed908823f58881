"""Holds an exported file against eager PyTorch, so that no compiler is blamed for the exporter's mistake."""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from opsieve.aten.calls import UNSPECIFIED
from opsieve.aten.exact import EagerGraph
from opsieve.frontend.example import Flat, has_bf16
from opsieve.frontend.failures import first_line
from opsieve.frontend.layout import as_array
from opsieve.frontend.widened import WiderWeights, widen_bf16
from opsieve.standalone.tensors import to_array, to_tensor

RTOL = {"float64": 1e-7, "float32": 1e-4, "float16": 4e-3, "bfloat16": 2e-2}
WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.float32: torch.float64}
ROUNDING_MARGIN = 6
MOST_SNR_DB = 20.0
MASK = 1e30  # anything larger stands for infinity


@dataclass
class Sample:
    """One test data set."""

    module: Flat
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    label: str

    @cached_property
    def errors(self) -> dict[str, Any]:
        """For each output, how far eager PyTorch is from itself in a wider type. Empty if the model allows none."""
        floats = [x for x in (*self.module.parameters(), *self.outputs.values()) if x.is_floating_point()]
        try:
            dtype = WIDER[floats[0].dtype]
            inputs = (x.to(dtype) if x.is_floating_point() else x.clone() for x in self.inputs.values())
            with self.module.restoring_buffers() as written:
                again = [x.clone() for x in self.module(*(x.clone() for x in self.inputs.values()))]
            if written:  # A weight is widened each time that it is read, which would lose the write.
                exact = copy.deepcopy(self.module).to(dtype)(*inputs)
            else:
                with WiderWeights(self.module, dtype):
                    exact = self.module(*inputs)
            errors = [
                (a.cdouble() - b if b.is_complex() else a.double() - b.double()).abs()
                for a, b in zip(exact, self.outputs.values())
            ]
        except Exception:
            return {}
        # What changes from call to call is not rounding.
        if not all(a.nan_to_num().equal(b.nan_to_num()) for a, b in zip(again, self.outputs.values())):
            return {}
        return {
            name: error[(output if output.is_complex() else output.double()).abs() < MASK].nan_to_num(0, 0, 0)
            for (name, output), error in zip(self.outputs.items(), errors)
        }

    @cached_property
    def rounding(self) -> dict[str, float]:
        """The largest of each output's errors."""
        return {name: float(error.max()) for name, error in self.errors.items() if error.numel()}

    def least_snr_db(self) -> float:
        """What every output must reach. A few large errors would otherwise excuse any number, and even all zeros."""
        least = MOST_SNR_DB
        for name, error in self.errors.items():
            output = self.outputs[name]
            if output.is_floating_point() and error.numel():
                ratio = output[output.abs() < MASK].double().norm() / (ROUNDING_MARGIN * error.norm())
                least = min(least, 20 * float(ratio.nan_to_num(0).log10()))
        return least


Runner = Callable[[dict[str, Any]], Sequence[Any]]


def open_model(path: Path) -> Runner:
    """ONNX Runtime without its optimiser; ONNX's own evaluator for the types and ops that it lacks."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        return lambda feed: session.run(None, feed)
    except Exception as error:
        if "NOT_IMPLEMENTED" not in str(error) and "bfloat16" not in str(error):
            raise
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(str(path))
    return lambda feed: list(evaluator.run(None, feed))


def open_widened(path: Path) -> Runner:
    """Neither of those runs bf16 rightly, so the graph is run in f32."""
    model = onnx.load(path, load_external_data=False)
    narrow = [value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for value in model.graph.output]
    widen_bf16(model.graph)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".onnx") as file:
        onnx.save(model, file.name)
        run = open_model(Path(file.name))
    bf16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)

    def run_widened(feed: dict[str, Any]) -> list[Any]:
        outputs = run({name: x.astype(np.float32) if x.dtype == bf16 else x for name, x in feed.items()})
        return [x.astype(bf16) if is_narrow else x for x, is_narrow in zip(outputs, narrow)]

    return run_widened


def difference(got: Any, name: str, sample: Sample) -> tuple[float, str]:
    """The largest error, and what is wrong if that is too large."""
    want = as_array(sample.outputs[name])
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return 0, f"is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    off, largest = got != want, 0.0
    if (rtol := RTOL.get(want.dtype.name)) is not None:
        got, want = got.astype(np.float64), want.astype(np.float64)
        finite = np.isfinite(got) & np.isfinite(want)
        size, error = np.abs(np.where(finite, want, 0)), np.abs(np.where(finite, got, 0) - np.where(finite, want, 0))
        ordinary = size[(size > 0) & (size < MASK)]
        bound = rtol * (size + (np.median(ordinary) if ordinary.size else rtol))
        if (error > bound).any():
            bound += ROUNDING_MARGIN * sample.rounding.get(name, 0)
        off = np.where(finite, error > bound, off & ~(np.isnan(got) & np.isnan(want)))
        largest = float(np.where(size < MASK, error, 0).max(initial=0))
    if not off.any():
        return largest, ""
    distance = np.nan_to_num(np.abs(got.astype(np.float64) - want.astype(np.float64)), nan=np.inf)
    worst = np.unravel_index(np.argmax(np.where(off, distance, -1)), off.shape)
    where = f"worst at [{','.join(map(str, worst))}]: {got[worst]:.6g}, expected {want[worst]:.6g}"
    return largest, f"has {off.sum():,} of {off.size:,} values off; {where}"


def opened(path: Path, first: Sample, *, is_aten: bool) -> Callable[[dict[str, Any]], Sequence[Any]]:
    """A function from tensors to arrays."""
    if is_aten:
        graph = EagerGraph(onnx.load(path).graph)
        return lambda inputs: [as_array(to_tensor(x)) for x in graph.run(list(map(to_array, inputs.values())))]
    run = (open_widened if has_bf16(first.module, first.inputs) else open_model)(path)
    return lambda inputs: run({name: as_array(tensor) for name, tensor in inputs.items()})


def check(path: Path, samples: Sequence[Sample], *, is_aten: bool = False) -> dict[str, Any]:
    """The metadata's `check`."""
    largest, label = 0.0, ""
    try:
        run = opened(path, samples[0], is_aten=is_aten)
        nodes = onnx.load(path, load_external_data=False).graph.node if is_aten else []
        unspecified = {name for node in nodes for a in node.attribute if a.name == UNSPECIFIED for name in node.output}
        for sample in samples:
            label = sample.label
            outputs = run(sample.inputs)
            if len(outputs) != len(sample.outputs):
                message = f"the export has {len(outputs)} outputs, and eager PyTorch {len(sample.outputs)}"
                return {"status": "mismatch", "message": message}
            for name, got in zip(sample.outputs, outputs):
                error, problem = (0.0, "") if name in unspecified else difference(np.asarray(got), name, sample)
                largest = max(largest, error)
                if problem:
                    message = f"the export differs from eager PyTorch{label}: '{name}' {problem}"
                    return {"status": "mismatch", "message": message, "max_abs_error": largest}
    except Exception as error:
        return {"status": "error", "message": f"the exported model does not run{label}: {first_line(error)}"}
    # What the check had to allow beyond the usual tolerance, as any other judge of these outputs must.
    # An ATen graph rounds just as the model does, so its check shows nothing of that, and it is measured regardless.
    roundings = [sample.rounding if is_aten else vars(sample).get("rounding", {}) for sample in samples]
    allowed = [[ROUNDING_MARGIN * own.get(name, 0) for name in samples[0].outputs] for own in roundings]
    outcome = {"status": "pass", "message": "", "max_abs_error": largest, "rounding": 0}
    if any(map(any, allowed)):
        outcome["rounding"] = allowed
        if (least := min(sample.least_snr_db() for sample in samples)) > 0:
            outcome["least_snr_db"] = least
    return outcome
