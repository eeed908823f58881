"""Training on PyTorch's own graphs, with a user's optimizer, and in bf16."""

import pytest
from pytorch_support import run, run_python, write

pytestmark = pytest.mark.pytorch

MODELS = """
import torch

class Net(torch.nn.Module):
    def __init__(self, autocast=False):
        super().__init__()
        self.first, self.last, self.autocast = torch.nn.Linear(16, 32), torch.nn.Linear(32, 4), autocast

    def forward(self, x, y):
        with torch.autocast("cpu", torch.bfloat16, enabled=self.autocast):
            return torch.nn.functional.cross_entropy(self.last(self.first(x).tanh()), y)

class Counting(torch.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {})
        self.count = 0

    @torch.no_grad()
    def step(self):
        self.count += 1
        for parameter in self.param_groups[0]["params"]:
            mean = self.state[parameter].setdefault("mean", torch.ones_like(parameter))
            parameter.addcdiv_(parameter.grad, mean.lerp_(parameter.grad.square(), 0.1).sqrt(), value=-0.1 / self.count)

def batch():
    return {"x": torch.randn(8, 16), "y": torch.randint(4, (8,))}

def mixed():
    return Net(autocast=True), batch()

def own():
    model = Net()
    return model, batch(), Counting(model.parameters()), lambda weights: torch.nn.utils.clip_grad_norm_(weights, 0.1)
"""
FAULTS = """
import torch

def replacing(op, kernel):
    class Faulty(torch.fx.Interpreter):
        def call_function(self, target, arguments, options):
            return kernel(target(*arguments, **options)) if target is op else target(*arguments, **options)

    return lambda graph, _: Faulty(graph).run

flipped = replacing(torch.ops.aten.tanh_backward.default, torch.neg)
unclipped = replacing(torch.ops.aten.clamp.default, torch.ones_like)
"""


def statuses(outcome):
    return {
        backend: [r["status"] for r in outcome.results if r["backend"] == backend]
        for backend in {r["backend"] for r in outcome.results}
    }


def test_a_user_s_optimizer_and_clipping_are_judged(opsieve):
    write(opsieve, "nets.py", MODELS)
    write(opsieve, "faults.py", FAULTS)
    backends = [
        "-b",
        "onnxruntime",
        "-b",
        "torch:backend=faults.py:flipped,as=flipped",
        "-b",
        "torch:backend=faults.py:unclipped,as=unclipped",
    ]
    outcome = run(
        opsieve, "train", "nets.py:own", *backends, "--steps", "2", "--reproducers", "never", "-j", "1", "-o", "out"
    )
    assert statuses(outcome) == {
        "onnxruntime": ["pass"] * 2,
        "flipped": ["mismatch"] * 2,
        "unclipped": ["mismatch"] * 2,
    }
    phases = {r["backend"]: r["details"]["phase"] for r in outcome.results if r["status"] == "mismatch"}
    assert phases == {"flipped": "backward", "unclipped": "update"}
    last = [r for r in outcome.results if r["backend"] == "onnxruntime"][-1]["metrics"]
    assert last["free_loss"] == pytest.approx(last["eager_loss"], rel=1e-4)


def test_a_flipped_gradient_fails_under_bf16_autocast(opsieve):
    write(opsieve, "nets.py", MODELS)
    write(opsieve, "faults.py", FAULTS)
    backends = [
        "-b",
        "oracle",
        "-b",
        "torch:backend=aot_eager,as=right",
        "-b",
        "torch:backend=faults.py:flipped,as=flipped",
    ]
    outcome = run(
        opsieve, "train", "nets.py:mixed", *backends, "--steps", "1", "--reproducers", "never", "-j", "1", "-o", "out"
    )
    assert statuses(outcome) == {"oracle": ["pass"], "right": ["pass"], "flipped": ["mismatch"]}
    assert outcome.results[-1]["details"]["parameters"] == ["first.bias", "first.weight"]


def test_a_warning_that_every_step_gives_names_the_case_once(opsieve):
    write(opsieve, "nets.py", MODELS)
    outcome = run(opsieve, "train", "nets.py:mixed", "-b", "oracle", "--steps", "2", "-o", "out")
    first, second = outcome.results
    assert first["warnings"] == second["warnings"]
    assert f"could pass ({first['case']})" in " ".join(outcome.stdout.split())


def test_torch_compile_takes_a_callable_and_names_a_wrong_gradient(opsieve):
    write(opsieve, "nets.py", MODELS)
    done = run_python(
        opsieve,
        FAULTS
        + """
import nets, opsieve.dynamo

model = torch.compile(nets.Net(), backend="opsieve", options={"backend": flipped, "raise_on": "never"})
model(**nets.batch()).backward()
for result in opsieve.dynamo.finish()[0]["results"]:
    print(result["variant"]["phase"], result["status"], result["message"])
""",
    )
    assert "forward pass" in done.stdout
    assert "backward mismatch call 1: wrong grad.first.weight, grad.first.bias." in done.stdout
