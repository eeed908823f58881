"""`make bench-aten`: `ops` on Inductor, against a pytest process for each case."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import OPSIEVE, Row, measure, print_table

ROOT = Path(__file__).resolve().parents[1]
TORCH_PYTHON = ROOT / ".deps/torch/bin/python"
SOURCES = ROOT / "examples/torch/networks.py", "torchvision:resnet18"
JOBS, SAMPLED = 2, 4
LEAST_SPEEDUP, MOST_SHARE = 10, 0.15


def baseline(folder: str, *, shares_cache: bool) -> float:
    """Cases a minute, from a sample."""

    def one(case: int) -> float:
        scratch = folder if shares_cache else tempfile.mkdtemp(dir=folder)
        words = TORCH_PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "-p", "no:opsieve", "-c", "/dev/null"
        return measure(
            *words, ROOT / "bench/one_aten_case.py", CASE=str(case), TMPDIR=scratch, OMP_NUM_THREADS="1"
        ).seconds

    if shares_cache:
        one(SAMPLED)
    with ThreadPoolExecutor(JOBS) as pool:
        return 60 * JOBS / statistics.mean(pool.map(one, range(SAMPLED)))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        command = [OPSIEVE, "ops", *SOURCES, "-b", "torch", "-j", JOBS]
        measure(*command, "--list", folder=Path(folder))
        seconds = measure(*command, "-o", "out", folder=Path(folder), allowed=(1,)).seconds
        run = json.loads(Path(folder, "out/results.json").read_text())
        rate = 60 * len(run["results"]) / seconds
        for work, shares_cache in (("each with a new cache", False), ("with a warm cache", True)):
            slow = baseline(folder, shares_cache=shares_cache)
            figures = f"{slow:.1f} a minute", f"{rate:.0f} a minute", f"{rate / slow:.1f}x", f"{LEAST_SPEEDUP}x"
            yield Row(f"Inductor, against pytest processes {work}", *figures, met=rate >= LEAST_SPEEDUP * slow)
    outside = 1 - run["timing"]["backend_seconds"] / (JOBS * seconds)
    figures = "", f"{outside:.0%}", "", f"under {MOST_SHARE:.0%}"
    yield Row("Share of the time outside compiling and running", *figures, met=outside < MOST_SHARE)


if __name__ == "__main__":
    sys.exit(0 if print_table(rows) else 1)
