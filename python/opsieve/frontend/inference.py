"""Exports a model for inference, with its inputs and eager PyTorch's outputs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch

from opsieve.aten import capture
from opsieve.frontend import sources
from opsieve.frontend.channel import Reply, Request
from opsieve.frontend.check import Sample, check
from opsieve.frontend.example import Example, Flat, Size, tensors_in
from opsieve.frontend.failures import Refusal, blaming, causes, first_line
from opsieve.frontend.hub import published_file
from opsieve.frontend.layout import write_data_set, write_example_metadata
from opsieve.frontend.published import copy_published

VANISHING = 1e-7


class FixedShapes(Exception):
    """Eager PyTorch runs the model at one size only."""


def size_text(size: Size) -> str:
    return f" at batch size {size.batch}" + (f" and length {size.length}" if size.length else "")


def run_eagerly(example: Example, size: Size, label: str) -> Sample:
    with blaming(f"the model raised in eager PyTorch{label}"):
        keywords = example.inputs_at(size)
        module, inputs = Flat(example.model, keywords).eval(), tensors_in(keywords)
        copies = [tensor.clone() for tensor in inputs.values()]
        state = {name: (x, x._version) for name, x in module.state(copies).items()} if example.shows_state else {}
        # An ATen graph is checked on the same random values.
        torch.manual_seed(0)
        with module.restoring_buffers():
            outputs = module.named_outputs(copies)
            module.shown_state = [name for name, (x, version) in state.items() if x._version != version]
            outputs += [(f"new_{name}", state[name][0]) for name in module.shown_state]
            outputs = [(path, tensor.detach().clone()) for path, tensor in outputs]
    if not outputs:
        raise Refusal("the model returns no tensor")
    named = {}
    for path, tensor in outputs:
        name = f"output_{path}" if path[:1].isdigit() or path in inputs or path in module.state_dict() else path
        named[name or ("output_0" if "output" in inputs else "output")] = tensor
    return Sample(module, inputs, named, label)


def samples_at_other_sizes(example: Example, *, with_length: bool) -> list[Sample]:
    try:
        return [run_eagerly(example, size, size_text(size)) for size in example.other_sizes(with_length=with_length)]
    except Refusal as refusal:
        raise FixedShapes(str(refusal)) from refusal


def symbolic_axes(example: Example, first: dict[str, Any], second: dict[str, Any]) -> capture.Axes:
    """Those on which two sets of inputs differ."""
    axes = [
        {axis: example.length_of(name) if axis else "batch" for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]}
        for (name, a), b in zip(first.items(), second.values())
    ]
    if not any(axes):
        raise FixedShapes("no input has a batch axis")
    return axes


def write_checked(example: Example, samples: list[Sample], path: Path, decompose: str | None) -> dict[str, Any]:
    traced = samples[min(1, len(samples) - 1)]
    axes = symbolic_axes(example, samples[0].inputs, traced.inputs) if len(samples) > 1 else ()
    if not decompose:
        return write_onnx(example, samples, traced, axes, path)
    with blaming("PyTorch cannot export it"):
        capture.write_exported(traced.module, traced.inputs, list(traced.outputs), path, axes, decompose)
    return check(path, samples, is_aten=True)


def write_onnx(
    example: Example, samples: list[Sample], traced: Sample, axes: capture.Axes, path: Path
) -> dict[str, Any]:
    """The exporter's usual file if it is right, and otherwise one without its rewrites."""
    from opsieve.frontend import exporter

    def translate() -> Any:
        with blaming("PyTorch cannot export it"):
            return exporter.translate(traced.module, traced.inputs, list(traced.outputs), axes)

    program, first = translate(), None
    if not exporter.rewrites_would_share_a_bias(program):
        try:
            program.optimize()
            exporter.save(program, path)
            first = check(path, samples)
        except Exception as error:
            first = {"status": "error", "message": f"the exporter raised {first_line(causes(error)[-1])}"}
        if first["status"] == "pass":
            return first
        program = translate()
    with blaming("PyTorch cannot export it"):
        exporter.simplify(program)
        exporter.save(program, path)
    second = check(path, samples)
    if first and second["status"] == "pass":
        example.warnings.append(f"it is exported without the exporter's rewrites, since with them {first['message']}")
    return second


def write_dynamic(example: Example, samples: list[Sample], path: Path, decompose: str | None) -> dict[str, Any]:
    """With a symbolic length too, if the model has one and that works. Adds the other sizes to the samples."""
    reason = ""
    if example.size.length:
        try:
            others = samples_at_other_sizes(example, with_length=True)
            outcome = write_checked(example, samples + others, path, decompose)
        except (Refusal, FixedShapes) as error:
            outcome = {"status": "error", "message": str(error)}
        if outcome["status"] == "pass":
            samples += others
            return outcome
        reason = outcome["message"]
    samples += samples_at_other_sizes(example, with_length=False)
    if reason:
        example.warnings.append(f"only its batch size is symbolic, since with the length too {reason}")
    return write_checked(example, samples, path, decompose)


def look_at_outputs(example: Example, sample: Sample) -> None:
    floats = [tensor for tensor in sample.outputs.values() if tensor.is_floating_point() and tensor.numel()]
    if len(floats) == len(sample.outputs) and not any(tensor.isfinite().any() for tensor in floats):
        raise Refusal("eager PyTorch gives only NaN and infinity, which prove nothing; check the weights and inputs")
    if floats and all(tensor.abs().max() < VANISHING for tensor in floats):
        example.warnings.append("its outputs all but vanish, so they may not depend on most of the model")


def export(request: Request) -> Reply:
    repository = sources.open_repository(request)
    if repository and not request.decompose and (name := published_file(repository, request)):
        return copy_published(repository, name, request)
    example = sources.load_for_inference(request, repository)
    example.shows_state = bool(request.decompose)
    folder = Path(request.folder)
    path = folder / "model.onnx"
    with torch.no_grad():
        samples = [run_eagerly(example, example.size, size_text(example.size) if request.dynamic else "")]
        look_at_outputs(example, samples[0])
        try:
            outcome = (write_dynamic if request.dynamic else write_checked)(example, samples, path, request.decompose)
        except FixedShapes as reason:
            return {"fixed_shapes": f"its shapes are fixed: {reason}", "read": sorted(example.read)}
    if outcome["status"] != "pass":
        os.rename(path, folder / "model.onnx.rejected")
    for number, sample in enumerate(samples):
        write_data_set(
            folder / f"test_data_set_{number}", sample.inputs, sample.outputs, is_aten=bool(request.decompose)
        )
    write_example_metadata(request, example, check=outcome)
    return {"read": sorted(example.read)}
