"""Compilers that take MLIR or a .pt2 file, and models that are MLIR already."""

import json
import subprocess
import sys

import numpy as np
import pytest
from manual import ROOT
from pytorch_support import TORCH_PYTHON, run, write

pytestmark = pytest.mark.pytorch

NETS = """
import torch

class Net(torch.nn.Module):
    def forward(self, x):
        return (x.t() @ x).tanh()

class Special(torch.nn.Module):
    def forward(self, x):
        return torch.special.zeta(x.abs() + 2, 1.0)

class Scatter(torch.nn.Module):
    def forward(self, x):
        return x.index_put((torch.arange(2),), x[1:] * 2)

class Pools(torch.nn.Module):
    def forward(self, x):
        y, places = torch.ops.aten.max_pool2d_with_indices(x, [3, 3], [2, 2], [1, 1])
        return torch.ops.aten.max_pool2d_with_indices_backward(y, x, [3, 3], [2, 2], [1, 1], [1, 1], False, places)

class Nearest(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.upsample_nearest2d(x, [12, 12])

def pools():
    return Pools(), {"x": torch.randn(1, 2, 6, 6)}

def nearest():
    return Nearest(), {"x": torch.randn(1, 2, 6, 6)}

def scatter():
    return Scatter(), {"x": torch.randn(3, 4)}

def plain():
    return Net(), {"x": torch.randn(3, 4)}

def special():
    return Special(), {"x": torch.randn(3)}
"""


def test_a_list_s_dialect_is_obeyed_and_a_failure_to_lower_is_the_export_s(opsieve):
    write(opsieve, "nets.py", NETS)
    rows = [("plain", "mhlo"), ("plain", "tosa"), ("scatter", "linalg"), ("special", "linalg")]
    write(opsieve, "list.csv", "".join(f"nets.py:{name},{dialect},torch,1e-3,1e-5,default\n" for name, dialect in rows))
    outcome = run(
        opsieve, "models", "list.csv", "-b", "iree:dialect=list", "--shapes", "static", "-j", "1", "-o", "out"
    )
    stablehlo, tosa, scatter, special = outcome.results
    assert (stablehlo["status"], scatter["status"]) == ("pass", "pass")
    assert "TOSA is of another version" in tosa["message"]
    assert (special["status"], special["stage"]) == ("unsupported", "export")
    assert "zeta" in special["message"]
    assert "is in none" in run(opsieve, "models", "nets.py:plain", "-b", "iree:dialect=list").stderr


def test_a_refused_backward_op_is_spelt_out_and_any_other_is_named(opsieve):
    write(opsieve, "nets.py", NETS)
    options = ["-b", "iree:dialect=stablehlo", "--shapes", "static", "-j", "1", "-o", "out"]
    nearest, pools = run(opsieve, "models", "nets.py:nearest", "nets.py:pools", *options).results
    assert pools["status"] == "pass"
    assert (nearest["status"], nearest["stage"]) == ("unsupported", "export")
    assert "upsample_nearest2d" in nearest["message"]


@pytest.mark.full
def test_a_toolchain_gets_a_pt2_file_that_restores_the_strides(opsieve):
    write(opsieve, "nets.py", NETS)
    write(
        opsieve,
        "tool.py",
        """
        import pathlib, sys, numpy, torch

        model, inputs, outputs = map(pathlib.Path, sys.argv[1:])
        tensors = [torch.from_numpy(numpy.load(file)) for file in sorted(inputs.iterdir())]
        program = torch.export.load(model)
        assert program.graph.find_nodes(op="call_function", target=torch.ops.aten.permute.default)
        numpy.save(outputs / "output_0.npy", program.module()(*tensors)[0].numpy())
        """,
    )
    stage = {"name": "run", "run": [str(TORCH_PYTHON), "tool.py", "{model}", "{inputs}", "{outputs}"]}
    write(
        opsieve,
        "opsieve.jsonc",
        json.dumps({"backends": {"mine": {"accepts": "pt2", "format": "npy", "stages": [stage]}}}),
    )
    options = ["--config", "opsieve.jsonc", "-b", "mine", "-k", "matmul", "-o", "out"]
    assert run(opsieve, "ops", "nets.py:plain", *options).statuses == {"aten.matmul.default": "pass"}


def test_an_mlir_file_is_held_against_its_golden_outputs(opsieve):
    for name in ("right", "wrong", "bare"):
        subprocess.run(
            [sys.executable, ROOT / "examples/mlir/make_tank.py", opsieve.folder / "tank" / name], check=True
        )
    golden = opsieve.folder / "tank/wrong/dense/golden_out.npz"
    np.savez(golden, -np.load(golden)["arr_0"])
    (opsieve.folder / "tank/bare/dense/inputs.npz").unlink()
    outcome = run(opsieve, "models", "tank", "-b", "iree", "-o", "out", "--reproducers", "failure")
    bare, right, wrong = outcome.results
    assert "no inputs.npz" in bare["message"]
    assert right["status"] == "pass"
    assert wrong["status"] == "mismatch"
    script = opsieve.folder / "out" / wrong["artifacts"]["reproducer"] / "reproduce.py"
    assert b"WRONG" in subprocess.run([sys.executable, script], capture_output=True, check=False).stdout

    np.savez(golden, -np.load(golden)["arr_0"])
    assert run(opsieve, "models", "tank/wrong", "-b", "iree").code == 0
    assert "use -b iree" in run(opsieve, "models", "tank/right", "-b", "onnxruntime").stderr
    assert "only whole" in run(opsieve, "ops", "tank/right", "-b", "iree").stderr
