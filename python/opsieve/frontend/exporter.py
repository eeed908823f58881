"""PyTorch's ONNX exporter, with and without the rewrites that are known to change results."""

from __future__ import annotations

import functools
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import onnxscript.optimizer
import torch
from onnx_ir.passes import common
from torch.onnx._internal.exporter import _registration

from opsieve.aten.capture import LARGEST_INLINE_BYTES, Axes
from opsieve.frontend.example import has_bf16

OPSET = 18
BF16_OPSET = 22  # the first whose convolutions and pools take it
# They would warn of every node that they do not fold, and of every constant that they do not merge.
logging.getLogger("onnxscript.optimizer").setLevel(logging.ERROR)
logging.getLogger("onnx_ir.passes").setLevel(logging.ERROR)


@functools.cache
def registry(opset: int) -> Any:
    """The exporter's table of ops, which it would otherwise spend a second on building for every export."""
    return _registration.ONNXRegistry.from_torchlib(opset_version=opset)


def translate(
    module: Any, inputs: dict[str, Any], outputs: Sequence[str], axes: Axes = (), *, casts_to_bf16: bool = False
) -> Any:
    """An ONNXProgram, not yet optimised, of a module whose forward takes *tensors."""
    opset = BF16_OPSET if casts_to_bf16 or has_bf16(module, inputs) else OPSET
    reuse = mock.patch.object(_registration.ONNXRegistry, "from_torchlib", return_value=registry(opset))
    with reuse, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.onnx.export(
            module,
            # The exporter would take one tensor that is given twice for one input.
            tuple(tensor.detach().clone() for tensor in inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=(tuple(named or None for named in axes),) if any(axes) else None,
            opset_version=opset,
            dynamo=True,
            optimize=False,
            verbose=False,
        )


def save(program: Any, path: Path) -> None:
    weights = sum(value.const_value.nbytes for value in program.model.graph.initializers.values())
    program.save(path, external_data=weights > LARGEST_INLINE_BYTES)


def rewrites_would_share_a_bias(program: Any) -> bool:
    """The fusion of Conv and BatchNormalization names a new bias after the convolution's input."""
    convolutions = (node for node in program.model.graph if node.op_type == "Conv" and not any(node.inputs[2:]))
    sources = [node.inputs[0] for node in convolutions if any(is_norm(user) for user in node.outputs[0].consumers())]
    return len(set(sources)) < len(sources)


def is_norm(node: Any) -> bool:
    return bool(node.op_type == "BatchNormalization")


def simplify(program: Any) -> None:
    """Folds constants and rewrites nothing.

    The exporter's own rewrites can give two convolutions one bias, and drop an epsilon of 1e-8 as if it were 0.
    """
    model = program.model
    onnxscript.optimizer.inline(model)
    for _ in range(2):
        onnxscript.optimizer.fold_constants(model, onnx_shape_inference=True)
        onnxscript.optimizer.remove_unused_nodes(model)
    common.RemoveUnusedFunctionsPass()(model)
    common.RemoveUnusedOpsetsPass()(model)
    common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    common.LiftSubgraphInitializersToMainGraphPass()(model)
    common.DeduplicateInitializersPass()(model)
