"""Real back ends, and workers that fail in every way."""

import os
import sys

import numpy as np
import pytest
from models import ONNX_DATA, Noise, build, chain, f32
from valid_models import VALID
from waiting import is_running, wait_until

FAULTS = """
from onnx import helper

def before(node):
    if node.op_type == "LRN":
        os.kill(os.getpid(), signal.SIGSEGV)
    if node.op_type == "GlobalAveragePool":
        time.sleep(3600)
    if node.op_type == "Softmax":
        raise NotImplementedError("no pattern for this operator")

def after(node, model, inputs, outputs):
    given = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if node.op_type == "Conv" and given.get("group", 1) > 4 and given.get("strides") == [2, 2]:
        return [outputs[0] * np.float32(1.01)]
"""


def test_planted_faults_are_reported_on_exactly_their_cases(opsieve):
    run = opsieve.ops(
        "-b",
        opsieve.backend(FAULTS),
        "--timeout",
        "4",
        "-k",
        "shufflenet or squeezenet or inception_v1",
        zoo=ONNX_DATA / "light",
    )
    cases = {case["id"]: case for case in run.json["cases"]}

    def planted(case):
        attributes = case["attributes"]
        if case["op"] == "Conv" and int(attributes.get("group", 1)) > 4 and attributes.get("strides") == "[2,2]":
            return "mismatch", "compare"
        status = {"LRN": "crash", "GlobalAveragePool": "timeout", "Softmax": "unsupported"}.get(case["op"])
        return (status, "compile") if status else ("pass", "compare")

    assert [(r["status"], r["stage"]) for r in run.results] == [planted(cases[r["case"]]) for r in run.results]
    assert sorted(cause["status"] for cause in run.json["causes"]) == ["crash", "mismatch", "timeout", "unsupported"]
    assert run.code == 1


def test_openvino_and_onnxruntime_pass_real_architectures(opsieve):
    run = opsieve.ops("-b", "openvino", "-b", "onnxruntime", "-k", "resnet50 or shufflenet", zoo=ONNX_DATA / "light")
    assert run.code == 0
    assert run.summary["statuses"]["pass"] == 2 * run.summary["cases"] > 200
    assert {result["judged_by"] for result in run.results} == {"oracle"}


def test_openvino_passes_or_declines_each_hard_model(opsieve):
    run = opsieve.add(**{name: make(Noise(name)) for name, make in VALID.items()}).ops("-b", "openvino")
    troubled = {(r["uses"][0]["model"], r["status"]) for r in run.blocking}
    assert troubled == {(name, "unsupported") for name in ("local_functions", "sequences", "strings")}


def test_exotic_types_cross_to_python_and_back(opsieve):
    opsieve.add(
        **{name: VALID[name](Noise()) for name in ("bfloat16_and_float8", "int4_odd_count", "zero_size_tensors")}
    )
    opsieve.add(
        two_bits=build("(uint2[7] x) => (int2[7] y) { f = Cast<to=1>(x)  y = Cast<to=26>(f) }", opset=25, ir=13)
    )
    run = opsieve.ops("-b", "onnx-reference")
    assert run.results
    assert run.blocking == []


def test_large_constants_reach_every_back_end(opsieve):
    model = build("(float[2,300] x) => (float[2,300] y) { y = MatMul(x, w) }", w=Noise()(300, 300))
    run = opsieve.add(m=model).ops("-b", "openvino", "-b", "onnxruntime", "-b", opsieve.spy(), "--data", "real")
    assert run.summary["statuses"]["pass"] == 3
    assert opsieve.seen()[0][0].graph.initializer[0].raw_data == model.graph.initializer[0].raw_data


MISBEHAVIOUR = {
    "segfault": ("os.kill(os.getpid(), signal.SIGSEGV)", "crash", "run", "SIGSEGV"),
    "abort": ("os.abort()", "crash", "run", "SIGABRT"),
    "exit": ("os._exit(0)", "crash", "run", "exit code 0"),
    "exception": ("raise KeyError('tile')", "error", "run", "KeyError: 'tile'"),
    "skip": ("raise __import__('unittest').SkipTest('later')", "unsupported", "run", "later"),
    "hang": ("signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(3600)", "timeout", "run", "2 s"),
    "endless_log": ("[print('x' * 999) for _ in iter(int, 1)]", "timeout", "run", "2 s"),
    "hog": ("kept = [np.ones(2**22) for _ in range(40)]; time.sleep(1)", "oom", "run", "500.0 MiB"),
    "garbage": ("os.write(3, b'nonsense\\n')", "error", "run", "broke the protocol"),
    "no_outputs": ("return []", "mismatch", "compare", "0 outputs, expected 1"),
    "wrong_type": ("return [outputs[0].astype(np.float64)]", "mismatch", "compare", "wrong type: f64[8]"),
    "wrong_shape": ("return [outputs[0][None]]", "mismatch", "compare", "wrong shape: f32[1,8]"),
    "not_a_tensor": ("return [object()]", "error", "run", "neither numbers nor strings"),
    "nan": ("outputs[0][3] = np.nan", "mismatch", "compare", "worst at [3]: nan"),
}


@pytest.mark.parametrize("name", MISBEHAVIOUR)
def test_a_fault_costs_exactly_one_case(opsieve, name):
    code, status, stage, phrase = MISBEHAVIOUR[name]
    spec = opsieve.backend(f"def after(node, model, inputs, outputs):\n    if node.op_type == 'Neg': {code}")
    timeout = 2 if status == "timeout" else 60
    run = opsieve.add(a=chain("Abs", "Neg"), b=chain("Tanh")).ops(
        "-b", spec, "-j", "1", "--timeout", timeout, "--memory", "500M"
    )
    assert (run.code, run.statuses) == (1, {"Abs": "pass", "Neg": status, "Tanh": "pass"})
    assert run.result("Neg")["stage"] == stage
    assert phrase in run.result("Neg")["message"]
    assert len(run.result("Neg").get("log", "")) < 40_000


@pytest.mark.parametrize("damage", ["os.abort()", "raise RuntimeError('lost')", "return [outputs[0] + 1]"])
def test_a_failure_that_needs_an_earlier_case_is_a_bug_of_state(opsieve, damage):
    hooks = f"""
        ran = set()
        def after(node, model, inputs, outputs):
            ran.add(node.op_type)
            if len(ran) > 1: {damage}
    """
    run = opsieve.add(m=chain("Abs", "Neg")).ops("-b", opsieve.backend(hooks), "-j", "1")
    assert run.result("Abs")["status"] == "pass"
    assert run.result("Neg")["after"] == [run.result("Abs")["id"]]
    assert run.code == 1


def test_workers_are_long_lived(opsieve):
    spec = opsieve.backend("open('starts', 'a').write('x')")
    assert opsieve.add(m=chain("Abs", "Neg", "Tanh", "Exp")).ops("-b", spec, "-j", "1").code == 0
    assert (opsieve.folder / "starts").read_text() == "x"


def test_a_back_end_cannot_spoil_the_next_one_s_inputs(opsieve):
    spoiler = opsieve.backend("def after(node, model, inputs, outputs): inputs[0][:] = 0")
    spoiling, following = opsieve.add(m=chain("Neg")).ops("-b", spoiler, "-b", "onnxruntime").results
    assert spoiling["difference"] == "a run changes its caller's inputs"
    assert following["status"] == "pass"


def test_a_failing_reference_blames_no_back_end(opsieve):
    crashing = opsieve.backend("def before(node):\n    if node.op_type == 'Neg': os.abort()")
    run = opsieve.add(m=chain("Abs", "Neg")).ops("--reference", crashing)
    assert (run.code, run.statuses) == (1, {"Abs": "pass", "Neg": "unjudged"})
    assert "SIGABRT" in run.result("Neg")["message"]


def test_a_timeout_ends_the_worker_s_children_too(opsieve):
    hooks = "def before(node):\n    if child := os.fork(): open('child', 'w').write(str(child))\n    time.sleep(3600)"
    assert opsieve.add(m=chain("Abs")).ops("-b", opsieve.backend(hooks), "--timeout", "2").statuses == {
        "Abs": "timeout"
    }
    wait_until(lambda: not is_running((opsieve.folder / "child").read_text()))


def test_a_free_order_passes_and_a_wrong_index_or_the_last_of_a_tie_does_not(opsieve):
    text = """(float[3,9] x) => (float v, int64 i, int64 a) {
        s = Sign(x)  v, i = TopK<sorted=0>(s, k)  a = ArgMax<axis=1>(s) } """
    opsieve.add(m=build(text, k=np.array([3])))
    hooks = """
        def after(node, model, inputs, outputs):
            if node.op_type == "Sign":
                return None
            last_wins = np.argsort(inputs[0], 1, kind="stable")[:, ORDER]
            values = np.take_along_axis(inputs[0], last_wins, 1)
            return [last_wins[:, -1:]] if node.op_type == "ArgMax" else [values, last_wins]
    """
    for order, status in (("-3:", "pass"), (":3", "mismatch")):
        run = opsieve.ops("-b", opsieve.backend(hooks.replace("ORDER", order)), "--data", "real")
        assert run.statuses == {"Sign": "pass", "TopK": status, "ArgMax": "mismatch"}


def test_an_error_beside_a_mask_is_seen(opsieve):
    text = "(float[16,16] x) => (float y) { y = Where(mask, lowest, x) }"
    opsieve.add(m=build(text, mask=~np.eye(16, dtype=bool), lowest=np.finfo(f32).min))
    spec = opsieve.backend("def after(node, model, inputs, outputs): return [outputs[0] + np.float32(0.01)]")
    assert opsieve.ops("-b", spec, "--data", "real").statuses == {"Where": "mismatch"}


def test_a_module_may_be_a_dotted_name_on_another_interpreter(opsieve):
    wrapper = opsieve.folder / "my python"
    wrapper.write_text(f'#!/bin/sh\ntouch used\nexec "{sys.executable}" "$@"\n')
    os.chmod(wrapper, 0o755)
    opsieve.backend()
    run = opsieve.add(m=chain("Abs")).ops("-b", "python:module=mine,python=./my python,as=ours")
    assert (run.code, run.results[0]["backend"]) == (0, "ours")
    assert (opsieve.folder / "used").exists()


def test_backends_lists_what_works(opsieve):
    listing = opsieve("backends")
    assert listing.code == 0
    assert listing.stdout.count("available: version") == 11
    assert "unavailable" not in listing.stdout
    assert opsieve("backends", "-b", "openvino:device=NOPE").code == 2


def test_the_reference_does_not_share_packed_weights_with_the_back_end(opsieve):
    weights = np.random.default_rng(0).normal(size=(1024, 1024)).astype(np.float32)
    opsieve.add(m=build("(float[8,1024] x) => (float[8,1024] y) { y = MatMul(x, w) }", w=weights))
    (apart,) = opsieve.ops().results
    (shared,) = opsieve.ops("--reference", "onnxruntime:optimize=none,session.disable_prepacking=0").results
    assert (apart["status"], shared["status"]) == ("pass", "pass")
    assert apart["metrics"]["max_abs_error"] > shared["metrics"]["max_abs_error"] == 0
