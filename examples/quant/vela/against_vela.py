"""Holds the speed estimates of a run of `opsieve quant` against Vela's cycles, layer by layer.

It prints how many are close, and writes a spec from which `opsieve sweep` fits the target's costs.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ai_edge_litert import schema_py_generated as schema

VELA = [
    *(sys.executable, "-m", "ethosu.vela", "--accelerator-config", "ethos-u55-256", "--config", "Arm/vela.ini"),
    *("--system-config", "Ethos_U55_High_End_Embedded", "--memory-mode", "Shared_Sram"),
]
CYCLES_PER_MS = 500_000
CLOSE = 0.25
# A shorter layer's time is mostly its start, which says nothing of its kind's cost.
LEAST_FITTED_CYCLES = 500
# The file has these at its edges, where the estimate has no layer.
CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "TRANSPOSE")


@dataclass
class Layer:
    name: str
    kind: str
    estimate: int
    vela: int

    def is_close(self) -> bool:
        return abs(self.estimate - self.vela) <= CLOSE * self.vela


def vela_cycles(file: Path) -> Counter[str]:
    """By layer. Vela's database leads from each of its steps to an operator, whose result is named LAYER/OPERATOR."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--verbose-performance", "--enable-debug-db", "--output-dir", folder]
        subprocess.run([*VELA, *options, str(file)], check=True, stdout=subprocess.DEVNULL)
        database = ElementTree.parse(Path(folder) / f"{file.stem}_debug.xml").iter("table")
        tables = {table.get("name"): csv.DictReader((table.text or "").strip().splitlines()) for table in database}
    places = {row["id"]: int(row["ext_key"]) for row in tables["source"]}
    graph = schema.Model.GetRootAs(file.read_bytes()).Subgraphs(0)
    cycles: Counter[str] = Counter()
    for row in tables["perf"]:
        result = graph.Tensors(graph.Operators(places[row["source_id"]]).Outputs(0))
        layer, _, operator = result.Name().decode().rpartition("/")
        if operator not in CONVERSIONS:
            cycles[layer] += int(row["op_cycles"])
    return cycles


def layers_of(file: Path, estimates: Path) -> list[Layer]:
    """Without those that take no time by either account."""
    cycles = vela_cycles(file)
    layers = [
        Layer(row["name"], row["kind"], round(float(row["overlapped_ms"]) * CYCLES_PER_MS), cycles[row["name"]])
        for row in csv.DictReader(estimates.read_text().splitlines())
    ]
    return [layer for layer in layers if layer.estimate or layer.vela]


def sweep_spec(layers: dict[str, Layer]) -> dict[str, object]:
    """Each layer is a benchmark with one point, whose command only repeats its figures."""
    return {
        "benchmarks": {
            name: {"command": ["echo", f"estimate {layer.estimate} vela {layer.vela}"], "axes": {"kind": [layer.kind]}}
            for name, layer in layers.items()
            if layer.estimate >= LEAST_FITTED_CYCLES
        },
        "arguments": ["{kind}"],
        "capture": {"estimate": r"estimate (\d+)", "vela": r"vela (\d+)"},
        # A cost is a plain factor. Against a constant, the correction has no power or offset to fit beside it.
        "derive": {"one": "1", "cost": "vela / estimate"},
        "compare": [{"estimate": "one", "measured": "cost"}],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run folder, of one target that extends tflite")
    run = parser.parse_args().run
    everything: dict[str, Layer] = {}
    for result in json.loads((run / "results.json").read_text())["results"]:
        model, files = result["variant"]["model"], result["artifacts"]
        if not {"tflite", "estimate"} <= files.keys():
            sys.exit(f"{model} has no .tflite file or no estimate")
        layers = layers_of(run / files["tflite"], run / files["estimate"])
        close = sum(layer.is_close() for layer in layers)
        ratio = sum(layer.estimate for layer in layers) / sum(layer.vela for layer in layers)
        print(f"{model}: {close} of {len(layers)} layers within {CLOSE:.0%} of Vela; in all {ratio:.2f} of its cycles")
        everything |= {f"{model}.{layer.name}": layer for layer in layers}
    (run / "sweep.json").write_text(json.dumps(sweep_spec(everything), indent=1))


if __name__ == "__main__":
    main()
