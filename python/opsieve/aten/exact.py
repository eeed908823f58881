"""Runs a graph in eager PyTorch: in its own types, or in f64 for the exact answer."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from opsieve.aten.source import class_from, source_of
from opsieve.standalone.tensors import Harness, to_array, to_tensor

HALVES = (torch.float16, torch.bfloat16)
TO_DOUBLE = {**dict.fromkeys((*HALVES, torch.float32), torch.float64), torch.complex64: torch.complex128}


class Widened(TorchDispatchMode):  # type: ignore[misc]
    """Inside it, an op that is asked for a narrow type gives the wider one."""

    def __init__(self, wider: dict[Any, Any]) -> None:
        super().__init__()
        self.wider = wider

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise its first use imports Dynamo, which takes seconds."""
        return False

    def __torch_dispatch__(self, function: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
        widen = lambda dtype: self.wider.get(dtype, dtype)  # noqa: E731
        arguments, options = pytree.tree_map_only(torch.dtype, widen, (arguments, options or {}))
        return function(*arguments, **options)


@contextlib.contextmanager
def in_double() -> Iterator[None]:
    torch.set_default_dtype(torch.float64)
    try:
        with Widened(TO_DOUBLE):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def depends_on_its_type(node: onnx.NodeProto) -> bool:
    if "rms_norm" in node.op_type:
        return all(attribute.name != "eps" for attribute in node.attribute)
    return node.op_type.startswith(("aten.view.dtype", "aten.nextafter", "aten.nan_to_num", "aten.frexp"))


class EagerGraph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph, self.case = graph, class_from(source_of(graph))

    @functools.cached_property
    def plain(self) -> Harness:
        return Harness(self.case, self.graph)

    @functools.cached_property
    def double(self) -> Harness:
        return Harness(self.case, self.graph, convert=lambda x: x.to(TO_DOUBLE.get(x.dtype, x.dtype)))

    def run(self, arrays: Sequence[Any]) -> list[Any]:
        # The same random values each time give the same sizes after them.
        torch.manual_seed(0)
        return list(map(to_array, self.plain.run(self.plain.module, arrays)))

    def run_exactly(self, arrays: Sequence[Any]) -> list[Any]:
        """Each output is rounded once, to its own type. A graph that has no meaning in f64 runs as it is."""
        declared = [value.type.tensor_type.elem_type for value in self.graph.output]
        if any(map(depends_on_its_type, self.graph.node)):
            return self.run(arrays)
        types = map(helper.tensor_dtype_to_np_dtype, declared) if all(declared) else [x.dtype for x in self.run(arrays)]
        try:
            torch.manual_seed(0)
            results = self.double.run(in_double()(self.double.module), arrays)
        except RuntimeError:
            return self.run(arrays)
        wanted = (to_tensor(np.empty(0, own)).dtype for own in types)
        return [to_array(to_tensor(to_array(result)).to(dtype)) for result, dtype in zip(results, wanted)]
