"""Gives a case its weights, and its inputs with the strides that they had in their model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from onnx import numpy_helper

SAME_WIDTH = {1: "uint8", 2: "int16"}


def to_tensor(array: Any) -> Any:
    """It shares the array's memory, if that may be written."""
    array = np.require(array, requirements=("C", "W"))
    if hasattr(ml_dtypes, array.dtype.name):
        return torch.from_numpy(array.view(SAME_WIDTH[array.itemsize])).view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)


def to_array(tensor: Any) -> Any:
    if not isinstance(tensor, torch.Tensor):
        return np.array(tensor)
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    if narrow := getattr(ml_dtypes, str(tensor.dtype).removeprefix("torch."), None):
        return tensor.view(getattr(torch, SAME_WIDTH[tensor.itemsize])).numpy().view(narrow)
    return tensor.numpy()


def collapsed(tensor: Any, strides: Sequence[int] | None) -> Any:
    """Along an axis of stride 0, only the first element counts."""
    for axis, stride in enumerate(strides or ()):
        if stride == 0 and len(strides or ()) == tensor.ndim and tensor.shape[axis] > 1:
            tensor = tensor.narrow(axis, 0, 1)
    return tensor


def laid_out(tensor: Any, strides: Sequence[int] | None, offset: int) -> Any:
    """A copy. Strides that would overlap, as after a size has grown, are widened."""
    values = collapsed(tensor, strides)
    steps = list(strides if strides is not None and len(strides) == tensor.ndim else tensor.stride())
    extent = 1
    for axis in sorted(range(tensor.ndim), key=lambda axis: (steps[axis], -axis)):
        if values.shape[axis] > 1:
            steps[axis] = max(steps[axis], extent)
            extent += steps[axis] * (values.shape[axis] - 1)
    return tensor.new_zeros(offset + extent).as_strided(values.shape, steps, offset).copy_(values).expand(tensor.shape)


class Harness:
    """A case's class may have these attributes, in which values have the graph's names:

    `weights` names the value of each attribute, and `layouts` gives strides and an offset. The inputs in `numbers` are
    Python's. `writes` lists the inputs and weights that its ops write to, and an output in `written` is read from
    one of those.
    """

    def __init__(self, case: Any, graph: Any, device: str = "cpu", convert: Callable[[Any], Any] = lambda x: x) -> None:
        self.module, self.convert = case(), convert
        self.module.device = torch.device(device)
        self.inputs, self.outputs = [value.name for value in graph.input], [value.name for value in graph.output]
        self.layouts, self.writes = getattr(case, "layouts", {}), getattr(case, "writes", [])
        held = {tensor.name: tensor for tensor in graph.initializer}
        self.fresh_weights = {}
        for attribute, name in getattr(case, "weights", {}).items():
            weight = self.placed(name, numpy_helper.to_array(held[name]))
            setattr(self.module, attribute, torch.nn.Parameter(weight, requires_grad=False))
            if name in self.writes:
                self.fresh_weights[attribute] = weight.clone()

    def placed(self, name: str, array: Any) -> Any:
        if name in getattr(self.module, "numbers", ()):
            return array.item()
        tensor = self.convert(to_tensor(array)).to(self.module.device)
        is_copy = name in self.writes or name in self.layouts
        return laid_out(tensor, *self.layouts.get(name, (None, 0))) if is_copy else tensor

    def run(self, function: Callable[..., Any], arrays: Sequence[Any]) -> list[Any]:
        """The output tensors. If it wrongly writes to an input, that shows in the caller's array."""
        tensors = dict(zip(self.inputs, map(self.placed, self.inputs, arrays)))
        copies = self.inputs if self.module.device.type != "cpu" else self.layouts
        watched = {
            name: to_array(x).tobytes() for name, x in tensors.items() if name in copies and name not in self.writes
        }
        with torch.no_grad():
            for attribute, weight in self.fresh_weights.items():
                getattr(self.module, attribute).copy_(weight)
            results = list(function(*tensors.values()))
        for name, array in zip(self.inputs, arrays):
            if name in watched and (now := to_array(tensors[name])).tobytes() != watched[name]:
                array[...] = now
        tensors.update((self.module.weights[own], getattr(self.module, own).clone()) for own in self.fresh_weights)
        for output, name in getattr(self.module, "written", {}).items():
            results[self.outputs.index(output)] = tensors[name]
        return results
