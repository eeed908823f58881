"""A `torch.compile` back end made of the planted kernels, and a model that calls each kernel's op once.

A kernel is told apart by its op and its operands' types.
"""

import numpy as np
import right_kernels  # noqa: F401 (it fills KERNELS)
import torch
import wrong_kernels  # noqa: F401 (it fills KERNELS)
from kernel_table import KERNELS
from opsieve.standalone.tensors import to_array, to_tensor
from torch.fx.experimental.proxy_tensor import make_fx


class EveryKernel(torch.nn.Module):
    """Each output has its kernel's name."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.ParameterList(filter(is_weight, (x for kernel in KERNELS for x in kernel.tensors)))

    def forward(self, inputs):
        given, weights = iter(inputs), iter(self.weights)
        return {
            f"{'wrong' if kernel.is_wrong else 'right'}/{kernel.compute.__name__}": kernel.call(
                *(next(weights if is_weight(x) else given) for x in kernel.tensors)
            )
            for kernel in KERNELS
        }


def is_weight(x):
    return isinstance(x, torch.nn.Parameter)


def model():
    return EveryKernel(), {"inputs": [x for kernel in KERNELS for x in kernel.tensors if not is_weight(x)]}


def key_of(graph):
    (node,) = (node for node in graph.graph.nodes if node.op == "call_function")
    values = [own.meta.get("example_value", own.meta.get("val")) for own in node.all_input_nodes]
    return node.target.overloadpacket, *((x.dtype, *map(int, x.shape)) for x in values)


def backend(graph, _inputs):
    kernel = BY_KEY[key_of(graph)]

    class Planted(torch.fx.Interpreter):
        def call_function(self, target, arguments, options):
            operands = [to_array(x) for x in arguments if isinstance(x, torch.Tensor)]
            with np.errstate(all="ignore"):
                result = kernel.compute(*operands, *kernel.operands[len(operands) :])
                return to_tensor(np.asarray(result).astype(to_array(target(*arguments, **options)).dtype))

    return Planted(graph).run


BY_KEY = {key_of(make_fx(own.call, pre_dispatch=True)(*map(torch.clone, own.tensors))): own for own in KERNELS}
assert len(BY_KEY) == len(KERNELS)
