"""Turns any source into an Example."""

from __future__ import annotations

import copy
import functools
import importlib.util
from typing import Any

import torch

from opsieve.frontend import functions, vision
from opsieve.frontend.channel import Request
from opsieve.frontend.example import (
    Example,
    Inputs,
    Size,
    as_keywords,
    batch_of,
    cast_floats,
    tensors_in,
    with_batch,
    with_tensors,
)
from opsieve.frontend.failures import Refusal, blaming
from opsieve.frontend.hub import Repository
from opsieve.frontend.weights import calibrate_batch_norms, seed_everything, vary_constant_parameters

CALIBRATION_BATCH = 4
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def library_of(request: Request) -> str:
    if request.kind != "listed":
        return request.kind
    if "/" not in request.name and importlib.util.find_spec("torchvision"):
        import torchvision

        if request.name in torchvision.models.list_models():
            return "torchvision"
    return "hf"


def open_repository(request: Request) -> Repository | None:
    if library_of(request) != "hf":
        return None
    with blaming(f"cannot open {request.name}"):
        return Repository(request.name, offline=request.offline)


class Function(torch.nn.Module):  # type: ignore[misc]
    """A plain function as a module."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


def from_function(request: Request) -> Example:
    read: set[str] = set()
    model, given, *training = functions.call(request, read)
    model = getattr(model, "_orig_mod", model)  # behind torch.compile
    inputs = as_keywords(model, given)
    model = model.cpu() if isinstance(model, torch.nn.Module) else Function(model)

    def inputs_at(size: Size) -> Inputs:
        if size.batch == batch_of(inputs):
            return inputs
        return with_batch(inputs, size.batch, vary=may_vary())

    @functools.cache
    def may_vary() -> bool:
        """Not if, say, each column of an input has a range of its own."""
        own = batch_of(inputs)
        rotated = with_batch(inputs, 2 * own, vary=True)
        rows = (x[own:] if x.ndim and len(x) == 2 * own else x for x in tensors_in(rotated).values())
        try:
            with torch.no_grad():
                probe = copy.deepcopy(model).float().eval()
                probe(**cast_floats(with_tensors(rotated, rows), torch.float))
        except Exception:
            return False
        return True

    size = Size(request.batch_size or batch_of(inputs))
    return Example(model, size, inputs_at, weights="given", variant=request.variant, read=read, training=training)


def with_inputs_in(example: Example, dtype: Any) -> Example:
    own_inputs = example.inputs_at
    example.inputs_at = lambda size: cast_floats(own_inputs(size), dtype)
    return example


def converted(example: Example, dtype: Any) -> Example:
    if dtype is None:
        return example
    example.model.to(dtype)
    return with_inputs_in(example, dtype)


def load(request: Request, repository: Repository | None, dtype: Any = None, **options: Any) -> Example:
    """By default in single precision, or as a function gives it. `options` go to a transformers model's constructor."""
    library = library_of(request)
    if library == "file":
        return converted(from_function(request), dtype)
    if library == "pt2":
        from opsieve.frontend import saved_programs

        return converted(saved_programs.load(request), dtype)
    seed_everything(request.seed)
    with blaming(f"cannot build {request.name}"):
        if repository:
            from opsieve.frontend import huggingface

            # Its constructor keeps in single precision what needs it, such as the frequencies of RoPE.
            dtype = dtype or torch.float32
            example = with_inputs_in(huggingface.load(repository, request, dtype=dtype, **options), dtype)
        elif request.sizes:
            raise Refusal(f"--{next(iter(request.sizes))} applies to Hugging Face models only")
        else:
            example = vision.load_timm(request) if library == "timm" else vision.load_torchvision(request)
        if example.weights == "random":
            vary_constant_parameters(example.model)
            calibrate_batch_norms(example.model, example.inputs_at(Size(CALIBRATION_BATCH, example.size.length)))
    return example if repository else converted(example, dtype)


def load_for_inference(request: Request, repository: Repository | None) -> Example:
    example = load(request, repository, DTYPES.get(request.dtype))
    example.model.eval()
    if not request.step:
        return example
    from opsieve.frontend import steps

    with blaming(f"cannot make the {request.step} step of {request.name}"):
        return steps.example_for(request.step, example)
