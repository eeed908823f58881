"""How a node of the envelope spells an op and its arguments. Reading one never evaluates its text."""

from __future__ import annotations

import ast
import math
import operator
from typing import Any

import torch

DOMAIN = "opsieve.aten"
OPERANDS, UNSPECIFIED = "operands", "unspecified"
ON_SIZES = {
    **{
        name: getattr(operator, name)
        for name in "add and_ eq floordiv ge gt le lt mod mul ne neg or_ pos pow sub truediv".split()  # noqa: SIM905
    },
    **{name: getattr(math, name) for name in ("ceil", "floor", "sqrt", "trunc")},
    **{name: getattr(torch, name) for name in ("sym_float", "sym_int", "sym_max", "sym_min", "sym_not", "sym_sum")},
}
# A graph may come from anywhere, and must not reach beyond its tensors.
FORBIDDEN = ("aten.from_file.", "aten.save.")
NAMED_KINDS = (torch.dtype, torch.memory_format, torch.layout)


def literal(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, NAMED_KINDS):
        return str(value).removeprefix("torch.")
    if value is None or isinstance(value, (bool, int, float, complex, str)):
        return repr(value)
    raise NotImplementedError(f"an argument is a {type(value).__name__}, which a graph cannot hold")


def value_of(text: str) -> Any:
    def read(node: ast.expr) -> Any:
        if isinstance(node, ast.List):
            return [read(item) for item in node.elts]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -read(node.operand)
        if isinstance(node, ast.Name) and node.id in ("inf", "nan"):
            return float(node.id)
        if isinstance(node, ast.Name) and isinstance(named := vars(torch).get(node.id), NAMED_KINDS):
            return named
        return ast.literal_eval(node)

    return read(ast.parse(text, mode="eval").body)


def overload_named(name: str) -> Any:
    parts = name.split(".")
    if parts[0] == "torchvision":
        import torchvision  # noqa: F401 (it registers its ops)
    found = torch.ops
    for part in parts:
        found = getattr(found, part, None) if part.isidentifier() else None
    if not isinstance(found, torch._ops.OpOverload) or name.startswith(FORBIDDEN):
        raise NotImplementedError(f"PyTorch {torch.__version__} has no op {name}")
    return found


def layout_name(operand: str) -> str:
    return operand.replace("[", "").replace("]", "")


def gives_several(overload: Any) -> bool:
    returns = overload._schema.returns
    return len(returns) > 1 or any(isinstance(result.type, torch.ListType) for result in returns)
