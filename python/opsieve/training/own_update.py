"""The update of any optimizer, with any clipping, as a graph for each step.

An optimizer may make its state in its first step, count in Python and branch on values, so no one graph fits all steps.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from opsieve.frontend.failures import blaming
from opsieve.frontend.layout import write_data_set
from opsieve.training.step import Tensors
from opsieve.training.tracing import write_graph

Clip = Callable[[list[Any]], Any]


class OneByOne(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Unrolls the ops on lists of tensors, which ONNX lacks."""

    def __torch_function__(self, function: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
        name, options = getattr(function, "__name__", ""), options or {}
        if not name.startswith("_foreach_"):
            return function(*arguments, **options)
        plain = name.removeprefix("_foreach_").rstrip("_")
        own = {"norm": torch.linalg.vector_norm, "zero": torch.zeros_like, "copy": lambda _, x: x}.get(plain)
        count = max(len(item) for item in arguments if isinstance(item, (list, tuple)))
        rows = [[item[i] if isinstance(item, (list, tuple)) else item for item in arguments] for i in range(count)]
        results = [(own or getattr(torch, plain))(*row, **options) for row in rows]
        return [row[0].copy_(result) for row, result in zip(rows, results)] if name.endswith("_") else results


def state_of(optimizer: Any, parameters: Tensors) -> Tensors:
    """The tensors themselves, and no copies."""
    state = {f"param.{name}": parameter for name, parameter in parameters.items()}
    state.update({f"grad.{name}": parameter.grad for name, parameter in parameters.items()})
    for name, parameter in parameters.items():
        kept = optimizer.state.get(parameter, {}).items()
        state.update({f"{kind}.{name}": value for kind, value in kept if isinstance(value, torch.Tensor)})
    return state


class OwnUpdate:
    """A graph's inputs are `param.*`, `grad.*` and the optimizer's state. Its outputs put `new_` before those."""

    def __init__(self, optimizer: Any, clips: Sequence[Clip], parameters: Tensors) -> None:
        self.optimizer, self.clips, self.parameters = optimizer, clips, parameters

    def apply(self, optimizer: Any, parameters: Tensors) -> Tensors:
        for clip in self.clips:
            clip(list(parameters.values()))
        type(optimizer).step(optimizer)
        state = state_of(optimizer, parameters).items()
        return {
            f"new_{name}": x.detach().clone()
            for name, x in state
            if x is not None and (self.clips or not name.startswith("grad."))
        }

    def on_copies(self, names: Sequence[str], *tensors: Any) -> Tensors:
        """A twin of the optimizer takes the step, with these in place of its tensors."""
        given = {name: tensor.clone() for name, tensor in zip(names, tensors)}
        originals = state_of(self.optimizer, self.parameters)
        twin = object.__new__(type(self.optimizer))
        copies = {id(self.optimizer): twin, **{id(originals[name]): tensor for name, tensor in given.items()}}
        vars(twin).update(copy.deepcopy(vars(self.optimizer), copies))
        parameters = {name: given[f"param.{name}"] for name in self.parameters}
        for name, parameter in parameters.items():
            parameter.grad = given[f"grad.{name}"]
        with OneByOne(), torch.no_grad():
            return self.apply(twin, parameters)

    def advance(self, folder: Path, decompose: str | None) -> None:
        """Takes the step in eager PyTorch, and writes its graph and its data."""
        inputs = {name: x.detach().clone() for name, x in state_of(self.optimizer, self.parameters).items()}
        with blaming("PyTorch cannot trace the optimizer's step"):
            # On real tensors, so that each number that the optimizer reads from one is this step's.
            step = lambda *tensors: list(self.on_copies(list(inputs), *tensors).values())  # noqa: E731
            graph = make_fx(step, _error_on_data_dependent_ops=False)(*inputs.values())
        for node in reversed(graph.graph.nodes):
            if str(node.target).startswith(("profiler.", "aten._local_scalar_dense")) and not node.users:
                graph.graph.erase_node(node)
        graph.recompile()
        with blaming("the optimizer raised in eager PyTorch"):
            outputs = self.apply(self.optimizer, self.parameters)
        write_data_set(folder / "test_data_set_0", inputs, outputs, is_aten=bool(decompose))
        with blaming("PyTorch cannot export the optimizer's step"):
            write_graph(graph, inputs, dict.fromkeys(outputs, "update"), folder / "model.onnx", (), decompose)
