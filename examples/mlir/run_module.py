"""Runs a compiled module on input_N.npy, and writes output_N.npy."""

import sys
from pathlib import Path

import numpy as np
from iree import runtime

if __name__ == "__main__":
    module, inputs, outputs = map(Path, sys.argv[1:])
    arrays = [np.load(inputs / f"input_{i}.npy") for i in range(len(list(inputs.iterdir())))]
    results = runtime.load_vm_flatbuffer(module.read_bytes(), driver="local-sync").main(*arrays)
    for i, result in enumerate(results if isinstance(results, tuple) else [results]):
        np.save(outputs / f"output_{i}.npy", result.to_host())
