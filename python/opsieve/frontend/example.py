"""A model with its inputs at any size, and its view as a function of plain tensors."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree as pytree

from opsieve.frontend.failures import Refusal

Inputs = dict[str, Any]


@dataclass(frozen=True)
class Size:
    batch: int
    length: int | None = None  # in tokens


@dataclass
class Example:
    model: Any
    size: Size  # the one asked for
    inputs_at: Callable[[Size], Inputs]
    weights: str  # "pretrained", "random" or "given"
    variant: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # more for the metadata
    warnings: list[str] = field(default_factory=list)
    read: set[str] = field(default_factory=set)  # the local files that it was made from
    training: list[Any] = field(default_factory=list)  # a function's own optimizer, and what clips its gradients
    shows_state: bool = False  # what the model writes to its inputs and buffers counts among its outputs
    length_of: Callable[[str], str] = lambda _input: "sequence"  # the name of an input's symbolic length

    def other_sizes(self, *, with_length: bool) -> list[Size]:
        """Two more. The first has no axis of size 1, which tracing would freeze."""
        batch, length = self.size.batch, self.size.length
        lengths = (max(length // 2, 2), max(length * 3 // 4, 2)) if length and with_length else (length, length)
        return [Size(batch + 1, lengths[0]), Size(batch + 2 if batch == 1 else 1, lengths[1])]


def named_tensors(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every tensor in nested containers, with its path."""
    if isinstance(value, torch.Tensor):
        yield name, value
        return
    items: Any = ()
    if isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, (tuple, list)):
        items = zip(getattr(value, "_fields", range(len(value))), value)
    elif dataclasses.is_dataclass(value):
        items = ((item.name, getattr(value, item.name)) for item in dataclasses.fields(value))
    for key, item in items:
        yield from named_tensors(item, f"{name}.{key}" if name else str(key))


def tensors_in(inputs: Inputs) -> dict[str, Any]:
    """Named by their paths, in the order in which `with_tensors` takes them."""
    return {
        ".".join(str(getattr(key, "key", getattr(key, "idx", getattr(key, "name", "")))) for key in path): leaf
        for path, leaf in pytree.tree_flatten_with_path(inputs)[0]
        if isinstance(leaf, torch.Tensor)
    }


def with_tensors(inputs: Inputs, tensors: Any) -> Inputs:
    remaining = iter(tensors)
    replaced: Inputs = pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), inputs)
    return replaced


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Positional tensors in and out. Inputs that are not tensors keep their example's values."""

    def __init__(self, model: Any, inputs: Inputs) -> None:
        super().__init__()
        self.model = model
        self.template: Callable[[Any], Inputs] = lambda tensors: with_tensors(inputs, tensors)
        self.input_names = list(tensors_in(inputs))
        self.shown_state: list[str] = []  # the inputs and buffers that are outputs too, since the model writes to them

    def state(self, tensors: Any) -> dict[str, Any]:
        buffers = self.model.named_buffers() if isinstance(self.model, torch.nn.Module) else ()
        return {**{f"buffer.{name}": x for name, x in buffers}, **dict(zip(self.input_names, tensors))}

    @contextlib.contextmanager
    def restoring_buffers(self) -> Iterator[list[str]]:
        """Every run must start from the same state. At the end, the list names the buffers that were written."""
        saved = [(name, x, x._version, x.clone()) for name, x in self.named_buffers()]
        written: list[str] = []
        try:
            yield written
        finally:
            for name, buffer, version, value in saved:
                if buffer._version != version:
                    buffer.copy_(value)
                    written.append(name)

    def named_outputs(self, tensors: Any) -> list[tuple[str, Any]]:
        outputs = list(named_tensors(self.model(**self.template(tensors))))
        return outputs + [(f"new_{name}", self.state(tensors)[name]) for name in self.shown_state]

    def forward(self, *tensors: Any) -> Any:
        return tuple(tensor for _, tensor in self.named_outputs(tensors))


def as_keywords(model: Any, inputs: Any) -> Inputs:
    if not isinstance(inputs, Mapping):
        values = inputs if isinstance(inputs, (tuple, list)) else (inputs,)
        parameters = inspect.signature(getattr(model, "forward", model)).parameters.values()
        names = [item.name for item in parameters if item.kind == item.POSITIONAL_OR_KEYWORD]
        if len(values) > len(names) or not any(isinstance(value, torch.Tensor) for value in values):
            raise Refusal(f"the inputs must be a dict of keyword arguments, not this {type(inputs).__name__}")
        inputs = dict(zip(names, values))
    keywords: Inputs = pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), dict(inputs))
    return keywords


def batch_of(inputs: Inputs) -> int:
    return next((len(tensor) for tensor in tensors_in(inputs).values() if tensor.ndim), 1)


def with_batch(inputs: Inputs, batch: int, *, vary: bool) -> Inputs:
    """Resizes each tensor whose first axis is the batch. With `vary`, a repeated row is rotated, so that all differ."""
    own = batch_of(inputs)

    def resized(tensor: Any) -> Any:
        if not tensor.ndim or len(tensor) != own or not own:
            return tensor
        rows = [tensor[row % own] for row in range(batch)]
        if vary and tensor.ndim > 1:
            rows = [row.roll(number // own, -1) for number, row in enumerate(rows)]
        return torch.stack(rows)

    return with_tensors(inputs, map(resized, tensors_in(inputs).values()))


def has_bf16(module: Any, inputs: Inputs) -> bool:
    return any(tensor.dtype == torch.bfloat16 for tensor in (*module.parameters(), *inputs.values()))


def cast_floats(inputs: Inputs, dtype: Any) -> Inputs:
    return with_tensors(inputs, (x.to(dtype) if x.is_floating_point() else x for x in tensors_in(inputs).values()))
