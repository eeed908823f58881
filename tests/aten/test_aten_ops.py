"""`ops` and `fuzz` on PyTorch's own graphs."""

import subprocess
from pathlib import Path

import onnx
import pytest
from models import chain
from pytorch_support import TORCH_PYTHON, environment, run, run_python, write

pytestmark = pytest.mark.pytorch
KERNELS = Path(__file__).parent / "planted/compiler.py"

AWKWARD = """
import torch

class Awkward(torch.nn.Module):
    def forward(self, x, image):
        y = x.clone()
        y[:, 1:5].mul_(2)
        turned = torch.view_as_real(torch.view_as_complex(x.unflatten(1, (4, 2))) * torch.polar(x[:, :4], x[:, 4:]))
        pooled = torch.nn.functional.max_pool2d(image, 2)
        spread = x[:1].expand(6, 8).cos()
        return x.tanh(), x.t().tanh(), x.tanh() + y, turned, pooled, spread, torch.rand_like(x), x.new_empty(3)

def build():
    return Awkward(), {"x": torch.randn(6, 8), "image": torch.randn(1, 3, 4, 4).to(memory_format=torch.channels_last)}
"""
FAULTS = """
import torch

aten = torch.ops.aten

def backend(graph, _):
    class Faulty(torch.fx.Interpreter):
        def call_function(self, target, arguments, options):
            if target is aten.tanh.default:  # It reads its input as if that were contiguous.
                x = arguments[0]
                return x.as_strided(x.shape, torch.empty(x.shape).stride()).tanh() if 0 not in x.stride() else x.tanh()
            if target is aten.mul_.Tensor:  # It forgets to write.
                return arguments[0] * arguments[1]
            if target is aten.mul.Tensor and arguments[0].is_complex():
                return arguments[0] * arguments[1].conj()
            if target is aten.polar.default:
                raise NotImplementedError("no polar")
            return target(*arguments, **options)

    return Faulty(graph).run

def unchanged(graph, _):
    return graph.forward

def broken(graph, _):
    raise ValueError("it cannot compile")

torch._dynamo.config.suppress_errors = True
"""


def failures(outcome):
    return sorted((result["op"], result["status"]) for result in outcome.results if result["status"] != "pass")


@pytest.mark.full
def test_the_wrong_kernels_mismatch_and_the_right_ones_pass(opsieve):
    outcome = run(opsieve, "ops", f"{KERNELS}:model", "-b", f"torch:backend={KERNELS}:backend", "-o", "out")
    graph = onnx.load(outcome.json["models"][0]["path"]).graph
    kernels = {node.name: node.output[0] for node in graph.node}
    statuses = {kernels[result["uses"][0]["node"]]: result["status"] for result in outcome.results}
    assert statuses == {name: "mismatch" if name.startswith("wrong/") else "pass" for name in kernels.values()}
    assert list(statuses.values()).count("mismatch") >= 60
    assert list(statuses.values()).count("pass") >= 30


def test_strides_writes_in_place_and_complex_numbers_are_kept(opsieve):
    write(opsieve, "awkward.py", AWKWARD)
    write(opsieve, "faults.py", FAULTS)
    backend = "torch:backend=faults.py:backend"
    outcome = run(opsieve, "ops", "awkward.py", "-b", backend, "-o", "out", "--reproducers", "failure")
    assert failures(outcome) == [
        ("aten.mul.Tensor", "mismatch"),
        ("aten.mul_.Tensor", "mismatch"),
        ("aten.polar.default", "unsupported"),
        ("aten.tanh.default", "mismatch"),
    ]
    assert outcome.statuses["aten.tanh.default"] == "mismatch+pass"
    assert {result["judged_by"] for result in outcome.results if result["stage"] == "compare"} == {"eager"}
    assert "judged on type and shape" in outcome.result("aten.rand_like.default")["message"]
    assert "judged on type and shape" in outcome.result("aten.new_empty.default")["message"]

    (wrong,) = (r for r in outcome.results if r["op"] == "aten.tanh.default" and r["status"] == "mismatch")
    folder = opsieve.folder / "out" / wrong["artifacts"]["reproducer"]
    script = (folder / "reproduce.py").read_text()
    assert "aten.tanh.default(x0)" in script
    assert "opsieve" not in script
    done = subprocess.run(
        [TORCH_PYTHON, "reproduce.py"], cwd=folder, env=environment(opsieve), capture_output=True, check=False
    )
    assert b"WRONG" in done.stdout, done.stderr
    assert run(opsieve, "replay", folder, "-b", "torch:backend=aot_eager").code == 0


def test_a_suite_holds_the_cases_and_eager_runs_never_pass(opsieve):
    write(opsieve, "awkward.py", AWKWARD)
    write(opsieve, "faults.py", FAULTS)
    assert run(opsieve, "extract", "awkward.py", "--graphs", "aten", "-o", "suite").code == 0
    backends = ["-b", "torch:backend=faults.py:unchanged", "-b", "torch:backend=faults.py:broken", "-j", "1"]
    outcome = run(opsieve, "ops", "suite", "-k", "cos", *backends, "-o", "out", TORCHDYNAMO_DISABLE="1")
    assert [(result["status"], result["stage"]) for result in outcome.results] == [
        ("unsupported", "compile"),
        ("error", "compile"),
    ]
    refused = run(opsieve, "ops", "suite", "-b", "onnxruntime")
    assert refused.code == 2
    assert "use -b torch" in refused.stderr


def test_an_onnx_file_is_refused_with_what_would_work(opsieve):
    opsieve.add(net=chain("Relu"))
    for command in ("ops", "models"):
        outcome = run(opsieve, command, "zoo", "-b", "iree:dialect=linalg")
        assert outcome.code == 2
        assert "net is ONNX" in outcome.stderr
        assert "FILE.py:FUNCTION" in outcome.stderr


def test_a_pt2_file_runs_and_code_in_one_does_not(opsieve):
    run_python(
        opsieve,
        """
        import io, os, zipfile, torch

        model, sizes = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU()), ({0: torch.export.Dim("n")},)
        torch.export.save(torch.export.export(model, (torch.randn(2, 4),), dynamic_shapes=sizes), "good.pt2")

        class Trap:
            def __reduce__(self):
                return os.mkdir, ("sprung",)

        torch.save(Trap(), pickled := io.BytesIO())
        edits = {
            "pickle.pt2": lambda name, data: pickled.getvalue() if "sample_inputs" in name else data,
            "size.pt2": lambda name, data: data.replace(b"Symbol(", b"__import__('os').mkdir('sprung') or Symbol("),
        }
        for file, edit in edits.items():
            with zipfile.ZipFile("good.pt2") as good, zipfile.ZipFile(file, "w") as bad:
                for name in good.namelist():
                    bad.writestr(name, edit(name, good.read(name)))
        """,
    )
    outcome = run(opsieve, "models", "good.pt2", "pickle.pt2", "size.pt2", "-b", "torch:backend=aot_eager", "-o", "out")
    by_name = {(r["variant"]["model"], r["variant"]["shapes"]): r for r in outcome.results}
    assert by_name["good", "static"]["status"] == by_name["good", "dynamic"]["status"] == "pass"
    assert "--allow-pickle" in by_name["pickle", "static"]["message"]
    assert "--allow-pickle" in by_name["size", "static"]["message"]
    assert not (opsieve.folder / "sprung").exists()
    assert "is a PyTorch graph" in run(opsieve, "ops", "good.pt2", "-b", "openvino").stderr


@pytest.mark.full
def test_fuzz_finds_a_fault_that_needs_strides(opsieve):
    write(opsieve, "faults.py", FAULTS)
    outcome = run(opsieve, "fuzz", "-b", "torch:backend=faults.py:backend", "-k", "tanh", "--count", "40", "-o", "out")
    graphs = [r["details"]["finding"]["graph"] for r in outcome.results if r["status"] == "mismatch"]
    assert graphs
    assert all("self_strides" in graph for graph in graphs)
    assert {"a layout", "a type"} <= set(outcome.json["fuzz"][0]["mutations"])


@pytest.mark.full
def test_inductor_passes_awkward_cases_beside_an_onnx_back_end(opsieve):
    # An export to ONNX must agree with eager PyTorch, which random outputs cannot.
    write(opsieve, "awkward.py", AWKWARD.replace(", torch.rand_like(x), x.new_empty(3)", ""))
    outcome = run(opsieve, "ops", "awkward.py", "-b", "torch", "-b", "onnxruntime", "-k", "tanh or mul_", "-o", "out")
    assert failures(outcome) == []
    assert {(r["backend"], r["op"].startswith("aten.")) for r in outcome.results} == {
        ("torch", True),
        ("onnxruntime", False),
    }


STATEFUL = """
import torch

class Cache(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.rand(4))

    def forward(self, x, cache):
        y = x.clone().mul_(self.total)
        self.total.add_(x.sum(0))
        cache[:1].copy_(x[:1].cos())
        return y

def build():
    return Cache(), {"x": torch.randn(3, 4), "cache": torch.randn(3, 4)}

def replacing(op, kernel):
    class Faulty(torch.fx.Interpreter):
        def call_function(self, target, arguments, options):
            return (kernel if target is op else target)(*arguments, **options)

    return lambda graph, _: Faulty(graph).run

forgets = replacing(torch.ops.aten.add_.Tensor, torch.add)
miswrites = replacing(torch.ops.aten.cos.default, torch.sin)
aliases = replacing(torch.ops.aten.clone.default, lambda x: x)
"""


def test_what_a_model_writes_to_its_state_is_judged_and_its_other_inputs_are_guarded(opsieve):
    write(opsieve, "stateful.py", STATEFUL)
    names = ("aot_eager", "stateful.py:forgets", "stateful.py:miswrites", "stateful.py:aliases")
    backends = [f"--backend=torch:backend={name}" for name in names]
    options = ["--shapes", "static", "-j", "1", "-o", "out", "--reproducers", "failure"]
    outcome = run(opsieve, "models", "stateful.py:build", *backends, *options)
    assert [result["status"] for result in outcome.results] == ["pass", "mismatch", "mismatch", "mismatch"]
    assert [result["message"][:8] for result in outcome.results[1:3]] == ["output 1", "output 2"]
    folder = opsieve.folder / "out" / outcome.results[3]["artifacts"]["reproducer"]
    done = subprocess.run(
        [TORCH_PYTHON, "reproduce.py"], cwd=folder, env=environment(opsieve), capture_output=True, check=False
    )
    assert b"overwritten its input x" in done.stdout, done.stderr
