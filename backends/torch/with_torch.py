import ast
import pkgutil
from pathlib import Path
from typing import Any

import onnx
import torch
from opsieve.standalone.check import check
from opsieve.standalone.tensors import Harness, to_array


def option_value(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def settings_in(keys: dict[str, str]) -> dict[str, Any]:
    options = {key.removeprefix("options."): option_value(keys[key]) for key in keys if key.startswith("options.")}
    return {"mode": keys.get("mode"), "options": options or None}


def compiled(harness: Harness, graph: Any, backend: Any, keys: dict[str, str]) -> Any:
    """A function from arrays to arrays."""
    function = torch.compile(harness.module, backend=backend, fullgraph=True, **settings_in(keys))

    def with_symbolic_sizes(*tensors: Any) -> Any:
        for tensor, declared in zip(tensors, graph.input):
            for axis, dim in enumerate(declared.type.tensor_type.shape.dim):
                if dim.dim_param:
                    torch._dynamo.maybe_mark_dynamic(tensor, axis)
        return function(*tensors)

    return lambda arrays: list(map(to_array, harness.run(with_symbolic_sizes, arrays)))


def main(case: Any) -> int:
    def prepare(model: str, keys: dict[str, str]) -> Any:
        name, graph = keys["backend name"], onnx.load(model).graph
        if Path(__file__).with_name("adapter.py").exists():
            name = f"adapter:{name.partition(':')[2] or 'backend'}"
        backend = pkgutil.resolve_name(name) if ":" in name else name
        run = compiled(Harness(case, graph, keys["device"]), graph, backend, keys)
        return lambda inputs: run(list(inputs.values()))

    return check(prepare)
