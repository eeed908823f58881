"""Writes a small model in StableHLO, with its inputs and golden outputs, into the folder that it is given."""

import sys
from pathlib import Path

import numpy as np

MODULE = """
func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x3xf32>) -> tensor<4x3xf32> {
  %0 = stablehlo.dot %x, %w : (tensor<4x8xf32>, tensor<8x3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.tanh %0 : tensor<4x3xf32>
  return %1 : tensor<4x3xf32>
}
"""

if __name__ == "__main__":
    (folder := Path(sys.argv[1], "dense")).mkdir(parents=True, exist_ok=True)
    x, w = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in ((4, 8), (8, 3)))
    (folder / "model.mlir").write_text(MODULE)
    np.savez(folder / "inputs.npz", x, w)
    np.savez(folder / "golden_out.npz", np.tanh(x @ w))
