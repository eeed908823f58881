"""A back end of `torch.compile` with one kernel of its own, which has a bug to find."""

from __future__ import annotations

from typing import Any

import torch


class Executor(torch.fx.Interpreter):  # type: ignore[misc]
    def call_function(self, target: Any, arguments: Any, options: Any) -> Any:
        if target is torch.ops.aten.silu.default:
            # The exponential overflows from 89 on.
            grown = arguments[0].float().exp()
            return (arguments[0] * grown / (1 + grown)).to(arguments[0].dtype)
        return target(*arguments, **options)


def backend(graph: Any, _example_inputs: Any) -> Any:
    return Executor(graph).run
