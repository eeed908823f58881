"""Loads a .pt2 file. Unless pickles are allowed, nothing in it can run as code."""

from __future__ import annotations

import ast
import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import sympy
import torch
from torch.utils import _pytree as pytree

from opsieve.frontend.channel import Request
from opsieve.frontend.example import Example, Inputs, Size, batch_of, with_batch
from opsieve.frontend.failures import Refusal, blaming

PLAIN_SYNTAX = (
    ast.Expression,
    ast.Call,
    ast.keyword,
    ast.Load,
    ast.BinOp,
    ast.UnaryOp,
    ast.Tuple,
    ast.operator,
    ast.unaryop,
)


def is_plain_size(text: str) -> bool:
    """PyTorch reads a symbolic size with `eval`."""

    def is_plain(node: ast.AST) -> bool:
        if isinstance(node, ast.Name):
            return (
                node.id[0].isupper()
                or node.id in ("oo", "int_oo", "true", "false", "floor", "ceiling")
                or node.id[1:].isdigit()
            )
        if isinstance(node, ast.Constant):
            return not isinstance(node.value, (str, bytes)) or str(node.value).strip("+-").replace(".", "").isalnum()
        return isinstance(node, PLAIN_SYNTAX)

    return all(map(is_plain, ast.walk(ast.parse(text, mode="eval"))))


@contextlib.contextmanager
def without_code() -> Iterator[None]:
    load, read_size = torch.load, sympy.sympify
    refusals: list[Refusal] = []

    def refuse(*_: Any) -> NoReturn:
        refusals.append(
            Refusal("it holds a pickle or other code, which could run anything; if you trust it, add --allow-pickle")
        )
        raise refusals[0]

    def load_tensors(file: Any, **_: Any) -> Any:
        try:
            return load(file, map_location="cpu", weights_only=True)
        except Exception:
            refuse()

    def read_plain_size(text: Any, *rest: Any, **keys: Any) -> Any:
        return refuse() if isinstance(text, str) and not is_plain_size(text) else read_size(text, *rest, **keys)

    try:
        with contextlib.ExitStack() as patches:
            patches.enter_context(mock.patch.object(torch, "load", load_tensors))
            patches.enter_context(mock.patch.object(torch._C, "_pickle_load_obj", refuse))
            patches.enter_context(mock.patch.object(sympy, "sympify", read_plain_size))
            yield
    finally:
        # PyTorch takes any failure for a sign of an older format, and reports that one's.
        if refusals:
            raise refusals[0]


def program_in(path: Path, *, allow_pickle: bool) -> Any:
    if not zipfile.is_zipfile(path):
        raise Refusal("it is no .pt2 archive, or only part of one; save it again with torch.export.save")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any("aotinductor" in name or name.endswith(".so") for name in names):
        raise Refusal("it holds a program that AOTInductor has compiled already; save the graph with torch.export.save")
    if not any(name.endswith(".json") for name in names):
        raise Refusal("it is a checkpoint of torch.save, which has no graph; save one with torch.export.save")
    with (
        blaming(f"PyTorch {torch.__version__} cannot load it"),
        contextlib.nullcontext() if allow_pickle else without_code(),
    ):
        return torch.export.load(path)


class Saved(torch.nn.Module):  # type: ignore[misc]
    """Runs the graph node by node, since the Python that PyTorch would write for it holds the file's own text."""

    def __init__(self, program: Any) -> None:
        super().__init__()
        held = {**program.constants, **program.state_dict}
        specs = program.graph_signature.input_specs
        self.weights = torch.nn.ParameterList(
            torch.nn.Parameter(held[spec.target], False) for spec in specs if spec.target
        )
        self.names = [spec.arg.name for spec in specs if not spec.target]
        self.results = [
            place for place, spec in enumerate(program.graph_signature.output_specs) if spec.kind.name == "USER_OUTPUT"
        ]

        def call(*values: Any) -> Any:
            return torch.fx.Interpreter(program.graph_module).run(*values, enable_io_processing=False)

        self.call = call

    def forward(self, **inputs: Any) -> Any:
        outputs = self.call(*self.weights, *(inputs[name] for name in self.names))
        return [outputs[place] for place in self.results]


def load(request: Request) -> Example:
    program = program_in(Path(request.name), allow_pickle=request.allow_pickle)
    if program.example_inputs is None:
        raise Refusal("it was saved without example inputs; save it again with them")
    model = Saved(program)
    inputs = dict(zip(model.names, pytree.tree_leaves(program.example_inputs)))

    def inputs_at(size: Size) -> Inputs:
        if size.batch == batch_of(inputs):
            return inputs
        if not program.range_constraints:
            raise Refusal("it was saved with fixed sizes")
        return with_batch(inputs, size.batch, vary=False)

    return Example(model, Size(request.batch_size or batch_of(inputs)), inputs_at, weights="given", read={request.name})
