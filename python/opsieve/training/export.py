"""Writes a training step's graph, and one test data set for each step of eager PyTorch."""

from __future__ import annotations

import dataclasses
import functools
from pathlib import Path
from typing import Any

import torch

from opsieve.frontend.channel import Reply, Request
from opsieve.frontend.example import Example, Size
from opsieve.frontend.failures import Refusal, blaming
from opsieve.frontend.inference import FixedShapes, symbolic_axes
from opsieve.frontend.layout import write_data_set, write_example_metadata
from opsieve.training import noise, tasks
from opsieve.training.optimizers import Optimizer
from opsieve.training.own_update import Clip, OwnUpdate
from opsieve.training.step import Step, Tensors
from opsieve.training.tracing import write_graph

SHARK_LEARNING_RATE = 1e-5
DEFAULTS = {
    "adamw": Optimizer("adamw", learning_rate=1e-3, weight_decay=0.01, beta1=0.9),
    "sgd": Optimizer("sgd", learning_rate=1e-2, weight_decay=0, beta1=0.9),
}


def optimizer_for(request: Request, settings: dict[str, Any]) -> Optimizer:
    given = {key: value for key, value in settings.items() if key in ("learning_rate", "weight_decay", "beta1")}
    if request.kind == "listed":
        given.setdefault("learning_rate", SHARK_LEARNING_RATE)
    return dataclasses.replace(DEFAULTS[settings.get("optimizer", "adamw")], **given)


def phase_of(output: str) -> str:
    if output.startswith("grad."):
        return "backward"
    return "forward" if output == "loss" or output.startswith("new_buffer.") else "update"


def size_of_step(example: Example, number: int, *, dynamic: bool) -> Size:
    return dataclasses.replace(example.size, batch=example.size.batch + ((number - 1) % 3 if dynamic else 0))


def allowances_for(step: Step, inputs: Tensors, outputs: Tensors, precision: Any) -> list[noise.Allowance]:
    """An update's says how far the gradient's can move it. `train` needs none, since it knows the gradient."""
    read = [name for name in inputs if name.startswith(("batch.", "buffer.", "param."))]
    names = [name for name in outputs if phase_of(name) != "update"]

    def run(tensors: list[Any]) -> list[Any]:
        results = step.forward_and_backward(dict(zip(read, tensors)))
        return [results[name] for name in names]

    scale = noise.largest_in([outputs[name] for name in names if phase_of(name) == "backward"])
    measured = noise.measure(run, [inputs[name] for name in read], [outputs[name] for name in names], scale, precision)
    found = dict(zip(names, measured))
    for sign in (1, -1):
        moved = {name: outputs[name] + sign * found[name].get("absolute", 0) for name in names}
        for name, value in step.update(inputs, moved).items():
            distance = float(noise.ordinary(value - outputs[name]).abs().max())
            found[name] = {"absolute": max(distance, found.get(name, {}).get("absolute", 0))}
    return [found[name] for name in outputs]


def traced_inputs(example: Example, step: Step, *, dynamic: bool) -> tuple[Tensors, Any]:
    inputs = step.inputs(example.inputs_at(example.size), 1)
    if not dynamic:
        return inputs, ()
    try:
        larger = step.inputs(example.inputs_at(size_of_step(example, 2, dynamic=True)), 1)
        with blaming("the model raised at another batch size"):
            step.forward_and_backward(larger)
    except Refusal as refusal:
        raise FixedShapes(str(refusal)) from refusal
    return larger, symbolic_axes(example, inputs, larger)


def clips_for(example: Example, settings: dict[str, Any]) -> list[Clip]:
    clips = [clip for clip in example.training[1:] if clip]
    if "clip_value" in settings:
        clips.append(functools.partial(torch.nn.utils.clip_grad_value_, clip_value=settings["clip_value"]))
    if "clip_norm" in settings:
        clips.append(functools.partial(torch.nn.utils.clip_grad_norm_, max_norm=settings["clip_norm"]))
    return clips


def step_for(
    example: Example, request: Request, settings: dict[str, Any]
) -> tuple[Step, OwnUpdate | None, dict[str, Any]]:
    """With the update if that is a graph of its own, and the optimizer's description."""
    built_in, clips = optimizer_for(request, settings), clips_for(example, settings)
    own = example.training[0] if example.training and "optimizer" not in settings else None
    if own and settings.keys() & {"learning_rate", "weight_decay", "beta1"}:
        raise Refusal("its function gives its own optimizer, so set the rates there, or add --optimizer to replace it")
    with blaming("the model raised in eager PyTorch"):
        step = Step(example.model, example.inputs_at(example.size), None if own or clips else built_in, request.dtype)
    if step.optimizer:
        return step, None, dataclasses.asdict(built_in)
    optimizer = own or built_in.eager(list(step.parameters.values()))
    held = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
    if not held.intersection(map(id, step.parameters.values())):
        raise Refusal("its optimizer holds none of the parameters that the model trains; make it from this model's")
    described = {"name": type(own).__name__} if own else dataclasses.asdict(built_in)
    return step, OwnUpdate(optimizer, clips, step.parameters), described


def export(request: Request) -> Reply:
    assert request.training is not None
    folder, example = Path(request.folder), tasks.load(request)
    step, own_update, optimizer = step_for(example, request, request.training)
    try:
        traced, axes = traced_inputs(example, step, dynamic=request.dynamic)
    except FixedShapes as reason:
        return {"fixed_shapes": f"its shapes are fixed: {reason}", "read": sorted(example.read)}

    allowances, outputs, precision = [], {}, None
    for number in range(1, request.training["steps"] + 1):
        with blaming(f"step {number} raised in eager PyTorch"):
            batch = example.inputs_at(size_of_step(example, number, dynamic=request.dynamic))
            inputs = step.inputs(batch, number)
            with noise.Narrowest() as narrowest:
                outputs = step.advance(batch)
        precision = narrowest.dtype
        judged = (name for name in outputs if not name.startswith("new_buffer."))
        if broken := next((name for name in judged if not outputs[name].isfinite().all()), None):
            raise Refusal(f"'{broken}' is not finite in step {number} of eager PyTorch; check the batch, or lower --lr")
        allowances.append(allowances_for(step, inputs, outputs, precision))
        write_data_set(folder / f"test_data_set_{number - 1}", inputs, outputs, is_aten=bool(request.decompose))
        if own_update:
            own_update.advance(folder / f"update_{number}", request.decompose)

    phases = {name: phase_of(name) for name in outputs}
    with blaming("PyTorch cannot export its training step"):
        write_graph(
            lambda *x: step.pure(dict(zip(traced, x)), list(phases)),
            traced,
            phases,
            folder / "model.onnx",
            axes,
            request.decompose,
        )
    training = {
        "steps": request.training["steps"],
        "optimizer": optimizer,
        "own_update": bool(own_update),
        "dropout": "off",
    }
    # A model may turn autocast on itself.
    typed = dataclasses.replace(request, dtype=str(precision).removeprefix("torch.")) if precision else request
    write_example_metadata(typed, example, training=training, allowances=allowances)
    return {"read": sorted(example.read)}
