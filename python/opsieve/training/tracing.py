"""Turns a function of tensors, which may run autograd, into a graph whose nodes know their phase."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch.export._trace import _compiling_state_context
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext
from torch.nn.attention import SDPBackend, sdpa_kernel

from opsieve.aten import capture, decompositions
from opsieve.aten.capture import PHASE_KEY, Axes
from opsieve.frontend.failures import Refusal


class Positional(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, graph: Any) -> None:
        super().__init__()
        self.traced = graph

    def forward(self, *tensors: Any) -> Any:
        return tuple(self.traced(*tensors))


def is_random(node: Any) -> bool:
    """Attention carries the tag too, but on the CPU it is used only without dropout."""
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) and "attention" not in str(node.target)


def trace(function: Callable[..., Any], tensors: Sequence[Any], axes: Axes, table: Any) -> Any:
    """On fake tensors, so that a branch on a value is an error, and never a frozen choice."""
    mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())
    fakes = []
    for tensor, named in zip(tensors, axes or [{}] * len(tensors)):
        sizes = [DimDynamic.DUCK if axis in named else DimDynamic.STATIC for axis in range(tensor.ndim)]
        plain = tensor.detach().clone()
        fakes.append(mode.from_tensor(plain, symbolic_context=StatelessSymbolicContext(dynamic_sizes=sizes)))
    # Libraries such as transformers leave out their checks of values in that state.
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None)
    with mode, enable_python_dispatcher(), _compiling_state_context(), without_onednn:
        graph = make_fx(lambda *inputs: function(*inputs), table)(*fakes)  # noqa: PLW0108
    graph.graph.eliminate_dead_code()
    graph.recompile()
    if drawn := next(filter(is_random, graph.graph.nodes), None):
        raise Refusal(
            f"it draws random numbers ({drawn.target}), which a back end cannot repeat; put them in the batch"
        )
    return graph


def mark_phases(graph: Any, phases: Sequence[str]) -> None:
    """A node belongs to the phase of the first output that needs it."""
    for output, phase in zip(graph.outputs, phases):
        pending = [output]
        while pending:
            node = pending.pop().producer()
            if node is not None and PHASE_KEY not in node.metadata_props:
                node.metadata_props[PHASE_KEY] = phase
                pending += [value for value in node.inputs if value is not None]


def write_graph(
    function: Callable[..., Any],
    inputs: dict[str, Any],
    phases: Mapping[str, str],
    path: Path,
    axes: Axes = (),
    decompose: str | None = None,
) -> None:
    """`phases` has each output's, by name, with the earlier phases first. Without `decompose` it is ONNX."""
    tensors = list(inputs.values())
    if decompose:
        # The fused attention that autograd would choose here exists only on the CPU.
        with sdpa_kernel(SDPBackend.MATH):
            graph = trace(function, tensors, axes, {})
        # It is without writes in place, as AOTAutograd hands a back end its graphs.
        table = core_aten_decompositions() if decompose == "core" else {}
        capture.write_traced(
            trace(torch.func.functionalize(graph), tensors, axes, table),
            inputs,
            list(phases),
            path,
            axes,
            phases=phases,
        )
        return
    from opsieve.frontend import exporter

    graph = trace(function, tensors, axes, decompositions.table())
    casts_to_bf16 = any(node.kwargs.get("dtype") == torch.bfloat16 for node in graph.graph.nodes)
    with torch.no_grad():
        program = exporter.translate(Positional(graph).eval(), inputs, list(phases), axes, casts_to_bf16=casts_to_bf16)
    exporter.simplify(program)
    mark_phases(program.model.graph, list(phases.values()))
    program.save(path)
