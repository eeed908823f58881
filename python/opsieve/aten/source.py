"""Turns an envelope back into a PyTorch module, as source text. So what a reproducer shows is what ran."""

from __future__ import annotations

import itertools
import linecache
from typing import Any

import onnx
from onnx import numpy_helper

from opsieve.aten import calls

COUNTER = itertools.count()
HEADER = """import math
import operator
from math import inf, nan

import torch

aten = torch.ops.aten


class Case(torch.nn.Module):
"""


class Code(str):
    """It stands among arguments as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class Writer:
    """Nothing of the envelope's own text enters the source, but through `repr` and as the names of existing ops."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.inputs = [value.name for value in graph.input]
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.names = {name: Code(f"x{place}") for place, name in enumerate(self.inputs)}
        self.lines: list[str] = []
        self.seen: set[str] = set()
        # These become the class's attributes, which standalone/tensors.py describes.
        self.weights: dict[str, str] = {}
        self.layouts: dict[str, tuple[list[int] | None, int]] = {}
        self.numbers: list[str] = []
        self.written: dict[str, str] = {}
        self.writes: list[str] = []
        self.shares: dict[str, set[str]] = {}  # for a result, the inputs and weights whose memory it may share

    def code_for(self, name: str) -> Code:
        if name not in self.names:
            self.weights[attribute := f"w{len(self.weights)}"] = self.constants[name].name
            self.names[name] = Code(f"self.{attribute}")
        return self.names[name]

    def operand(self, name: str, operand: str, attributes: dict[str, Any]) -> Any:
        is_first_read = name not in self.seen and (name in self.inputs or name in self.constants)
        self.seen.add(name)
        if operand.startswith("#") and name in self.constants:
            return numpy_helper.to_array(self.constants[name]).item()
        if operand.startswith("#") and is_first_read:
            self.numbers.append(name)
        own = calls.layout_name(operand)
        layout = attributes.get(f"{own}_strides"), attributes.get(f"{own}_offset", 0)
        if is_first_read and any(layout):
            self.layouts[name] = layout
        return self.code_for(name)

    def arguments_of(self, node: onnx.NodeProto) -> dict[str, Any]:
        texts = {attribute.name: attribute.s.decode() for attribute in node.attribute}
        operands = texts.pop(calls.OPERANDS, "").split(",")
        arguments = {name: calls.value_of(text) for name, text in texts.items()}
        for name, operand in zip(node.input, operands):
            value = self.operand(name, operand, arguments)
            argument, _, place = operand.lstrip("#").rstrip("]").partition("[")
            if not place:
                arguments[argument] = value
                continue
            items = arguments.setdefault(argument, [])
            items += [None] * (int(place) + 1 - len(items))
            items[int(place)] = value
        return arguments

    def call_of(self, overload: Any, arguments: dict[str, Any]) -> str:
        positional: list[tuple[Any, bool]] = []
        keywords = []
        for own in overload._schema.arguments:
            value = (
                Code("self.device") if "Device" in str(own.real_type) else arguments.get(own.name, own.default_value)
            )
            is_default = own.has_default_value() and repr(value) == repr(own.default_value)
            if not own.kwarg_only:
                positional.append((value, is_default))
            elif not is_default:
                keywords.append(f"{own.name}={value!r}")
        while positional and positional[-1][1]:
            positional.pop()
        prefix = "" if overload.namespace == "aten" else "torch.ops."
        return f"{prefix}{overload}({', '.join([*(repr(value) for value, _ in positional), *keywords])})"

    def note_writes(self, node: onnx.NodeProto, overload: Any, arguments: dict[str, Any], operands: list[str]) -> None:
        schema = overload._schema
        aliases = {own.name: own.alias_info for own in schema.arguments}
        # Batch normalisation moves its statistics without saying so, and these ops may hand their input back.
        moves_statistics = bool(arguments.get("training", True)) and "no_training" not in node.op_type
        keeps_input = "dropout" in node.op_type or "type_as" in node.op_type
        shared: set[str] = set()
        for name, operand in zip(node.input, operands):
            argument, roots = operand.partition("[")[0], self.shares.get(name, {name})
            alias = aliases.get(argument)
            if (alias and alias.is_write) or (moves_statistics and argument in ("running_mean", "running_var")):
                self.writes += sorted(roots.difference(self.writes))
            if alias or keeps_input:
                shared |= roots
        self.shares.update(dict.fromkeys(node.output, shared))
        target = self.written.get(node.input[0], node.input[0]) if node.input else ""
        is_in_place = schema.is_mutable and schema.name.endswith("_") and "inplace_view" not in str(overload.tags)
        if is_in_place and target in self.writes and node.output:
            self.written[node.output[0]] = target

    def add(self, node: onnx.NodeProto) -> None:
        if node.domain != calls.DOMAIN:
            raise NotImplementedError(f"{node.op_type} is no ATen op")
        arguments = self.arguments_of(node)
        if node.op_type.startswith("python."):
            function = calls.ON_SIZES[node.op_type.removeprefix("python.")]
            values = ", ".join(repr(arguments[name]) for name in "abc" if name in arguments)
            call, is_several = f"{function.__module__.lstrip('_')}.{function.__name__}({values})", False
        else:
            overload = calls.overload_named(node.op_type)
            call, is_several = self.call_of(overload, arguments), calls.gives_several(overload)
            operands = next((own.s.decode() for own in node.attribute if own.name == calls.OPERANDS), "")
            self.note_writes(node, overload, arguments, operands.split(","))
        for name in filter(None, node.output):
            self.names[name] = Code(f"t{len(self.names)}")
        targets = [self.names[name] if name else "_" for name in node.output] + ["*_"] * is_several
        self.lines.append(f"{', '.join(targets)} = {call}" if node.output else call)

    def text(self) -> str:
        for node in self.graph.node:
            self.add(node)
        results = "".join(f"{self.code_for(value.name)}, " for value in self.graph.output)
        outputs = {value.name for value in self.graph.output}
        self.written = {name: target for name, target in self.written.items() if name in outputs}
        facts = {name: getattr(self, name) for name in ("weights", "layouts", "numbers", "written", "writes")}
        parameters = "".join(f", {self.names[name]}" for name in self.inputs)
        lines = [f"    {name} = {value!r}\n" for name, value in facts.items() if value]
        lines += ["\n"] * bool(lines) + [f"    def forward(self{parameters}):\n"]
        lines += [f"        {line}\n" for line in (*self.lines, f"return ({results.strip()})")]
        return HEADER + "".join(lines)


def source_of(graph: onnx.GraphProto) -> str:
    return Writer(graph).text()


def class_from(source: str) -> Any:
    """Each has code of its own, so Dynamo never takes one case for another's recompilation."""
    name = f"<case {next(COUNTER)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope: dict[str, Any] = {"__name__": "opsieve_case"}
    exec(compile(source, name, "exec"), scope)
    return scope["Case"]
