"""What each planted kernel computes: its op in PyTorch, and its operands."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F
from opsieve.standalone.tensors import to_tensor

F16, BF16, F32, F64 = map(np.dtype, ("float16", ml_dtypes.bfloat16, "float32", "float64"))
I32, I64, BOOL = map(np.dtype, ("int32", "int64", "bool"))
KERNELS = []

CALLS = {
    "Add": lambda a, b: a + b,
    "ArgMax": lambda x, axis: x.argmax(axis, keepdim=True),
    "Attention": lambda q, k, v, is_causal=0: F.scaled_dot_product_attention(q, k, v, is_causal=bool(is_causal)),
    "AveragePool": lambda x, kernel_shape, pads: F.avg_pool2d(x, kernel_shape, 1, pads[0], count_include_pad=False),
    "BatchNormalization": lambda x, g, b, m, v, epsilon=1e-5: F.batch_norm(x, m, v, g, b, eps=epsilon),
    "Conv": lambda x, w, pads=(0,): F.conv2d(x, w, padding=pads[0]),
    "Cos": torch.cos,
    "CumSum": lambda x, _: x.cumsum(-1),
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Elu": F.elu,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Floor": torch.floor,
    "Gelu": F.gelu,
    "GreaterOrEqual": torch.ge,
    "LayerNormalization": lambda x, g, b, epsilon=1e-5: F.layer_norm(x, g.shape, g, b, epsilon),
    "Log": torch.log,
    "LogSoftmax": lambda x: x.log_softmax(-1),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, kernel_shape, pads=(0,), strides=(1,): F.max_pool2d(x, kernel_shape, strides[0], pads[0]),
    "Mod": torch.remainder,
    "Mul": torch.mul,
    "Pow": lambda x, exponent: x ** float(exponent),
    "ReduceLogSumExp": lambda x, _: x.logsumexp(-1, keepdim=True),
    "ReduceMax": lambda x, _: x.any(-1, keepdim=True) if x.dtype == torch.bool else x.amax(-1, keepdim=True),
    "ReduceMean": lambda x, _: x.mean(-1, keepdim=True),
    "ReduceMin": lambda x, _: x.all(-1, keepdim=True) if x.dtype == torch.bool else x.amin(-1, keepdim=True),
    "ReduceSum": lambda x, _: x.sum(-1, keepdim=True),
    "Relu": torch.relu,
    "RMSNormalization": lambda x, gain: F.rms_norm(x, gain.shape, gain, 1e-5),
    "Round": torch.round,
    "Sigmoid": torch.sigmoid,
    "Sign": torch.sign,
    "Sin": torch.sin,
    "Softmax": lambda x: x.softmax(-1),
    "Softplus": F.softplus,
    "Sqrt": torch.sqrt,
    "Tanh": torch.tanh,
    "Where": torch.where,
}


@dataclass
class Kernel:
    compute: object
    is_wrong: bool
    op: str
    operands: tuple  # each a tensor, or an array that is part of the call
    attributes: dict

    def call(self, *tensors):
        fixed = [x for x in self.operands if isinstance(x, np.ndarray)]
        return CALLS[self.op](*tensors, *fixed, **self.attributes)

    @property
    def tensors(self):
        return [x for x in self.operands if isinstance(x, torch.Tensor)]


def registrar(is_wrong):
    def describe(op, *operands, **attributes):
        return lambda compute: KERNELS.append(Kernel(compute, is_wrong, op, operands, attributes)) or compute

    return describe


wrong, right = registrar(True), registrar(False)


def tensor(dtype, *shape):
    return to_tensor(np.ones(shape, dtype))


def weight(dtype, *shape):
    return torch.nn.Parameter(tensor(dtype, *shape), requires_grad=False)


def fixed(dtype, value):
    return np.array(value, dtype)
