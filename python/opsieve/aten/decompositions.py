"""Backward ops, and forward ops whose extra outputs they read, in terms that the ONNX exporter and torch-mlir take."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table, get_decompositions
from torch.nn import functional

aten = torch.ops.aten

Sizes = Sequence[int]
Table = dict[Any, Callable[..., Any]]

# The exporter takes these, and makes up the outputs that only a backward pass reads. Its total weight of 1 for the
# losses multiplies every gradient by the number of labels.
MISTRANSLATED = (
    aten.nll_loss_forward,
    aten.nll_loss2d_forward,
    aten.native_batch_norm,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.native_group_norm,
    aten.log_sigmoid_forward,
)


def for_each_axis(values: Sizes, rank: int) -> list[int]:
    return list(values) * (rank // len(values))


def convolution_backward(
    grad: Any,
    source: Any,
    weight: Any,
    _bias_sizes: Any,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    _output_padding: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Any, Any, Any]:
    kernel = weight.shape[2:]
    stride, padding, dilation = (for_each_axis(values, len(kernel)) for values in (stride, padding, dilation))
    zeros = [0] * len(kernel)
    # A transposed convolution is an ordinary one with the roles of its input and its output's gradient swapped.
    wide, narrow = (grad, source) if transposed else (source, grad)
    of_source = of_weight = of_bias = None
    if wanted[0]:
        geometry = zip(wide.shape[2:], narrow.shape[2:], kernel, stride, padding, dilation)
        unreached = (
            zeros if transposed else [w - ((n - 1) * s - 2 * p + d * (k - 1) + 1) for w, n, k, s, p, d in geometry]
        )
        # The exporter sizes a missing bias by the wrong axis of a transposed convolution's weight.
        bias = grad.new_zeros(source.shape[1])
        of_source = aten.convolution(grad, weight, bias, stride, padding, dilation, not transposed, unreached, groups)
        of_source = of_source[(..., *map(slice, source.shape[2:]))] if transposed else of_source
    if wanted[1]:
        # The batch takes the place of the channels.
        images = wide.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        sums = aten.convolution(images, narrow.transpose(0, 1), None, dilation, padding, stride, False, zeros, groups)
        of_weight = sums.transpose(0, 1)[(..., *map(slice, kernel))]
    if wanted[2]:
        of_bias = grad.sum([0, *range(2, grad.ndim)])
    return of_source, of_weight, of_bias


def max_pool_backward(rank: int) -> Callable[..., Any]:
    def backward(grad: Any, source: Any, *arguments: Any) -> Any:
        zeros = grad.new_zeros(source.flatten(-rank).shape)
        return zeros.scatter_add(-1, arguments[-1].flatten(-rank), grad.flatten(-rank)).reshape(source.shape)

    return backward


def separable_backward(grad: Any, sizes: Sizes, forward: Callable[[Any, int], Any]) -> Any:
    """For an op that is linear along each of its last two axes. `forward` applies one axis's part to a column."""
    rows, columns = (
        forward(torch.eye(size, dtype=torch.float32).reshape(size, 1, size, 1), axis).flatten(1).to(grad.dtype)
        for axis, size in enumerate(sizes[-2:])
    )
    return rows @ grad @ columns.T


def avg_pool2d_backward(
    grad: Any, source: Any, kernel: Sizes, stride: Sizes, padding: Sizes, ceil: bool, padded: bool, divisor: int | None
) -> Any:
    if divisor is not None:
        return NotImplemented
    kernel, stride, padding = (for_each_axis(values, 2) for values in (kernel, stride or kernel, padding))
    return separable_backward(
        grad,
        source.shape,
        lambda x, i: functional.avg_pool2d(x, (kernel[i], 1), (stride[i], 1), (padding[i], 0), ceil, padded),
    )


def adaptive_avg_pool2d_backward(grad: Any, source: Any) -> Any:
    return separable_backward(grad, source.shape, lambda x, i: aten._adaptive_avg_pool2d(x, (grad.shape[i - 2], 1)))


def upsample_backward(mode: str) -> Callable[..., Any]:
    def backward(grad: Any, output: Sizes, sizes: Sizes, *options: Any) -> Any:
        corners = None if "nearest" in mode else options[0]
        return separable_backward(
            grad, sizes, lambda x, i: functional.interpolate(x, (output[i], 1), mode=mode, align_corners=corners)
        )

    return backward


def with_all_heads(tensor: Any, query: Any) -> Any:
    groups = query.shape[1] // tensor.shape[1]
    return tensor if groups == 1 else tensor.unsqueeze(2).expand(-1, -1, groups, -1, -1).flatten(1, 2)


def attention_scores(query: Any, key: Any, causal: bool, mask: Any, scale: float) -> Any:
    scores = query @ with_all_heads(key, query).transpose(-1, -2) * scale
    if causal:
        scores = scores.masked_fill(torch.arange(scores.shape[-1]) > torch.arange(scores.shape[-2])[:, None], -math.inf)
    return (scores if mask is None else scores + mask).to(torch.promote_types(query.dtype, torch.float32))


def attention(
    query: Any, key: Any, value: Any, _dropout: float = 0, causal: bool = False, **options: Any
) -> tuple[Any, Any]:
    scale = options.get("scale") or query.shape[-1] ** -0.5
    scores = attention_scores(query, key, causal, options.get("attn_mask"), scale)
    # A row that is all masked gives zeros.
    total = torch.where(scores.amax(-1) == -math.inf, 0.0, scores.logsumexp(-1))
    return (scores - total.unsqueeze(-1)).exp().to(query.dtype) @ with_all_heads(value, query), total


def attention_backward(
    grad: Any, query: Any, key: Any, value: Any, output: Any, total: Any, _dropout: float, causal: bool, **options: Any
) -> tuple[Any, Any, Any]:
    scale = options.get("scale") or query.shape[-1] ** -0.5
    scores = attention_scores(query, key, causal, options.get("attn_mask"), scale)
    weights = (scores - total.unsqueeze(-1)).exp().to(query.dtype)
    of_weights = grad @ with_all_heads(value, query).transpose(-1, -2)
    of_scores = weights * (of_weights - (grad * output).sum(-1, keepdim=True)) * scale
    of_key, of_value = of_scores.transpose(-1, -2) @ query, weights.transpose(-1, -2) @ grad
    if key.shape[1] != query.shape[1]:
        of_key, of_value = (x.unflatten(1, (key.shape[1], -1)).sum(2) for x in (of_key, of_value))
    return of_scores @ with_all_heads(key, query), of_key, of_value


def embedding_backward(grad: Any, indices: Any, count: int, padding: int, by_frequency: bool) -> Any:
    if by_frequency:
        return NotImplemented
    rows, indices = grad.reshape(-1, grad.shape[-1]), indices.reshape(-1, 1).long()
    rows = rows if padding < 0 else torch.where(indices == padding, torch.zeros_like(rows), rows)
    return rows.new_zeros(count, rows.shape[1]).scatter_add(0, indices.expand(rows.shape), rows)


def variance_and_mean(
    source: Any, axes: Sizes | None = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Any, Any]:
    axes = list(axes or range(source.ndim))
    mean = source.mean(axes, keepdim=True)
    variance = ((source - mean) * (source - mean)).mean(axes, keepdim=keepdim)
    if correction != 0:
        count = math.prod(source.shape[axis] for axis in axes)
        variance = variance * count / (count - (correction or 1))
    return variance, mean.reshape(variance.shape)


def unbind(source: Any, axis: int = 0) -> list[Any]:
    """The exporter raises if there is just one part."""
    return [source.select(axis, i) for i in range(source.shape[axis])]


def strided_as_reshape(source: Any, sizes: Sizes, strides: Sizes, offset: int | None = None) -> Any:
    """Group normalisation reshapes this way, and the exporter would write a Loop that compilers refuse."""
    in_order = all(stride == math.prod(sizes[axis + 1 :]) for axis, stride in enumerate(strides))
    if offset is None and in_order and source.is_contiguous() and math.prod(sizes) == source.numel():
        return source.reshape(sizes)
    return NotImplemented


def accumulating_index_put(target: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    """The backward of indexing. The exporter gets indices that broadcast against each other wrong."""
    if not accumulate or any(index is not None and index.dtype == torch.bool for index in indices):
        return NotImplemented
    places = aten.index(torch.arange(target.numel()).reshape(target.shape), indices)
    return (
        target.flatten().scatter_add(0, places.flatten(), values.expand(places.shape).flatten()).reshape(target.shape)
    )


def replication_pad2d_backward(grad: Any, source: Any, padding: Sizes) -> Any:
    pairs = (padding[2:], padding[:2])
    return separable_backward(grad, source.shape, lambda x, i: functional.pad(x, (0, 0, *pairs[i]), "replicate"))


def table() -> Table:
    return {
        **{op: rule for op, rule in decomposition_table.items() if "backward" in str(op)},
        **get_decompositions(MISTRANSLATED),
        # A decomposition's result may be laid out otherwise than the op's, which a view could not take.
        aten.view.default: lambda x, shape: aten._unsafe_view(x.contiguous(), shape),
        aten.as_strided.default: strided_as_reshape,
        aten.index_put.default: accumulating_index_put,
        aten._unsafe_index_put.default: accumulating_index_put,
        aten.replication_pad2d_backward.default: replication_pad2d_backward,
        aten.unbind.int: unbind,
        aten.var_mean.correction: variance_and_mean,
        aten.var.correction: lambda *args, **kwargs: variance_and_mean(*args, **kwargs)[0],
        aten.convolution_backward.default: convolution_backward,
        aten.max_pool2d_with_indices_backward.default: max_pool_backward(2),
        aten.max_pool3d_with_indices_backward.default: max_pool_backward(3),
        aten.adaptive_max_pool2d_backward.default: max_pool_backward(2),
        aten.avg_pool2d_backward.default: avg_pool2d_backward,
        aten._adaptive_avg_pool2d_backward.default: adaptive_avg_pool2d_backward,
        aten.upsample_nearest2d_backward.default: upsample_backward("nearest"),
        aten.upsample_bilinear2d_backward.default: upsample_backward("bilinear"),
        aten.upsample_bicubic2d_backward.default: upsample_backward("bicubic"),
        aten._scaled_dot_product_flash_attention_for_cpu.default: attention,
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: attention_backward,
        aten.embedding_dense_backward.default: embedding_backward,
    }
