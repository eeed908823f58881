"""One training step as a pure function of tensors, and the same step in eager PyTorch."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opsieve.frontend.example import Inputs, cast_floats, tensors_in, with_tensors
from opsieve.frontend.failures import Refusal
from opsieve.training.dropout import NoDropout
from opsieve.training.optimizers import Optimizer

Tensors = dict[str, Any]


def loss_in(result: Any) -> Any:
    loss = result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", result)
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
        given = (
            f"a tensor of shape {list(loss.shape)}" if isinstance(loss, torch.Tensor) else f"a {type(result).__name__}"
        )
        raise Refusal(f"the model has no loss: it returns {given}; return one number, or an object with .loss")
    if not loss.requires_grad:
        raise Refusal("the model's loss depends on no parameter that requires a gradient")
    return loss.reshape(())


class Step:
    """The graph's inputs are `batch.*`, `step`, and the state: `buffer.*`, `param.*` and the optimizer's own.

    Its outputs are `loss`, `new_buffer.*`, `grad.*`, and the rest of the state with `new_` before each name. Without an
    optimizer it ends at the gradients.
    """

    def __init__(self, model: Any, batch: Inputs, optimizer: Optimizer | None, dtype: str) -> None:
        self.model, self.template, self.optimizer, self.dtype = model, batch, optimizer, ""
        self.parameters = {name: value for name, value in model.named_parameters() if value.requires_grad}
        self.buffers = list(dict(model.named_buffers()))
        # The others are constants: parameters that get no gradient, and buffers that training leaves alone.
        before = self.model_state()
        results = self.forward_and_backward({**self.named_batch(batch), **before})
        self.parameters = {name: value for name, value in self.parameters.items() if f"grad.{name}" in results}
        self.buffers = [
            name for name in self.buffers if not results[f"new_buffer.{name}"].equal(before[f"buffer.{name}"])
        ]
        self.dtype = dtype
        self.state_names = optimizer.state_names if optimizer else ()
        self.eager_optimizer: Any = optimizer and optimizer.eager(list(self.parameters.values()))

    @staticmethod
    def named_batch(batch: Inputs) -> Tensors:
        return {f"batch.{name}": tensor.clone() for name, tensor in tensors_in(batch).items()}

    def model_state(self) -> Tensors:
        buffers = {f"buffer.{name}": self.model.get_buffer(name).detach().clone() for name in self.buffers}
        return {**buffers, **{f"param.{name}": value.detach().clone() for name, value in self.parameters.items()}}

    def state(self) -> Tensors:
        """As eager PyTorch has it now."""
        state = self.model_state()
        for name, parameter in self.parameters.items():
            for kind in self.state_names:
                kept = self.eager_optimizer.state.get(parameter, {}).get(kind)
                state[f"{kind}.{name}"] = torch.zeros_like(parameter) if kept is None else kept.clone()
        return state

    def run_model(self, values: Tensors, batch: Inputs) -> Any:
        """The loss, with these parameters and buffers. In half precision the optimizer's copies stay single."""
        if self.dtype == "f16":
            batch = cast_floats(batch, torch.half)
            norms = tuple(
                f"{name}."
                for name, module in self.model.named_modules()
                if isinstance(module, torch.nn.modules.batchnorm._BatchNorm)
            )
            for name, value in (*self.model.named_parameters(), *self.model.named_buffers()):
                if value.is_floating_point() and name not in self.buffers and not name.startswith(norms):
                    values[name] = values.get(name, value).half()
        autocast = torch.autocast("cpu", torch.bfloat16) if self.dtype == "bf16" else contextlib.nullcontext()
        with NoDropout(), torch.enable_grad(), autocast:
            return loss_in(torch.func.functional_call(self.model, values, (), batch))

    def forward_and_backward(self, inputs: Tensors) -> Tensors:
        batch = with_tensors(self.template, (x.clone() for name, x in inputs.items() if name.startswith("batch.")))
        leaves = {name: inputs[f"param.{name}"].detach().requires_grad_() for name in self.parameters}
        values = {**leaves, **{name: inputs[f"buffer.{name}"].clone() for name in self.buffers}}
        loss = self.run_model(values, batch)
        gradients = torch.autograd.grad(loss, list(leaves.values()), allow_unused=True)
        return {
            "loss": loss.detach(),
            **{f"new_buffer.{name}": values[name].detach() for name in self.buffers},
            **{f"grad.{name}": grad.to_dense().clone() for name, grad in zip(leaves, gradients) if grad is not None},
        }

    def update(self, inputs: Tensors, gradients: Mapping[str, Any]) -> Tensors:
        if not self.optimizer:
            return {}
        kinds = ("param", *self.state_names)
        corrections = self.optimizer.corrections(inputs["step"]) if "step" in inputs else (1, 1)
        updated = {}
        for name in self.parameters:
            parameter, *state = (inputs[f"{kind}.{name}"] for kind in kinds)
            values = self.optimizer.update(parameter, gradients[f"grad.{name}"], state, corrections)
            updated.update({f"new_{kind}.{name}": value for kind, value in zip(kinds, values)})
        return updated

    def pure(self, inputs: Tensors, output_names: Sequence[str]) -> list[Any]:
        outputs = self.forward_and_backward(inputs)
        outputs.update(self.update(inputs, outputs))
        return [outputs[name] for name in output_names]

    def inputs(self, batch: Inputs, number: int) -> Tensors:
        counter = {"step": torch.tensor(float(number))} if self.optimizer and self.optimizer.name == "adamw" else {}
        return {**self.named_batch(batch), **counter, **self.state()}

    def advance(self, batch: Inputs) -> Tensors:
        """Takes the step as a training loop does, with backward() and PyTorch's optimizer, and returns its outputs."""
        self.model.zero_grad()
        batch = with_tensors(batch, (tensor.clone() for tensor in tensors_in(batch).values()))
        loss = self.run_model({}, batch)
        loss.backward()
        gradients = {}
        for name, parameter in self.parameters.items():
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad.to_dense()
            gradients[f"grad.{name}"] = parameter.grad.clone()
        if self.optimizer:
            self.eager_optimizer.step()
        state = {f"new_{name}": value for name, value in self.state().items()}
        buffers = {name: value for name, value in state.items() if name.startswith("new_buffer.")}
        return {"loss": loss.detach(), **buffers, **gradients, **(state if self.optimizer else {})}
