"""`opsieve quant` against ONNX Runtime, on pretrained ResNets and crops of photographs.

The words `layers`, `simulator`, `quality` and `match` among its arguments choose parts.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import BENCH, BUILD, MB, OPSIEVE, ROUNDS, Measurement, Row, in_turns, measure, print_table, speedup

DEPS = BENCH.parent / ".deps"
WORK = BUILD / "bench-quant"
SOURCES = {"resnet18": "timm:resnet18.a1_in1k", "resnet50": "hf:microsoft/resnet-50"}
FOLDERS = {"calibration": 32, "samples": 32, "many": 320}
MOST_MEMORY = 600 * MB
MOST_GROWTH = 1.1
SIMULATOR_FACTOR = 3
MATCH_FACTOR = 3
AGREEMENT_DB = 1


def prepare(sources: dict[str, str]) -> None:
    for seed, (name, count) in enumerate(FOLDERS.items()):
        if not (WORK / name / f"{count - 1}.npy").exists():
            photos = DEPS / "photos/skimage/data"
            measure(DEPS / "torch/bin/python", BENCH / "photo_crops.py", photos, WORK / name, count, seed)
    for name, source in sources.items():
        if not any((WORK / name).rglob("*.onnx")):
            measure(OPSIEVE, "import", source, "--from-pytorch", "-o", WORK / name, "--store", WORK / "store")


def model(name: str) -> Path:
    return next((WORK / name).rglob("*.onnx"))


def baseline(*arguments: object) -> Measurement:
    return measure(sys.executable, BENCH / "ort_quantizer.py", *arguments)


def quant(name: str, *options: object, calibration: str = "calibration", samples: str = "samples") -> Measurement:
    folders = ("--calibration", WORK / calibration, "--samples", WORK / samples)
    places = ("-o", WORK / "run", "--store", WORK / "store")
    return measure(OPSIEVE, "quant", model(name), "--target", "int8", "--no-cache", *folders, *places, *options)


def last_result() -> Any:
    return json.loads((WORK / "run/results.json").read_text())["results"][0]


def layers() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = (model("resnet18"), WORK / "calibration", WORK / "samples", scratch)
        rounds = [(baseline("layers", *paths), quant("resnet18")) for _ in range(ROUNDS)]
    theirs, ours = zip(*rounds, strict=True)
    slow, fast = (statistics.median(run.seconds for run in runs) for runs in (theirs, ours))
    yield speedup("ResNet-18, 32 samples: int8 with per-layer SNR", slow, fast, 3)
    large, small = (max(run.memory for run in runs) for runs in (theirs, ours))
    sizes = (f"{large / MB:,.0f} MB", f"{small / MB:.0f} MB", f"{large / small:.1f}x")
    yield Row("Its peak memory", *sizes, f"under {MOST_MEMORY // MB} MB", small < MOST_MEMORY)
    many = quant("resnet18", calibration="many", samples="many").memory
    sizes = (f"{small / MB:.0f} MB at 32", f"{many / MB:.0f} MB", f"{many / small:.2f}x")
    yield Row("Its peak memory at 320 samples", *sizes, f"under {MOST_GROWTH}x", many < MOST_GROWTH * small)


def simulator() -> Iterator[Row]:
    """On one sample, so that the simulator's threads work inside each layer as ONNX Runtime's do."""
    for threads in sorted({1, min(len(os.sched_getaffinity(0)), 4)}):
        theirs, ours = [], []
        for _ in range(ROUNDS):
            theirs.append(float(baseline("time", model("resnet50"), WORK / "samples", threads).output[-1]))
            quant("resnet50", "--no-layers", "--max-calibration", 1, "--max-samples", 1, "-j", threads)
            ours.append(last_result()["metrics"]["simulator_seconds"])
        exact, simulated = statistics.median(theirs), statistics.median(ours)
        times = (f"{exact * 1e3:.0f} ms in float", f"{simulated * 1e3:.0f} ms", f"{simulated / exact:.2f}x the time")
        target = f"within {SIMULATOR_FACTOR}x"
        yield Row(f"ResNet-50 simulated, -j {threads}", *times, target, simulated <= SIMULATOR_FACTOR * exact)


def quality() -> Iterator[Row]:
    for name, source in SOURCES.items():

        def snr_of(quantized: Path, name: str = name) -> float:
            return float(baseline("snr", model(name), quantized, WORK / "samples").output[-1])

        baseline("quantize", model(name), WORK / "calibration", WORK / "baseline.onnx", "minmax")
        theirs = snr_of(WORK / "baseline.onnx")
        quant(name, "--no-layers")
        reported = last_result()["metrics"]["snr_db"]
        ours = snr_of(WORK / "run" / last_result()["artifacts"]["qdq"])
        figures = (f"{theirs:.1f} dB", f"{ours:.1f} dB", f"{ours - theirs:+.1f} dB")
        yield Row(f"{source}: output SNR", *figures, "at least +0 dB", ours >= theirs)
        figures = (f"{ours:.2f} dB exported", f"{reported:.2f} dB", f"{reported - ours:+.2f} dB")
        yield Row("Its reported SNR", *figures, f"within {AGREEMENT_DB} dB", abs(reported - ours) <= AGREEMENT_DB)


def match() -> Iterator[Row]:
    """The baseline has no match at all, so it is stricter than one that matches the outputs alone."""
    plain = lambda: quant("resnet18", "--no-layers").seconds  # noqa: E731
    matched = lambda: quant("resnet18", "--no-layers", "-b", "onnxruntime:session.x64quantprecision=1").seconds  # noqa: E731
    without, with_match = in_turns(plain, matched)
    yield Row(
        "ResNet-18, 32 samples: every layer matched",
        f"{without:.2f} s unmatched",
        f"{with_match:.2f} s",
        f"{with_match / without:.2f}x the time",
        f"within {MATCH_FACTOR}x",
        with_match <= MATCH_FACTOR * without,
    )


if __name__ == "__main__":
    prepare(SOURCES)
    parts = (layers, simulator, quality, match)
    sys.exit(not print_table(*([part for part in parts if part.__name__ in sys.argv] or parts)))
