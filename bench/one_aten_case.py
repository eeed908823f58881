"""The baseline of `make bench-aten`: a test of one op on Inductor, as teams write them. It runs in its own process."""

import os

import torch

OPS = ("tanh", "sigmoid", "erf", "sin", "cos", "exp")


def test_op() -> None:
    op, x = getattr(torch, OPS[int(os.environ["CASE"])]), torch.randn(2, 16, 64)
    torch.testing.assert_close(torch.compile(lambda x: op(x), fullgraph=True)(x), op(x))  # noqa: PLW0108
