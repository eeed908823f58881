"""`make bench-nncf`: the SNR and the time of `opsieve quant` against NNCF's, and NNCF's own models run by opsieve."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from measuring import BENCH, OPSIEVE, Row, measure, print_table
from speed_quant import AGREEMENT_DB, DEPS, WORK, baseline, last_result, model, prepare

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SOURCES = {
    "resnet18": "timm:resnet18.a1_in1k",
    "mobilenetv3": "timm:mobilenetv3_small_100.lamb_in1k",
    "efficientnet": "timm:efficientnet_b0.ra_in1k",
    "minilm": f"hf:{TEXT_MODEL}",
}
# In a network for images, NNCF also quantizes what sums, products and pooling read.
IMAGE_OPS = ["Add", "Mul", "GlobalAveragePool", "MaxPool", "Flatten", "Reshape"]
OPTIONS = ("--equalize", "--smooth", "--tune-rounding")


def run(path: Any, calibration: Any, samples: Any, *options: object) -> tuple[float, Any]:
    folders = ("--calibration", calibration, "--samples", samples, "-o", WORK / "run", "--store", WORK / "store")
    seconds = measure(OPSIEVE, "quant", path, "--no-cache", "--no-remedies", *folders, *options, allowed=(1,)).seconds
    return seconds, last_result()


def rows() -> Iterator[Row]:
    config = WORK / "targets.json"
    config.write_text(json.dumps({"targets": {"images": {"extends": "hybrid", "extra_ops": IMAGE_OPS}}}))
    for name, source in SOURCES.items():
        if sys.argv[1:] and name not in sys.argv:
            continue
        is_text = name == "minilm"
        folders = [WORK / (f"{part}-text" if is_text else part) for part in ("calibration", "samples")]
        for seed, folder in enumerate(folders):
            if not folder.exists():
                measure(
                    DEPS / "torch/bin/python", BENCH / "token_samples.py", TEXT_MODEL, model(name), folder, 32, seed
                )
        theirs = WORK / f"{name}.nncf.onnx"
        words = (BENCH / "nncf_quantizer.py", model(name), folders[0], theirs, *["transformer"] * is_text)
        process = measure(DEPS / "nncf/bin/python", *words)
        slow, count = process.seconds, process.output[-1]
        their_snr = float(baseline("snr", model(name), theirs, folders[1]).output[-1])

        target = ("--config", config, "--target", "hybrid" if is_text else "images")
        fast, result = run(model(name), *folders, *target, "--no-layers", "--max-samples", 1, *OPTIONS)
        snr = float(baseline("snr", model(name), WORK / "run" / result["artifacts"]["qdq"], folders[1]).output[-1])
        tensors = json.loads((WORK / "run" / result["artifacts"]["parameters"]).read_text())["tensors"]
        figures = (
            f"{their_snr:.1f} dB, {count} tensors",
            f"{snr:.1f} dB, {len(tensors)} tensors",
            f"{snr - their_snr:+.1f} dB",
        )
        yield Row(f"{source}: output SNR", *figures, "at least +0 dB", snr >= their_snr)
        yield Row("Its time", f"{slow:.1f} s", f"{fast:.1f} s", f"{slow / fast:.1f}x", "1x", fast <= slow)

        reported = run(theirs, *folders, "--target", "hybrid", "--float", model(name), "--no-layers")[1]["metrics"][
            "snr_db"
        ]
        figures = (f"{their_snr:.2f} dB", f"{reported:.2f} dB", f"{reported - their_snr:+.2f} dB")
        yield Row(
            "NNCF's model, simulated", *figures, f"within {AGREEMENT_DB} dB", abs(reported - their_snr) <= AGREEMENT_DB
        )


if __name__ == "__main__":
    prepare(SOURCES)
    sys.exit(not print_table(rows))
