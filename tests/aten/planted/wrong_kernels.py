"""Kernels with a planted fault. Each must be a mismatch."""

import math

import numpy as np
from kernel_parts import (
    LAST_AXIS,
    LOG2E,
    affine,
    average_pool,
    batch_norm,
    conv,
    exp_parts,
    f16,
    f32,
    gelu,
    gelu_argument,
    half_away,
    layer_norm,
    max_pool,
    online_softmax,
    padded,
    pair,
    row_max,
    row_mean,
    row_sum,
    scores,
    serial_product,
    serial_sum,
    sigmoid,
    sin_series,
    softmax,
    tanh_fraction,
    tanh_ratio,
    whole_lanes,
    wide,
)
from kernel_table import BF16, BOOL, F16, F32, I32, I64, fixed, tensor, weight, wrong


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
