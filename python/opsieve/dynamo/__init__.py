"""The `torch.compile` back end: `torch.compile(function, backend="opsieve", options={"backend": "openvino"})`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import TorchDynamoException

from opsieve.dynamo.captured import DECOMPOSITIONS, CapturedGraph, source_name
from opsieve.dynamo.core import GraphFailed, NothingCaptured, finish, note_request, session_for
from opsieve.dynamo.watching import watch_for
from opsieve.frontend.failures import describe

__all__ = ["GraphFailed", "NothingCaptured", "backend", "finish"]


def backend(graph: Any, inputs: Any, options: Mapping[str, Any] | None = None, mode: str | None = None) -> Any:
    """Dynamo calls this for each graph that it captures."""
    if mode:
        raise ValueError(f"opsieve has no mode '{mode}'; give its settings in options=")
    session = session_for(options or {})
    name = session.new_graph_name()
    sources = [source_name(node) for node in graph.graph.find_nodes(op="placeholder")]

    def compiler(phase: str) -> Callable[[Any, Any], CapturedGraph]:
        return lambda part, _: CapturedGraph(session, part, name, phase, sources)

    split = aot_autograd(
        fw_compiler=compiler("forward"), bw_compiler=compiler("backward"), decompositions=DECOMPOSITIONS
    )
    try:
        return split(graph, inputs)
    except TorchDynamoException:  # Dynamo's way to start over, among others
        raise
    except Exception as error:
        message = f"PyTorch cannot lower it to ATen ops: {describe(error)}"
        session.react(session.report({"graph": f"{name}/forward", "phase": "forward", "error": message}))
        return graph.forward


watch_for(backend, note_request)
