"""One forward or backward graph of `torch.compile`, which each call runs on the back end and in eager PyTorch."""

from __future__ import annotations

import copy
import json
import re
import tempfile
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from opsieve.dynamo.core import Message, Session
from opsieve.frontend.channel import versions
from opsieve.frontend.failures import describe
from opsieve.frontend.layout import read_tensor, write_data_set
from opsieve.training import noise
from opsieve.training.tracing import is_random, write_graph


def dropout_with_own_mask(source: Any, probability: float, train: bool | None) -> tuple[Any, Any]:
    """Draws as eager PyTorch does, in a node of its own."""
    if train is False:
        return source.clone(), torch.ones_like(source, dtype=torch.bool)
    mask = torch.ops.aten.bernoulli.p(torch.empty_like(source), 1 - probability)
    return source * mask * (1 / (1 - probability) if probability < 1 else 0), mask.bool()


DECOMPOSITIONS = {torch.ops.aten.native_dropout.default: dropout_with_own_mask}


def is_tensor(node: Any) -> bool:
    return isinstance(node, torch.fx.Node) and isinstance(node.meta.get("val"), torch.Tensor)


def is_drawn(node: Any) -> bool:
    return is_random(node) and is_tensor(node)


def source_name(placeholder: Any) -> str:
    """As the model calls it: "fc.weight" for L['self']._modules['fc']._parameters['weight']."""
    source = getattr(getattr(placeholder.meta.get("grapharg"), "source", None), "name", placeholder.name)
    words = re.findall(r"\w+", source() if callable(source) else source)
    words = [word for word in words if word not in ("L", "G", "_modules", "_parameters", "_buffers", "_orig_mod")]
    return ".".join(words[1:] if words[0] == "self" and words[1:] else words)


def output_names(graph: Any, sources: Sequence[str]) -> list[str]:
    """A gradient is named by what it is of."""
    output = graph.output_node()
    names = [f"output_{getattr(node, 'name', '')}" for node in output.args[0] or ()]
    for place, description in enumerate(output.meta.get("desc") or ()):
        if (index := getattr(getattr(description, "grad_of", None), "idx", len(sources))) < len(sources):
            name = f"grad.{sources[index]}"
            names[place] = f"{name}#{place}" if name in names else name
    return names


def with_outputs(module: Any, choose: Any) -> Any:
    """A copy whose outputs are `choose(graph, outputs)`."""
    graph = copy.deepcopy(module.graph)
    output = graph.output_node()
    output.args = (tuple(choose(graph, list(output.args[0] or ()))),)
    return torch.fx.GraphModule(module, graph)


def draws_as_inputs(module: Any) -> Any:
    """Random values come after the other inputs, so that the back end can be given eager PyTorch's."""
    graph = copy.deepcopy(module.graph)
    first_op = next(node for node in graph.nodes if node.op != "placeholder")
    drawn = list(filter(is_drawn, graph.nodes))
    for node in drawn:
        with graph.inserting_before(first_op):
            node.replace_all_uses_with(graph.placeholder(f"drawn_{node.name}"))
    for node in drawn:
        graph.erase_node(node)
    return torch.fx.GraphModule(module, graph)


@dataclass
class Program:
    """The graph for one set of input shapes."""

    name: str
    folder: Path
    inputs: dict[str, int]  # positions by name, of the tensors that the graph reads
    outputs: dict[str, int]  # and of those that it computes
    failure: Message | None = None


class CapturedGraph:
    def __init__(self, session: Session, module: Any, name: str, phase: str, sources: Sequence[str]) -> None:
        # The arguments come as one list. PyTorch wraps a backward graph, and copies only the instance's attributes.
        self._boxed_call = True
        self.session, self.name, self.phase = session, f"{name}/{phase}", phase
        self.output_names = output_names(module.graph, sources)
        self.output_count = len(self.output_names)
        self.eager = with_outputs(module, lambda graph, outputs: [*outputs, *filter(is_drawn, graph.nodes)])
        self.pure = draws_as_inputs(with_outputs(module, lambda _, outputs: outputs))
        self.programs: dict[Any, Program] = {}

    def __call__(self, arguments: list[Any]) -> list[Any]:
        everything = self.eager(*arguments)
        results, values = list(everything[: self.output_count]), [*arguments, *everything[self.output_count :]]
        signature = tuple((x.shape, x.dtype) if isinstance(x, torch.Tensor) else repr(x) for x in values)
        with self.session.lock:
            if signature not in self.programs:
                self.programs[signature] = self.export(values, results)
            program = self.programs[signature]
            if program.outputs and not program.failure:
                self.run(program, values, results)
        if program.failure:
            self.session.react(program.failure)
        return results

    def compute(self, program: Program, values: list[Any], tensors: Any) -> list[Any]:
        """The program's outputs, with these tensors as its inputs."""
        given = dict(zip(program.inputs.values(), tensors))
        results = self.pure(*(given.get(i, value) for i, value in enumerate(values)))
        return [results[i].clone() for i in program.outputs.values()]

    def export(self, values: list[Any], results: list[Any]) -> Program:
        graph = self.pure.graph
        placeholders = graph.find_nodes(op="placeholder")
        # A saved value keeps its forward name, such as add_1, which the exporter may also give to a node of its own.
        inputs = {
            f"input_{node.name}": i
            for i, node in enumerate(placeholders)
            if node.users and isinstance(values[i], torch.Tensor)
        }
        # Sizes, None, empty tensors and inputs that are handed on need no computing.
        outputs = {
            self.output_names[i]: i
            for i, node in enumerate(graph.output_node().args[0])
            if isinstance(results[i], torch.Tensor) and results[i].numel() and node.op == "call_function"
        }
        name = f"{self.name}_shapes{len(self.programs)}" if self.programs else self.name
        program = Program(name, Path(tempfile.mkdtemp(dir=self.session.scratch)), inputs, outputs)
        request = {"graph": name, "phase": self.phase}
        if not outputs:
            self.session.report({**request, "empty": True})
            return program
        tensors = {key: values[i] for key, i in inputs.items()}
        phases = dict.fromkeys(outputs, self.phase)
        try:
            # A new thread has none of the modes that autograd and Dynamo have set for this one.
            with ThreadPoolExecutor(1) as thread:
                function = lambda *x: self.compute(program, values, x)  # noqa: E731
                path = program.folder / "model.onnx"
                thread.submit(write_graph, function, tensors, phases, path, (), self.session.decompose).result()
        except Exception as error:
            message = f"PyTorch cannot export it: {describe(error)}"
            program.failure = self.session.report({**request, "error": message, "log": traceback.format_exc()})
            return program
        metadata = {"exported_by": "opsieve", "source": "torch.compile", "framework": "torch", "variant": self.phase}
        (program.folder / "metadata.json").write_text(json.dumps({**metadata, "versions": versions()}))
        return program

    def run(self, program: Program, values: list[Any], results: list[Any]) -> None:
        """Puts the back end's outputs in place of eager PyTorch's, if they are right."""
        data = program.folder / "test_data_set_0"
        inputs, expected = [values[i] for i in program.inputs.values()], [results[i] for i in program.outputs.values()]
        named = dict(zip(program.inputs, inputs)), dict(zip(program.outputs, expected))
        write_data_set(data, *named, is_aten=bool(self.session.decompose))

        def allowances() -> list[noise.Allowance]:
            return noise.measure(
                lambda x: self.compute(program, values, x), inputs, expected, noise.largest_in(expected)
            )

        request = {"graph": program.name, "phase": self.phase, "folder": str(program.folder)}
        verdict = self.session.report(request, allowances)
        if verdict["status"] != "pass" or verdict["compiled_only"]:
            program.failure = verdict
            return
        # Writing in place keeps the strides and aliases that PyTorch counts on. A mere view has nothing to replace.
        given = {
            x.untyped_storage().data_ptr() for x in (*values, *self.eager.buffers()) if isinstance(x, torch.Tensor)
        }
        for number, target in enumerate(expected):
            if target.untyped_storage().data_ptr() not in given and 0 not in target.stride():
                computed = read_tensor(program.folder / f"actual_{number}.pb")
                target.detach().copy_(torch.view_as_complex(computed) if computed.ndim > target.ndim else computed)
