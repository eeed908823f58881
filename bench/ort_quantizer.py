"""The baselines of speed_quant.py: ONNX Runtime's quantizer, its per-layer SNR, and its float time."""

import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import qdq_loss_debug

METHODS = {"minmax": "MinMax", "percentile": "Percentile"}


def session_of(model: Path, threads: int = 0) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Without it, saturation on AVX2 would cost the baseline decibels that its quantizer did not lose.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(str(model), options)


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, model: Path, folder: Path) -> None:
        name = session_of(model).get_inputs()[0].name
        paths = sorted(folder.glob("*.np[yz]"))
        self.samples = (dict(np.load(path)) if path.suffix == ".npz" else {name: np.load(path)} for path in paths)

    def get_next(self) -> Any:
        return next(self.samples, None)


def quantize(model: Path, calibration: Path, out: Path, method: str = "minmax") -> None:
    """At the widths of the `int8` target: u8 activations, and s8 weights with a scale for each channel."""
    quantization.quantize_static(
        model,
        out,
        Reader(model, calibration),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        calibrate_method=quantization.CalibrationMethod[METHODS[method]],
    )


def layer_snrs(model: Path, calibration: Path, samples: Path, scratch: Path) -> None:
    quantized = scratch / "quantized.onnx"
    quantize(model, calibration, quantized)
    qdq_loss_debug.compute_weight_error(qdq_loss_debug.create_weight_matching(str(model), str(quantized)))
    activations = []
    for path in (quantized, model):
        qdq_loss_debug.modify_model_output_intermediate_tensors(path, scratch / "exposed.onnx")
        activations.append(qdq_loss_debug.collect_activations(str(scratch / "exposed.onnx"), Reader(model, samples)))
    print(len(qdq_loss_debug.compute_activation_error(qdq_loss_debug.create_activation_matching(*activations))))


def output_snr(model: Path, quantized: Path, samples: Path) -> float:
    def outputs(path: Path) -> Any:
        session = session_of(path)
        return np.concatenate([session.run(None, sample)[0] for sample in Reader(model, samples)], dtype=np.float64)

    exact = outputs(model)
    return float(10 * np.log10(np.sum(exact**2) / np.sum((exact - outputs(quantized)) ** 2)))


def float_seconds(model: Path, samples: Path, threads: int) -> float:
    session, sample = session_of(model, threads), Reader(model, samples).get_next()
    times = []
    for _ in range(9):
        start = time.perf_counter()
        session.run(None, sample)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["layers", *paths]:
            layer_snrs(*map(Path, paths))
        case ["quantize", model_path, folder, target, chosen]:
            quantize(Path(model_path), Path(folder), Path(target), chosen)
        case ["snr", *paths]:
            print(output_snr(*map(Path, paths)))
        case ["time", model_path, folder, count]:
            print(float_seconds(Path(model_path), Path(folder), int(count)))
        case _:
            sys.exit(__doc__)
