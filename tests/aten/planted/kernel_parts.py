"""The arithmetic and the operands that the planted kernels share."""

import math

import numpy as np
from kernel_table import F16, F32, F64, I32, I64, fixed, tensor, weight
from numpy.lib.stride_tricks import sliding_window_view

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
