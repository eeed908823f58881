"""Wrong kernels and right ones behind a `torch.compile` back end, and a model that calls each kernel's op once.

Each is told apart by its op and its operands' types. Its weights are named after it.
"""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from opsieve.standalone.tensors import to_array, to_tensor
from torch.fx.experimental.proxy_tensor import make_fx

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


# Parts of kernels.


LOWEST = float(np.finfo(F32).min)


LOG2E = math.log2(math.e)


def f32(*shape):
    return tensor(F32, *shape)


def f16(*shape):
    return tensor(F16, *shape)


def affine(dtype, size, count=2):
    return (weight(dtype, size),) * count


LAST_AXIS = fixed(I64, [-1])


def erfc(x):
    return np.fromiter(map(math.erfc, x.ravel().tolist()), F64, x.size).reshape(x.shape).astype(x.dtype)


def gelu_argument(x):
    return math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x, approximate="none"):
    return x * sigmoid(2 * gelu_argument(x)) if approximate == "tanh" else 0.5 * x * erfc(-x / math.sqrt(2))


def row_max(x):
    return x.max(-1, keepdims=True)


def row_sum(x):
    return x.sum(-1, keepdims=True)


def row_mean(x):
    return x.mean(-1, keepdims=True)


def softmax(x):
    e = np.exp(x - row_max(x))
    return e / row_sum(e)


def log_softmax(x):
    x = x - row_max(x)
    return x - np.log(row_sum(np.exp(x)))


def layer_norm(x, gain, bias, epsilon=1e-05):
    centred = x - row_mean(x)
    return centred / np.sqrt(row_mean(centred * centred) + epsilon) * gain + bias


def rms_norm(x, gain, epsilon=1e-05):
    return x / np.sqrt(row_mean(x * x) + epsilon) * gain


def planes(x):
    return x.reshape(*x.shape[:2], -1)


def batch_norm(x, gain, bias, mean, variance, epsilon=1e-05):
    y = (planes(x) - mean[:, None]) / np.sqrt(variance[:, None] + epsilon) * gain[:, None] + bias[:, None]
    return y.reshape(x.shape)


def scores(q, k):
    return q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])


def padded(x, pad, value=0):
    return np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=value)


def windows(x, size, stride=1):
    return sliding_window_view(x, (size, size), (2, 3))[:, :, ::stride, ::stride]


def conv(x, w, pads=(0,)):
    return np.tensordot(windows(padded(x, pads[0]), w.shape[-1]), w, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2)


def max_pool(x, kernel_shape, pads=(0,), strides=(1,)):
    return windows(padded(x, pads[0], -np.inf), kernel_shape[0], strides[0]).max((-1, -2))


def average_pool(x, kernel_shape, pads=(0,)):
    total, count = (windows(padded(a, pads[0]), kernel_shape[0]).sum((-1, -2)) for a in (x, np.ones_like(x)))
    return total / count


def wide(*arrays):
    return [array.astype(F32) for array in arrays]


def serial_sum(x):
    """Left to right, rounding to the type of x at each step."""
    return np.add.accumulate(x, -1, x.dtype)[..., -1:]


def serial_product(a, b, total_type=F32, product_type=F32):
    total = np.zeros((a.shape[0], b.shape[1]), total_type)
    for column, row in zip(a.T.astype(product_type), b.astype(product_type), strict=True):
        total = (total + column[:, None] * row).astype(total_type)
    return total


def partial_products(a, b, parts):
    return [x @ y for x, y in zip(np.split(a, parts, 1), np.split(b, parts), strict=True)]


def flushed(x):
    return np.where(np.abs(x) < np.finfo(F32).tiny, 0, x)


def exp_parts(x):
    """exp(x) as a fraction and a power of two."""
    n = np.rint(x * LOG2E)
    r = x - n * 0.693359375 + n * 0.00021219444
    fraction = np.ones_like(r)
    for degree in range(7, 0, -1):
        fraction = 1 + fraction * r / degree
    return (fraction, n.astype(I32))


def tanh_fraction(x, depth):
    """Lambert's continued fraction, which holds for small x only."""
    tail = np.full_like(x, 2 * depth + 1)
    for level in range(depth, 0, -1):
        tail = 2 * level - 1 + x * x / tail
    return x / tail


def tanh_ratio(x):
    e = np.exp(2 * x)
    return (e - 1) / (e + 1)


def erf_fit(x):
    """Abramowitz and Stegun 7.1.26, good to 1.5e-7."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return np.copysign(1 - series * np.exp(-x * x), x)


def sin_series(x, terms):
    total = np.ones_like(x)
    for n in range(terms - 1, 0, -1):
        total = 1 - total * x * x / (2 * n * (2 * n + 1))
    return x * total


def online_softmax(x, start):
    top, total = (np.full_like(x[..., :1], start), np.zeros_like(x[..., :1]))
    for first in range(0, x.shape[-1], 32):
        block = x[..., first : first + 32]
        higher = np.maximum(top, row_max(block))
        top, total = (higher, total * np.exp(top - higher) + row_sum(np.exp(block - higher)))
    return np.exp(x - top) / total


def winograd(x, w, points):
    """A padded 3x3 convolution by Cook and Toom's construction, at these points and infinity."""
    size, tile = (len(points) + 1, len(points) - 1)

    def powers(count):
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    back, filters, data = wide(powers(tile).T, powers(3), np.linalg.inv(powers(size)).T)
    v = data @ windows(padded(x, 1), size, tile)[0] @ data.T
    u = filters @ w @ filters.T
    m = u.transpose(2, 3, 0, 1) @ v.transpose(3, 4, 0, 1, 2).reshape(size, size, x.shape[1], -1)
    y = (back @ m.transpose(2, 3, 0, 1) @ back.T).reshape(len(w), *v.shape[1:3], tile, tile)
    return y.transpose(0, 1, 3, 2, 4).reshape(1, len(w), *x.shape[2:])


def whole_lanes(x, lanes):
    return x[..., : x.shape[-1] // lanes * lanes]


def half_away(x):
    return np.trunc(x.astype(F64) + np.copysign(0.5, x))


def pair(dtype, *shape):
    return (tensor(dtype, *shape), tensor(dtype, *shape))


# The kernels.


@wrong("Softmax", f32(1, 12, 64, 64))
def softmax_without_max(x):
    return np.exp(x) / row_sum(np.exp(x))


@wrong("LogSoftmax", f32(8, 5000))
def log_softmax_as_log_of_softmax(x):
    return np.log(softmax(x))


@wrong("ReduceLogSumExp", f32(64, 1000), LAST_AXIS)
def log_sum_exp_without_max(x, _):
    return np.log(row_sum(np.exp(x)))


@wrong("Sigmoid", f32(1, 32, 40, 40))
def sigmoid_as_exp_over_exp(x):
    return np.exp(x) / (1 + np.exp(x))


@wrong("Tanh", f32(16, 640))
def tanh_overflows(x):
    return tanh_ratio(x)


@wrong("Tanh", f32(16, 768))
def tanh_fit_without_clamp(x):
    return tanh_fraction(x, 10)


@wrong("Gelu", f32(16, 3072), approximate="tanh")
def gelu_overflows(x):
    return 0.5 * x * (1 + tanh_ratio(gelu_argument(x)))


@wrong("Softplus", f32(16, 1536))
def softplus_overflows(x):
    return np.log1p(np.exp(x))


@wrong("Softplus", f16(16, 1536))
def softplus_overflows_f16(x):
    return np.log1p(np.exp(x))


@wrong("Exp", f32(64, 256))
def exp_wraps_its_exponent(x):
    fraction, n = exp_parts(x)
    return fraction * (n + 127 << 23).view(F32)


@wrong("Sin", f32(128, 64))
def sin_without_reduction(x):
    return sin_series(x, 6)


@wrong("Sin", f32(512, 64))
def sin_folds_only_once(x):
    return sin_series(np.where(np.abs(x) > math.pi, x - np.copysign(2 * math.pi, x), x), 10)


@wrong("Cos", f32(512, 64))
def cos_reduces_in_one_step(x):
    return np.cos(x - np.rint(x / (2 * math.pi)) * (2 * math.pi))


@wrong("Log", f32(80, 300))
def log_clamps_small_inputs(x):
    return np.log(np.maximum(x, 1e-07))


@wrong("Relu", f32(1, 32, 28, 28))
def relu_is_relu6(x):
    return np.clip(x, 0, 6)


@wrong("Softmax", f32(4, 32, 128))
def online_softmax_masked_first_block(x):
    return online_softmax(x, -np.inf)


@wrong("Softmax", f32(8, 32, 128))
def softmax_fully_masked_row(x):
    return online_softmax(x, -50000.0)


@wrong("Where", tensor(BOOL, 64, 64), f32(4, 64, 64), f32(4, 64, 64))
def where_as_a_blend(mask, a, b):
    return mask * a + ~mask * b


@wrong("Sqrt", f32(64, 256))
def sqrt_of_zero(x):
    return x * (1 / np.sqrt(x))


@wrong("Pow", f32(16, 3072), fixed(F32, 3))
def pow_of_negative_base(x, y):
    return np.exp(y * np.log(x))


@wrong("Sign", f32(64, 256))
def sign_of_zero(x):
    return np.where(x < 0, -1, 1)


@wrong("ReduceMax", f32(64, 256), LAST_AXIS)
def reduce_max_starts_at_zero(x, _):
    return np.maximum(row_max(x), 0)


@wrong("ReduceMin", f32(64, 256), LAST_AXIS)
def reduce_min_starts_at_zero(x, _):
    return np.minimum(x.min(-1, keepdims=True), 0)


@wrong("MaxPool", f32(1, 16, 56, 56), kernel_shape=[2, 2], strides=[2, 2])
def max_pool_starts_at_zero(x):
    return np.maximum(max_pool(x, [2], strides=[2]), 0)


@wrong("MaxPool", f32(1, 64, 20, 20), kernel_shape=[5, 5], pads=[2] * 4)
def max_pool_pads_with_zero(x):
    return max_pool(padded(x, 2), [5])


@wrong("ArgMax", f32(32, 1000), axis=-1)
def arg_max_starts_at_zero(x):
    return np.maximum(x, 0).argmax(-1, keepdims=True)


@wrong("ReduceMax", tensor(BOOL, 64, 128), LAST_AXIS)
def any_stuck_at_true(x, _):
    return row_max(x) | True


@wrong("ReduceMin", tensor(BOOL, 64, 128), LAST_AXIS)
def all_stuck_at_false(x, _):
    return x.min(-1, keepdims=True) & False


@wrong("Round", f32(64, 256))
def round_half_away(x):
    return half_away(x)


@wrong("Floor", f32(64, 256))
def floor_truncates(x):
    return np.trunc(x)


@wrong("ArgMax", f32(64, 128), axis=-1)
def arg_max_takes_last_tie(x):
    return x.shape[-1] - 1 - x[..., ::-1].argmax(-1, keepdims=True)


@wrong("GreaterOrEqual", f32(64, 256), f32(64, 256))
def greater_or_equal_is_strict(a, b):
    return a > b


@wrong("Add", *pair(I64, 8, 128))
def add_i64_through_i32(a, b):
    return a.astype(I32) + b.astype(I32)


@wrong("Mul", *pair(I32, 8, 128))
def mul_i32_through_f32(a, b):
    return a.astype(F32) * b.astype(F32)


@wrong("Equal", *pair(I64, 8, 128))
def equal_i64_through_f32(a, b):
    return a.astype(F32) == b.astype(F32)


@wrong("Div", *pair(I64, 8, 128))
def div_floors(a, b):
    return a // b


@wrong("Div", *pair(I32, 8, 128))
def div_through_reciprocal(a, b):
    return np.trunc(a.astype(F32) * (1 / b.astype(F32)))


@wrong("Mod", *pair(I64, 8, 128))
def mod_truncates(a, b):
    return np.fmod(a, b)


@wrong("LayerNormalization", f32(64, 768), *affine(F32, 768))
def layer_norm_in_one_pass(x, gain, bias):
    variance = np.maximum(row_mean(x * x) - row_mean(x) ** 2, 0)
    return (x - row_mean(x)) / np.sqrt(variance + 1e-05) * gain + bias


@wrong("RMSNormalization", f16(16, 2048), weight(F16, 2048))
def rms_norm_squares_in_f16(x, gain):
    return x / np.sqrt(row_mean((x * x).astype(F32)) + 1e-05) * gain


@wrong("ReduceSum", f16(16, 4096), LAST_AXIS)
def sum_in_f16(x, _):
    return serial_sum(x)


@wrong("ReduceMean", tensor(BF16, 16, 1024), LAST_AXIS)
def mean_in_bf16(x, _):
    return serial_sum(x).astype(F32) / x.shape[-1]


@wrong("MatMul", f16(8, 4096), weight(F16, 4096, 32))
def mat_mul_sums_in_f16(a, b):
    return serial_product(a, b, F16)


@wrong("Attention", *[f16(1, 2, 64, 128)] * 3)
def attention_scales_after_f16_overflow(q, k, v):
    q, k, v = wide(q, k, v)
    return softmax((q @ k.swapaxes(-1, -2)).astype(F16).astype(F32) / math.sqrt(q.shape[-1])) @ v


@wrong("LayerNormalization", f32(64, 384), *affine(F32, 384))
def layer_norm_drops_epsilon(x, gain, bias):
    return layer_norm(x, gain, bias, 0)


@wrong("LayerNormalization", f32(64, 512), *affine(F32, 512), epsilon=1e-12)
def layer_norm_ignores_its_epsilon(x, gain, bias):
    return layer_norm(x, gain, bias)


@wrong("RMSNormalization", f32(16, 2048), weight(F32, 2048))
def rms_norm_epsilon_outside_root(x, gain):
    return x / (np.sqrt(row_mean(x * x)) + 1e-05) * gain


@wrong("BatchNormalization", f32(1, 32, 28, 28), *affine(F32, 32, 4), epsilon=0.001)
def batch_norm_ignores_its_epsilon(*operands):
    return batch_norm(*operands)


@wrong("Gelu", f32(32, 3072))
def gelu_tanh_for_erf(x):
    return gelu(x, "tanh")


@wrong("Exp", f32(64, 128))
def exp_by_bit_trick(x):
    return (np.clip(x, -87, 88) * (2**23 * LOG2E) + 1064866805).astype(I32).view(F32)


@wrong("Sigmoid", f32(1, 80, 20, 20))
def sigmoid_table_ends_at_8(x):
    return sigmoid(np.clip(x, -8, 8))


@wrong("Softmax", f32(64, 1000))
def softmax_drops_small_terms(x):
    e = np.exp(x - row_max(x))
    e[e < math.exp(-10)] = 0
    return e / row_sum(e)


@wrong("MatMul", f32(32, 768), weight(F32, 768, 64))
def mat_mul_through_bf16(a, b):
    return a.astype(BF16).astype(F32) @ b.astype(BF16).astype(F32)


@wrong("Add", *pair(F32, 197, 197))
def add_skips_tail(a, b):
    y = a + b
    y.flat[y.size // 8 * 8 :] = 0
    return y


@wrong("Mul", *pair(F32, 100, 1000))
def one_element_in_100000(a, b):
    y = a * b
    y.flat[65536] = y.flat[0]
    return y


@wrong("MatMul", f32(32, 1001), weight(F32, 1001, 64))
def mat_mul_skips_tail(a, b):
    return a[:, :1000] @ b[:1000]


@wrong("ReduceMean", f16(32, 4097), LAST_AXIS)
def mean_skips_tail_f16(x, _):
    return row_sum(whole_lanes(x, 8).astype(F32)) / x.shape[-1]


@wrong("ReduceMax", f32(16, 1001), LAST_AXIS)
def reduce_max_skips_tail(x, _):
    return row_max(whole_lanes(x, 8))


@wrong("ArgMax", f32(1, 50257), axis=-1)
def arg_max_skips_tail(x):
    return whole_lanes(x, 32).argmax(-1, keepdims=True)


@wrong("Softmax", f16(3, 197, 197))
def softmax_counts_padding_f16(x):
    return softmax(np.pad(x.astype(F32), [(0, 0), (0, 0), (0, 3)]))[..., :-3]


@wrong("Conv", f32(1, 16, 30, 30), weight(F32, 16, 16, 3, 3), pads=[1] * 4)
def conv_reads_next_row_for_padding(x, w):
    x = padded(x, 1)
    x[:, :, 1:-2, -1] = x[:, :, 2:-1, 1]
    return conv(x, w)


@wrong("AveragePool", f32(1, 32, 17, 17), kernel_shape=[3, 3], pads=[1] * 4)
def average_pool_counts_padding(x):
    return average_pool(padded(x, 1), [3])


@wrong("Attention", *[f32(1, 4, 64, 64)] * 3, is_causal=1)
def causal_mask_off_by_one(q, k, v):
    return softmax(np.where(np.tri(64, k=1, dtype=BOOL), scores(q, k), -np.inf)) @ v


@right("ReduceSum", f32(4, 50000), LAST_AXIS)
def sum_serially(x, _):
    return serial_sum(x)


@right("ReduceSum", f32(64, 2048), LAST_AXIS)
def sum_in_32_lanes(x, _):
    return row_sum(x.reshape(len(x), -1, 32).sum(1))


@right("CumSum", f32(16, 4096), fixed(I64, -1))
def cum_sum_by_doubling(x, _):
    x = x.copy()
    for step in 2 ** np.arange(12):
        x[:, step:] += x[:, :-step].copy()
    return x


@right("MatMul", f32(8, 4096), weight(F32, 4096, 48))
def mat_mul_serially(a, b):
    return serial_product(a, b)


@right("MatMul", f32(4, 14336), weight(F32, 14336, 12))
def mat_mul_with_fma(a, b):
    return serial_product(a, b, F32, F64)


@right("MatMul", f32(1, 8192), weight(F32, 8192, 1))
def one_long_dot_product(a, b):
    return serial_sum(a * b.T)


@right("Conv", f32(1, 32, 28, 28), weight(F32, 32, 32, 3, 3), pads=[1] * 4)
def winograd_2(x, w):
    return winograd(x, w, [0, 1, -1])


@right("Conv", f32(1, 64, 24, 24), weight(F32, 64, 64, 3, 3), pads=[1] * 4)
def winograd_6(x, w):
    return winograd(x, w, [0, 1, -1, 2, -2, 0.5, -0.5])


@right("Conv", f32(1, 16, 32, 32), weight(F32, 16, 16, 7, 7))
def conv_by_fft(x, w):
    size = x.shape[2:]
    spectrum = (np.fft.rfft2(x) * np.fft.rfft2(w, size).conj()).astype(np.complex64).sum(1)
    return np.fft.irfft2(spectrum, size)[None, :, :-6, :-6]


@right("Softmax", f32(6, 32, 256))
def softmax_online(x):
    return online_softmax(x, LOWEST)


@right("LayerNormalization", f32(32, 1024), *affine(F32, 1024))
def layer_norm_by_welford(x, gain, bias):
    mean, squares = (np.zeros_like(x[:, :1]), np.zeros_like(x[:, :1]))
    for count, column in enumerate(x.T[:, :, None], 1):
        step = column - mean
        mean = mean + step / count
        squares = squares + step * (column - mean)
    return (x - mean) / np.sqrt(squares / x.shape[-1] + 1e-05) * gain + bias


@right("BatchNormalization", f32(1, 64, 28, 28), *affine(F32, 64, 4))
def batch_norm_folded(x, gain, bias, mean, variance):
    scale = gain / np.sqrt(variance + 1e-05)
    return x * scale[:, None, None] + (bias - mean * scale)[:, None, None]


@right("Exp", f32(128, 256))
def exp_by_polynomial(x):
    return np.ldexp(*exp_parts(np.clip(x, -104, 89)))


@right("Tanh", f32(32, 768))
def tanh_by_clamped_fit(x):
    return tanh_fraction(np.clip(x, -9, 9), 16)


@right("Sigmoid", f32(1, 64, 20, 20))
def sigmoid_by_tanh(x):
    return 0.5 + 0.5 * np.tanh(0.5 * x)


@right("Erf", f32(16, 3072))
def erf_by_fit(x):
    return erf_fit(x)


@right("Gelu", f32(16, 2048))
def gelu_by_fit(x):
    return 0.5 * x * (1 + erf_fit(x * math.sqrt(0.5)))


@right("Softplus", f32(16, 2048))
def softplus_with_threshold(x):
    return np.where(x > 20, x, np.log(1 + np.exp(x)))


@right("Softplus", f32(16, 1024))
def softplus_by_parts(x):
    """Like OpenVINO's, it is off by an ulp of x where x is very negative."""
    fraction, n = exp_parts(np.clip(x, -87, 20))
    return np.where(x > 20, x, n.astype(F32) * math.log(2) + np.log(np.exp2(-n.astype(F32)) + fraction))


@right("Elu", f32(64, 512))
def elu_without_expm1(x):
    return np.where(x > 0, x, np.exp(x) - 1)


@right("Sin", f32(1024, 64))
def sin_by_cody_waite(x):
    n = np.rint(x / math.pi)
    r = x
    for part in (3.140625, 0.0009675025939941406, 1.5099579909783765e-07):
        r = (r - n.astype(F64) * float(np.float32(part))).astype(F32)
    return sin_series(r, 8) * (1 - 2 * (n % 2))


@right("Div", *pair(F32, 128, 256))
def div_by_reciprocal(a, b):
    return a * (1 / b)


@right("Mul", *pair(F32, 128, 256))
def mul_flushes(a, b):
    return flushed(flushed(a) * flushed(b))


@right("Exp", f32(128, 512))
def exp_flushes(x):
    return flushed(np.exp2(x * LOG2E))


@right("Softmax", f32(128, 512))
def softmax_flushes(x):
    e = flushed(np.exp(x - row_max(x)))
    return flushed(e / row_sum(e))


@right("MatMul", f16(16, 4096), weight(F16, 4096, 48))
def mat_mul_f16(a, b):
    return np.matmul(*wide(a, b))


@right("MatMul", f16(32, 4096), weight(F16, 4096, 48))
def mat_mul_f16_rounds_partial_sums(a, b):
    return sum(part.astype(F16).astype(F32) for part in partial_products(a.astype(F32), b.astype(F32), 4))


@right("MatMul", tensor(BF16, 16, 4096), weight(BF16, 4096, 48))
def mat_mul_bf16(a, b):
    return np.matmul(*wide(a, b))


@right("LayerNormalization", f16(64, 768), *affine(F16, 768))
def layer_norm_f16_scales_in_f16(x, gain, bias):
    return layer_norm(x.astype(F32), np.ones(1, F32), np.zeros(1, F32)).astype(F16) * gain + bias


@right("RMSNormalization", tensor(BF16, 16, 2048), weight(BF16, 2048))
def rms_norm_bf16(x, gain):
    return rms_norm(x.astype(F32), np.ones(1, F32)).astype(BF16) * gain


@right("Sigmoid", f16(64, 1024))
def sigmoid_in_f16_steps(x):
    return sigmoid(x)


@right("Attention", *[f16(1, 4, 128, 64)] * 3, is_causal=1)
def flash_attention_f16(q, k, v):
    s = np.where(np.tri(128, dtype=BOOL), scores(*wide(q, k)), -np.inf)
    e = np.exp(s - row_max(s))
    return e.astype(F16).astype(F32) @ v.astype(F32) / row_sum(e)


@right("LogSoftmax", f32(16, 5000))
def log_softmax_exactly(x):
    return log_softmax(x.astype(F64))


@right("LayerNormalization", f32(16, 4096), *affine(F32, 4096))
def layer_norm_exactly(x, gain, bias):
    return layer_norm(x.astype(F64), gain, bias)


@right("CumSum", f32(4, 48000), fixed(I64, -1))
def cum_sum_exactly(x, _):
    return np.cumsum(x.astype(F64), -1)


@right("Gelu", f32(16, 4096))
def gelu_exactly(x):
    return gelu(x.astype(F64))


BY_KEY = {key_of(make_fx(own.call, pre_dispatch=True)(*map(torch.clone, own.tensors))): own for own in KERNELS}
assert len(BY_KEY) == len(KERNELS)
