"""Measures how far rounding alone can move eager PyTorch's results, by running it again on nudged inputs.

That covers what no fixed tolerance can: a gradient that is zero in theory, and a ReLU or a maximum that tips over.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from opsieve.aten.exact import HALVES, Widened

PAIRS = 2
MARGIN = 3
NUDGES = {torch.float64: 2e-15, torch.float32: 2e-6, torch.float16: 1e-3, torch.bfloat16: 8e-3}
MASK = 1e30  # anything larger stands for infinity
# A tensor that nudges move by this share of its size is itself rounding error. A back end that sums in another order
# can make far more of that, but not a noticeable share of the largest result.
ONLY_NOISE, NOISE_MARGIN, NOISE_CEILING, NOISE_FLOOR = 0.2, 1000, 1e-4, 1e-6

Allowance = dict[str, float]


class Narrowest(TorchDispatchMode):  # type: ignore[misc]
    """Notes the half float, if any, that the ops inside it compute in."""

    dtype: Any = None

    def __torch_dispatch__(self, function: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **options or {})
        if getattr(result, "dtype", None) in HALVES and self.dtype != torch.bfloat16:
            self.dtype = result.dtype
        return result


def nudged(tensors: Sequence[Any], precision: Any) -> Iterator[list[Any]]:
    """In opposite pairs, so that whatever stands at a threshold crosses it in one of the two."""
    generator = torch.Generator().manual_seed(0)
    for _ in range(PAIRS):
        shifts = [
            x * NUDGES[precision or x.dtype] * torch.randn(x.shape, generator=generator).to(x.dtype)
            if x.dtype in NUDGES
            else None
            for x in tensors
        ]
        for sign in (1, -1):
            yield [
                x.clone() if shift is None else torch.where(x.abs() < MASK, x + sign * shift, x)
                for x, shift in zip(tensors, shifts)
            ]


def ordinary(tensor: Any) -> Any:
    """Flat, with zeros for masks, NaN and infinity, and one more so that it is never empty."""
    flat = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).detach().double().flatten()
    return torch.cat([torch.where(flat.abs() < MASK, flat, 0), flat.new_zeros(1)])


def largest_in(tensors: Sequence[Any]) -> float:
    return max((float(ordinary(x).abs().max()) for x in tensors if x.dtype in NUDGES), default=0.0)


def other_results(
    run: Callable[[list[Any]], Sequence[Any]], inputs: Sequence[Any], precision: Any, *, is_narrow: bool
) -> Iterator[Sequence[Any]]:
    # A nudge may take an input out of its domain, and an op may insist on its type.
    for changed in nudged(inputs, precision):
        with contextlib.suppress(Exception):
            yield run(changed)
    if not is_narrow:
        return
    # A compiler may keep in single precision what eager PyTorch rounds.
    with contextlib.suppress(Exception):
        with Widened(dict.fromkeys(HALVES, torch.float32)):
            results = run([x.float() if x.dtype in HALVES else x.clone() for x in inputs])
        yield results


def measure(
    run: Callable[[list[Any]], Sequence[Any]],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    largest: float,
    precision: Any = None,
) -> list[Allowance]:
    """For each output: `absolute` for an element and `relative` for the whole, or a `count` of differing integers.

    `largest` is the scale beside which a result may count as zero.
    `precision` is the type that the model computes in, if that is not its inputs' own.
    """
    peaks, norms, counts = ([0.0] * len(outputs) for _ in range(3))
    gains = [0.0] * len(outputs)
    is_narrow = precision in HALVES or any(x.dtype in HALVES for x in (*inputs, *outputs))
    for results in other_results(run, inputs, precision, is_narrow=is_narrow):
        for i, (result, output) in enumerate(zip(results, outputs)):
            if result.shape == output.shape:
                flat = ordinary(output)
                error = ordinary(result) - flat
                gains[i] = max(gains[i], abs(float((error @ flat / (flat @ flat)).nan_to_num(0))))
                error = error.abs()
                peaks[i], norms[i] = max(peaks[i], float(error.max())), max(norms[i], float(error.norm()))
                counts[i] = max(counts[i], int(error.count_nonzero()))
    allowances: list[Allowance] = []
    for output, peak, norm, count, gain in zip(outputs, peaks, norms, counts, gains):
        size = float(ordinary(output).norm())
        if output.dtype not in NUDGES:
            allowances.append({"count": MARGIN * count})
        elif is_narrow and size and gain < ONLY_NOISE:
            # However loud the noise, the result is a signal if other runs point the same way.
            chance = MARGIN * norm / size / output.numel() ** 0.5
            allowances.append(
                {"absolute": MARGIN * peak, "relative": MARGIN * norm / size, "gain": MARGIN * gain + chance}
            )
        elif norm >= ONLY_NOISE * size:
            generous = min(max(NOISE_MARGIN * peak, NOISE_FLOOR * largest), NOISE_CEILING * largest)
            allowances.append({"absolute": max(MARGIN * peak, generous)})
        else:
            allowances.append({"absolute": MARGIN * peak, "relative": MARGIN * norm / size})
    return allowances
