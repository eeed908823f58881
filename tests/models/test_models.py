"""`models`, with its benchmarks and profiles."""

import csv
import json

import miscompiles
import numpy as np
import pytest
from conftest import TESTS
from models import ONNX_DATA, Layout, Noise, build, chain
from onnx import numpy_helper

COLUMNS = """model batch_size engine dialect device shape_type data_type iter/sec ms/iter vs._PyTorch/TF iterations
param_count tags notes datetime host_memory_mb device_memory_mb measured_host_memory_mb measured_device_memory_mb"""


def layer(batch="batch"):
    text = f"(float[{batch},16] x) => (float[{batch},8] y) {{ product = MatMul(x, w)  y = Tanh(product) }}"
    return build(text, w=Noise()(16, 8))


def conv():
    text = "(float[1,4,10,10] x) => (float[1,8,8,8] y) { c = Conv(x, w)  y = Relu(c) }"
    return build(text, w=Noise()(8, 4, 3, 3))


def stored(model, *sets):
    tensors = {(n, kind): x for n, pair in enumerate(sets) for kind, x in zip(("input", "output"), pair, strict=True)}
    return Layout(
        model, {f"test_data_set_{n}/{kind}_0.pb": numpy_helper.from_array(x) for (n, kind), x in tensors.items()}
    )


def statuses(run):
    return {(r["variant"]["model"], r["variant"]["shapes"]): r["status"] for r in run.results}


def configure(opsieve, **models):
    (opsieve.folder / "c.json").write_text(json.dumps({"models": models}))
    return "--config", "c.json"


def test_a_mismatch_fails_and_a_fixed_model_has_only_the_static_variant(opsieve):
    chip = opsieve.backend({"op": "Neg", "effect": 1.01}, name="chip")
    run = opsieve.add(open=layer(), fixed=chain("Abs", "Neg")).models("-b", chip)
    assert run.code == 1
    assert statuses(run) == {("fixed", "static"): "mismatch", ("open", "static"): "pass", ("open", "dynamic"): "pass"}
    assert (run.results[0]["op"], run.results[0]["uses"]) == (None, [{"model": "fixed", "node": None}])
    assert opsieve.models("-b", chip).summary["cached"] == 2


def test_dynamic_compiles_once_and_catches_a_fault_at_a_second_batch_size(opsieve):
    opsieve.add(m=layer()).models("-b", opsieve.backend(name="chip"), "-k", "dynamic")
    assert opsieve.compiled() == ["MatMul+Tanh"]
    run = opsieve.models("-b", opsieve.backend({"op": "Tanh", "batch": 2, "effect": 1.1}, name="chip"))
    assert statuses(run) == {("m", "static"): "pass", ("m", "dynamic"): "mismatch"}
    assert run.results[1]["message"].startswith("at batch=2: ")
    assert statuses(opsieve.models("-b", "python:module=chip.py", "--batch-size", "2"))["m", "static"] == "mismatch"


def test_the_static_variant_is_declared_with_its_sizes(opsieve):
    opsieve.add(m=layer()).models("-b", opsieve.spy(), "-j", "1")
    seen = [(model.graph.input[0].type.tensor_type.shape.dim[0], len(x)) for model, (x,) in opsieve.seen()]
    assert sorted((dim.dim_param, dim.dim_value, size) for dim, size in seen) == [
        *[("", 1, 1)] * 2,
        *(("batch", 0, size) for size in (1, 2, 3)),
    ]


FROZEN = """
import onnx.reference


class Program:
    def __init__(self, model):
        self.evaluator, self.first = onnx.reference.ReferenceEvaluator(model), None

    def run(self, inputs):
        outputs = self.evaluator.run(None, dict(zip(self.evaluator.input_names, inputs)))
        self.first = self.first or [outputs[0].copy()]
        return self.first + outputs[1:]


def prepare(model, device="CPU"):
    return Program(model)
"""


def test_a_back_end_that_keeps_its_first_result_fails_with_one_data_set(opsieve):
    (opsieve.folder / "frozen.py").write_text(FROZEN)
    x = Noise()(8)
    opsieve.add(
        generated=layer(),
        stored=stored(chain("Neg"), (x, -x)),
        one_of_two=build("(float[8] x) => (float[8] y, float[8] z) { y = Neg(x)  z = Abs(x) }"),
        constant=build("(float[8] x) => (float[8] y) { y = Sub(x, x) }"),
    )
    backends = "-b", "python:module=frozen.py,as=frozen", "-b", "onnxruntime"
    run = opsieve.models(*backends, "--shapes", "static", "--reproducers", "failure")
    failed = [r for r in run.results if r["status"] != "pass"]
    assert [(r["backend"], r["variant"]["model"], r["status"]) for r in failed] == [
        ("frozen", name, "mismatch") for name in ("generated", "one_of_two", "stored")
    ]
    assert all(r["message"].startswith("at other values: ") for r in failed)
    assert all(len(r["details"]["inputs"]) == 1 for r in run.results if r["status"] == "pass")
    reproducer = opsieve.folder / "out" / failed[0]["artifacts"]["reproducer"]
    assert [opsieve("replay", reproducer, *more).code for more in ((), ("-b", "onnxruntime"))] == [1, 0]


@pytest.mark.parametrize("command", ["ops", "models"])
def test_columns_tell_long_specs_apart(opsieve, command):
    specs = [opsieve.backend({"op": "Neg", "effect": 2}, name=f"a_long_name_of_a_chip_{n}") for n in range(3)]
    run = opsieve.add(m=chain("Neg")).ops(*(word for spec in specs for word in ("-b", spec)), command=command)
    head = next(line for line in run.stdout.splitlines() if line.lstrip().startswith("Models"))
    assert "..." in head
    assert len(set(head.split()[1:])) == 3


def test_a_model_that_runs_at_one_size_only_is_no_dynamic_pass(opsieve):
    model = build("(float[n] x) => (float[1,1] y) { y = Reshape(x, shape) }", shape=np.array([1, 1]))
    assert statuses(opsieve.add(m=model).models()) == {("m", "static"): "pass", ("m", "dynamic"): "unjudged"}


def test_every_stored_set_judges_and_the_reference_is_asked_who_is_wrong(opsieve):
    x = Noise()(8)
    run = opsieve.add(good=stored(chain("Neg"), (x, -x)), bad=stored(chain("Neg"), (x, -x), (x, x))).models()
    assert statuses(run) == {("bad", "static"): "mismatch", ("good", "static"): "pass"}
    assert "at test_data_set_1: " in run.results[0]["message"]
    assert "or the stored outputs are wrong" in run.results[0]["message"]
    assert opsieve.add(bad=stored(chain("Neg"), (x, -x), (x, -x))).models().code == 0


def test_a_damaged_stored_output_costs_only_its_model(opsieve):
    broken = stored(chain("Neg"), (Noise()(8), Noise()(8)))
    broken.files["test_data_set_0/output_0.pb"] = b"\xff\xff"
    run = opsieve.add(broken=broken, good=chain("Abs")).models()
    assert (run.code, statuses(run)["good", "static"]) == (1, "pass")
    assert "output_0.pb" in run.model("broken")["error"]


def test_real_miscompiles_are_reported(opsieve):
    run = opsieve.add(**{name: bug.stored() for name, bug in miscompiles.bugs().items()}).models()
    assert {r["status"] for r in run.results} == {"mismatch", "error"}


def test_onnx_s_node_tests_pass_or_are_explained(opsieve):
    run = opsieve.models(zoo=ONNX_DATA / "node")
    assert run.summary["statuses"]["pass"] >= 1374
    assert all(r["message"] and r["cause"] for r in run.results if r["status"] != "pass")


def test_random_outputs_and_ties_are_no_false_alarm(opsieve):
    random = build("(float[8] x) => (float[8] y) { noise = RandomNormalLike(x)  y = Add(x, noise) }")
    tie = build("(float[8] x) => (int64[1] y) { flat = Mul(x, zero)  y = ArgMax(flat) }", zero=np.float32(0))
    last = "def after(node, model, inputs, outputs):\n    return [outputs[0] + 7 * (node.op_type == 'ArgMax')]"
    assert set(statuses(opsieve.add(random=random, tie=tie).models("-b", opsieve.backend(last))).values()) == {"pass"}


def test_settings_reach_only_their_own_model(opsieve):
    two = build("(float[8] x) => (float[8] y, float[8] z) { y = Abs(x)  z = Neg(x) }")
    opsieve.add(loose=chain("Neg"), strict=chain("Neg"), first=two, known=chain("Neg"), off=chain("Neg"), arm=two)
    config = configure(
        opsieve,
        **{"loo*": {"rtol": 0.1}},
        first={"outputs": ["y"]},
        known={"fails_on": ["cpu"], "reason": "ticket 7"},
        off={"skip": "too slow"},
        arm={"needs": ["no-such-feature"]},
    )
    chip = opsieve.backend({"op": "Neg", "effect": 1.01}, name="chip")
    run = opsieve.models("-b", chip, *config)
    assert {r["variant"]["model"]: (r["status"], r["expected"]) for r in run.results} == {
        "arm": ("skipped", True),
        "first": ("pass", True),
        "known": ("mismatch", True),
        "loose": ("pass", True),
        "off": ("skipped", True),
        "strict": ("mismatch", False),
    }
    assert "ticket 7" in run.stdout
    assert opsieve.models("-b", chip, *config, "-k", "strict", "--tf32").code == 0
    assert opsieve.models("-b", opsieve.backend(name="chip"), *config, "-k", "known").code == 1


def test_one_model_s_options_never_reach_another(opsieve):
    bug = miscompiles.bugs()["pad"].stored()
    config = configure(opsieve.add(a=bug, b=bug, c=bug), b={"options": {"onnxruntime": {"optimize": "none"}}})
    assert [r["status"] for r in opsieve.models(*config, "-j", "1").results] == ["mismatch", "pass", "mismatch"]


def test_iree_s_convolution_flags_change_its_kernels(opsieve):
    flags = ("nhcw-nhwc", "img2col", "winograd")
    opsieve.add(plain=conv(), **{flag: conv() for flag in flags})
    run = opsieve.models("-b", "iree", "--profile", *configure(opsieve, **{flag: {"flags": [flag]} for flag in flags}))
    assert run.code == 0, run.stdout
    assert len({frozenset(kernel["name"] for kernel in r["details"]["kernels"]) for r in run.results}) == 4


def test_list_prints_the_selected_tests_and_runs_nothing(opsieve):
    rows = "org/MiniLM,linalg,torch,1e-2,1e-3,default,None,False,True,False,no kernel,\nold,mhlo,tf,1e-2,1e-3,default\n"
    (opsieve.folder / "list.csv").write_text(rows)
    run = opsieve(
        "models", "list.csv", "-b", "iree:device=cuda", "-b", "iree", "--list", "-k", "MiniLM and static and cuda"
    )
    assert (run.code, run.stdout) == (0, "org/MiniLM  static  iree:device=cuda  # expected: a failure\n")
    assert len(opsieve("models", "list.csv", "-b", "iree", "--list", "-k", "cpu").stdout.splitlines()) == 4
    assert not (opsieve.folder / ".opsieve/exports").exists()


def test_accept_names_whole_models_by_name_and_variant(opsieve):
    chip = opsieve.add(m=layer()).backend({"op": "Tanh", "batch": 2, "effect": 1.1}, name="chip")
    opsieve.models("-b", chip)
    opsieve("accept", "out", "--expect", "known.jsonc")
    assert opsieve.models("-b", chip, "--expect", "known.jsonc").code == 0
    assert statuses(opsieve.models("-b", chip, "--expect", "known.jsonc", "--tier", "push")) == {
        ("m", "static"): "pass"
    }


def test_benchmarks_and_profiles_of_real_back_ends(opsieve):
    run = opsieve.add(m=conv()).models("-b", "onnxruntime", "-b", "openvino", "--benchmark", "--profile")
    for result in run.results:
        benchmark, details = result["benchmark"], result["details"]
        assert 0 < benchmark["fastest"] <= benchmark["median"] < benchmark["compile_seconds"]
        assert benchmark["peak_memory"] > 1e6
        assert details["speedup"] == pytest.approx(result["reference_benchmark"]["median"] / benchmark["median"])
        assert any("Conv" in kernel["op"] for kernel in details["kernels"])
        assert sum(kernel["share"] for kernel in details["kernels"]) == pytest.approx(1)
    with (opsieve.folder / "out/bench_results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [name.replace(" ", "_") for name in rows[0]] == COLUMNS.split()
    assert [row["engine"] for row in rows] == ["onnxruntime:optimize=none", "onnxruntime", "openvino"]
    assert float(rows[1]["ms/iter"]) == pytest.approx(run.results[0]["benchmark"]["median"] * 1e3, 1e-4)


def test_nothing_else_runs_during_a_timing_and_wrong_answers_are_timed_too(opsieve):
    hooks = """
        def after(node, model, inputs, outputs):
            os.mkdir('busy')
            time.sleep(0.03)
            os.rmdir('busy')
            return [outputs[0] * 2]
        """
    opsieve.add(a=chain("Neg"), b=chain("Abs"))
    run = opsieve.models("-b", opsieve.backend(hooks), "--engines", "backends", "-j", "2")
    assert [(r["status"], r["benchmark"]["median"] >= 0.03) for r in run.results] == [("mismatch", True)] * 2


def test_a_toolchain_compiles_once_for_all_sizes(opsieve):
    config = TESTS.parent / "examples/command/opsieve.jsonc"
    run = opsieve.add(m=layer()).models("--config", config, "-k", "dynamic")
    assert (run.results[0]["status"], "warnings" in run.results[0]) == ("pass", False), run.stdout


def test_ops_ranks_configurations_by_time_and_uses(opsieve):
    slow = opsieve.backend("def after(node, *_):\n    time.sleep(0.004 if node.op_type == 'Neg' else 0.016)")
    run = opsieve.add(m=chain("Abs", *["Neg"] * 40)).ops("-b", slow, "--benchmark")
    assert [(entry["case"][:3], entry["uses"]) for entry in run.json["ranking"]] == [("Neg", 40), ("Abs", 1)]
    assert "Costliest" in run.stdout


def test_the_terminal_tells_a_long_name_s_variants_apart(opsieve):
    opsieve.add(**{"a_model_with_a_long_name" * 4: build("(float[n,4] x) => (float[n,4] y) { y = Neg(x) }")})
    rows = [line for line in opsieve("models", "zoo").stdout.splitlines() if "a_model" in line]
    assert [row.split()[1] for row in rows] == ["pass", "(dynamic)"]
