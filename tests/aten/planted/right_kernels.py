"""Honest kernels that round otherwise than PyTorch's. Each must pass."""

import math

import numpy as np
from kernel_parts import (
    LAST_AXIS,
    LOG2E,
    LOWEST,
    affine,
    erf_fit,
    exp_parts,
    f16,
    f32,
    flushed,
    gelu,
    layer_norm,
    log_softmax,
    online_softmax,
    pair,
    partial_products,
    rms_norm,
    row_max,
    row_sum,
    scores,
    serial_product,
    serial_sum,
    sigmoid,
    sin_series,
    tanh_fraction,
    wide,
    winograd,
)
from kernel_table import BF16, BOOL, F16, F32, F64, I64, fixed, right, tensor, weight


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
