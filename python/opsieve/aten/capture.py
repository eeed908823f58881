"""Writes a graph of ATen ops into its envelope, call for call."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper

from opsieve.aten import calls
from opsieve.standalone.tensors import to_array

IR_VERSION = 10
LARGEST_INLINE_BYTES = 2**29  # beyond this, serializing would take too much memory
PHASE_KEY = "opsieve.phase"
NUMBER_TYPES = {
    (bool, torch.SymBool): torch.bool,
    (int, torch.SymInt): torch.int64,
    (float, torch.SymFloat): torch.double,
}

Axes = Sequence[dict[int, str]]  # for each input, the names of its symbolic axes


@dataclass
class Value:
    name: str
    example: Any  # a tensor or a number, either of which may be symbolic


def hint(size: Any) -> int | None:
    """Nothing for a size that depends on data."""
    found = size if isinstance(size, int) else size.node.hint
    return None if found is None else int(found)


def declaration(name: str, example: Any, named: Mapping[int, str]) -> onnx.ValueInfoProto:
    if not isinstance(example, torch.Tensor):
        example = torch.empty((), dtype=next(own for kinds, own in NUMBER_TYPES.items() if isinstance(example, kinds)))
    element = helper.np_dtype_to_tensor_dtype(to_array(torch.empty(0, dtype=example.dtype)).dtype)
    sizes = [named.get(axis, size if isinstance(size, int) else None) for axis, size in enumerate(example.shape)]
    return helper.make_tensor_value_info(name, element, sizes)


def layout_of(operand: str, tensor: Any) -> Iterator[tuple[str, str]]:
    """Nothing for a contiguous tensor at the start of its storage."""
    sizes, strides = [hint(size) for size in tensor.shape], [hint(stride) for stride in tensor.stride()]
    if None in sizes or None in strides or 0 in sizes:
        return
    if not torch.empty_strided(sizes, strides, device="meta").is_contiguous():
        yield f"{calls.layout_name(operand)}_strides", calls.literal(strides)
    if offset := hint(tensor.storage_offset()):
        yield f"{calls.layout_name(operand)}_offset", str(offset)


def is_unspecified(target: Any, arguments: Mapping[str, Any]) -> bool:
    if "empty" in str(target):
        return True
    keeps_all = any(arguments.get(name) is False for name in ("train", "training"))
    if "dropout" in str(target) or "dropout_p" in arguments or "dropout" in arguments:
        keeps_all |= not any(arguments.get(name) for name in ("p", "dropout_p", "dropout"))
    return torch.Tag.nondeterministic_seeded in target.tags and not keeps_all


class Envelope:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: dict[str, Any] = {}
        self.declared: dict[str, onnx.ValueInfoProto] = {}
        self.names: set[str] = set()

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self.names:
            name += "'"
        self.names.add(name)
        return name

    def add_weight(self, name: str, tensor: Any) -> Value:
        value = Value(self.fresh(name), tensor)
        self.weights[value.name] = tensor
        return value

    def add_value(self, name: str, example: Any) -> Value | None:
        if example is None:
            return None
        value = Value(self.fresh(name), example)
        self.declared[value.name] = declaration(value.name, example, {})
        return value

    def add_graph(self, module: Any, inputs: Sequence[Any]) -> Any:
        """Gives its outputs."""
        values: dict[Any, Any] = dict(zip(module.graph.find_nodes(op="placeholder"), inputs))
        for node in module.graph.nodes:
            arguments, keywords = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "get_attr":
                held = operator.attrgetter(node.target)(module)
                values[node] = self.add_weight(node.name, held) if isinstance(held, torch.Tensor) else held
            elif node.op == "output":
                return arguments[0]
            elif node.op != "placeholder":
                values[node] = self.add_node(node, arguments, keywords)
        return ()

    def add_node(self, node: Any, arguments: Any, keywords: Any) -> Any:
        target, name = node.target, getattr(node.target, "__name__", "")
        if target is operator.getitem:
            return arguments[0][arguments[1]]
        if name == "wrap_with_set_grad_enabled":
            return self.add_graph(arguments[1], arguments[2:])
        if name == "wrap_with_autocast":
            return self.add_graph(arguments[4], arguments[5:])
        if calls.ON_SIZES.get(name) is target:
            return self.add_call(node, f"python.{name}", dict(zip("abc", arguments)), {})
        if not isinstance(target, torch._ops.OpOverload):
            raise NotImplementedError(f"its graph calls {name or target}, which is no ATen op")
        schema = target._schema
        # Assertions and the profiler's marks compute nothing.
        if (not schema.returns and not schema.is_mutable) or target.namespace == "profiler":
            return None
        named = {}
        for place, own in enumerate(schema.arguments):
            value = arguments[place] if place < len(arguments) else keywords.get(own.name, own.default_value)
            is_setting = "Device" in str(own.real_type) or own.name in ("pin_memory", "non_blocking", "layout")
            is_given = place < len(arguments) or own.name in keywords
            # A schema gives the default of a type or a memory format as a bare number.
            is_coded = any(
                kind in str(own.real_type) for kind in ("ScalarType", "MemoryFormat", "dtype", "memory_format")
            )
            if not is_setting and (is_given or not is_coded) and (value is not None or own.default_value is not None):
                named[own.name] = value
        marks = {calls.UNSPECIFIED: "True"} if is_unspecified(target, named) else {}
        return self.add_call(node, str(target), named, marks)

    def add_call(self, node: Any, op: str, arguments: Mapping[str, Any], attributes: dict[str, str]) -> Any:
        operands: list[tuple[str, Value]] = []
        for name, given in arguments.items():
            is_list = isinstance(given, (list, tuple))
            items = list(given) if is_list else [given]
            for place, item in enumerate(items):
                if isinstance(item, Value):
                    mark = "" if isinstance(item.example, torch.Tensor) else "#"
                    operands.append((mark + (f"{name}[{place}]" if is_list else name), item))
            if not items or not all(isinstance(item, Value) for item in items):
                plain = [None if isinstance(item, Value) else item for item in items]
                attributes[name] = calls.literal(plain if is_list else given)
        for operand, value in operands:
            attributes.update(() if operand.startswith("#") else layout_of(operand, value.example))
        attributes[calls.OPERANDS] = ",".join(operand for operand, _ in operands)

        example = node.meta.get("val")
        is_several = isinstance(example, (list, tuple))
        results = (
            [self.add_value(f"{node.name}.{place}", item) for place, item in enumerate(example)]
            if is_several
            else [self.add_value(node.name, example)]
        )
        inputs, outputs = [value.name for _, value in operands], [result.name if result else "" for result in results]
        proto = helper.make_node(op, inputs, outputs, self.fresh(f"node_{node.name}"), domain=calls.DOMAIN)
        proto.attribute.extend(helper.make_attribute(*item) for item in sorted(attributes.items()))
        self.nodes.append(proto)
        return results if is_several else results[0]

    def add_output(self, name: str, value: Value, renamed: dict[str, str]) -> onnx.ValueInfoProto:
        """An input, a weight or an earlier output gets a node of its own, so that the output can have its name."""
        if value.name in self.declared and value.name not in renamed:
            renamed[value.name] = name
        else:
            operands = {calls.OPERANDS: "self"}
            node = helper.make_node(
                "aten.clone.default", [value.name], [name], self.fresh(f"node_{name}"), domain=calls.DOMAIN
            )
            node.attribute.extend(helper.make_attribute(*item) for item in operands.items())
            self.nodes.append(node)
        return declaration(name, value.example, {})

    def drop_unused(self, outputs: Sequence[str]) -> None:
        needed, kept = set(outputs), []
        for node in reversed(self.nodes):
            writes = not node.op_type.startswith("python.") and calls.overload_named(node.op_type)._schema.is_mutable
            if writes or needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        self.nodes = kept[::-1]
        self.weights = {name: tensor for name, tensor in self.weights.items() if name in needed}

    def write(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Mapping[str, Value], path: Path, phases: Mapping[str, str]
    ) -> None:
        renamed: dict[str, str] = {}
        declared = [self.add_output(name, value, renamed) for name, value in outputs.items()]
        for names in (names for node in self.nodes for names in (node.input, node.output)):
            names[:] = [renamed.get(name, name) for name in names]
        self.drop_unused(list(outputs))
        mark_phases(self.nodes, phases)
        made = {name for node in self.nodes for name in node.output}
        graph = helper.make_graph(self.nodes, "aten", inputs, declared)
        graph.value_info.extend(info for name, info in self.declared.items() if name in made)
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid(calls.DOMAIN, 1)])
        model.producer_name = "opsieve"
        for name, tensor in self.weights.items():
            model.graph.initializer.append(numpy_helper.from_array(to_array(tensor), name))
        is_large = sum(tensor.nbytes for tensor in self.weights.values()) > LARGEST_INLINE_BYTES
        onnx.save(model, path, save_as_external_data=is_large, location=f"{path.name}.data")


def mark_phases(nodes: Sequence[onnx.NodeProto], phases: Mapping[str, str]) -> None:
    """A node belongs to the phase of the first output that needs it."""
    producers = {name: node for node in nodes for name in node.output}
    for output, phase in phases.items():
        pending = [output]
        while pending:
            node = producers.get(pending.pop())
            if node is not None and not node.metadata_props:
                node.metadata_props.add(key=PHASE_KEY, value=phase)
                pending += node.input


def write_traced(
    module: Any,
    inputs: Mapping[str, Any],
    outputs: Sequence[str],
    path: Path,
    axes: Axes = (),
    weights: Sequence[tuple[str, Any]] = (),
    phases: Mapping[str, str] | None = None,
) -> None:
    """The module's placeholders are the weights, and then the inputs."""
    envelope = Envelope()
    envelope.names.update(inputs, outputs)
    held = [envelope.add_weight(name, tensor) for name, tensor in weights]
    given = [Value(name, tensor) for name, tensor in inputs.items()]
    results = envelope.add_graph(module, [*held, *given])
    declared = [declaration(*item, named) for item, named in zip(inputs.items(), axes or [{}] * len(inputs))]
    envelope.write(declared, dict(zip(outputs, results)), path, phases or {})


def export_module(module: Any, tensors: Sequence[Any], axes: Axes = ()) -> Any:
    """Of a module whose forward takes *tensors."""
    shapes = tuple(dict.fromkeys(named, torch.export.Dim.AUTO) or None for named in axes)
    # It would take one tensor that is given twice for one input.
    copies = tuple(tensor.detach().clone() for tensor in tensors)
    return torch.export.export(module, copies, dynamic_shapes=(shapes,) if any(axes) else None, strict=False)


def write_exported(
    module: Any, inputs: Mapping[str, Any], outputs: Sequence[str], path: Path, axes: Axes, level: str
) -> None:
    program = export_module(module, list(inputs.values()), axes)
    # Autocast chooses its casts only as the ops are decomposed.
    casts = any(
        getattr(node.target, "__name__", "") == "wrap_with_autocast" and node.args[2]
        for part in program.graph_module.modules()
        for node in part.graph.nodes
    )
    if level != "none" or casts:
        program = program.run_decompositions(None if level == "core" else {})
    signature = program.graph_signature
    held = {**program.constants, **program.state_dict}
    weights = [(spec.target.removeprefix("model."), held[spec.target]) for spec in signature.input_specs if spec.target]
    # What a functional graph would write to its inputs and buffers comes first.
    output = program.graph.output_node()
    output.args = (output.args[0][len(output.args[0]) - len(outputs) :],)
    write_traced(program.graph_module, inputs, outputs, path, axes, weights)
