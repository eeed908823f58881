"""The simulator against ONNX Runtime's integer kernels, and against back ends with planted faults."""

import numpy as np
import onnx
import onnxruntime
import pytest
from models import build
from quant_helpers import (
    EXACT_ORT,
    Graph,
    editing_backend,
    encoder,
    mobilenet_v2,
    quant,
    resnet18,
    small_net,
    snr_between,
    write_case,
)


def every_integer_op():
    """Each has an output of its own, so that no later layer can hide a wrong bit."""
    g = Graph(x=(2, 6, 13, 11), line=(1, 4, 19), left=(2, 3, 5, 7), right=(3, 7, 9))
    x = g.conv("x", 6, 12)
    other = g.conv("x", 6, 12, 1)
    gate = g("HardSigmoid", g.conv(g("GlobalAveragePool", x), 12, 12, 1))
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    return g.model(
        g.conv(x, 12, 9, 3, 2, 3),
        g.conv(x, 12, 24, 5, 1, 12),
        g.conv(x, 12, 7, 3, 2, dilations=[2, 3], pads=[0, 3, 2, 1]),
        g.conv(x, 12, 5, 2, 3, auto_pad="SAME_LOWER"),
        g("Clip", g.conv(x, 12, 5), -0.5, 0.25),
        g("Conv", "line", g.normal(3, 4, 4), strides=[2], pads=[2, 1]),
        g.norm(other, 12),
        g("MatMul", "left", "right"),
        g.dense("left", 7, 21),
        g("Gemm", g("Flatten", gate), g.normal(12, 5), g.normal(1, 5), alpha=0.5, beta=2.0),
        *(g(op, x, other) for op in ("Add", "Sub", "Mul", "Max", "Min")),
        *(g(op, gate, x) for op in ("Add", "Mul")),
        g("Add", x, g.normal(13, 1)),
        g("PRelu", x, g.normal(12, 1, 1)),
        g("MaxPool", x, **window),
        g("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        g("AveragePool", x, **window),
        # From opset 19 on, ONNX Runtime 1.24 miscounts padding that differs between the axes.
        g("AveragePool", x, count_include_pad=1, **window | {"pads": [1] * 4}),
        g("Concat", x, other, g("Relu", x), axis=1),
        g("Resize", x, "", [1.0, 1.0, 2.0, 3.0], mode="nearest"),
        g("Resize", x, "", [1.0, 1.0, 2.0, 2.0], mode="linear"),
        g("Resize", x, "", "", [2, 12, 7, 20], mode="linear", coordinate_transformation_mode="align_corners"),
        *(g(op, other) for op in ("Sigmoid", "Tanh", "LeakyRelu", "HardSwish")),
        g("Mul", x, g("Sigmoid", x)),
        g("Pad", g("Transpose", x, perm=[0, 3, 1, 2]), [0, 0, 1, 0, 0, 0, 2, 1]),
        *g("Split", x, [5, 7], axis=1, outputs=2),
        g("DepthToSpace", x, blocksize=2),
    )


def ort_saturates():
    """It does on AVX2 without VNNI."""
    model = build("(uint8[1,2] a) => (int32[1,1] y) { y = MatMulInteger(a, b) }", b=np.full((2, 1), 127, np.int8))
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"a": np.full((1, 2), 255, np.uint8)})
    return y.item() != 2 * 255 * 127


@pytest.mark.parametrize("make", [resnet18, mobilenet_v2, every_integer_op])
def test_whole_models_match_onnx_runtime_bit_for_bit(opsieve, make):
    model = make()
    samples = write_case(opsieve.zoo / "net", model, 2)
    run = quant(opsieve, "zoo", "--target", "int8", "-b", EXACT_ORT, "--no-layers")
    result = run.result()
    assert (run.code, result["status"], result["backend"]) == (0, "pass", EXACT_ORT), result["message"]
    assert result["details"]["cpu_nodes"] == []
    assert result["details"]["bit_true"]["samples"] == 2
    onnx.checker.check_model(run.exported(), full_check=True)
    assert run.snr() == pytest.approx(snr_between(model, run.exported(), samples), abs=1)


@pytest.mark.parametrize("target", ["example-npu", "int16", "w4a8"])
def test_every_op_is_exported_as_it_is_simulated(opsieve, target):
    model = every_integer_op()
    samples = write_case(opsieve.zoo / "net", model, 2)
    run = quant(opsieve, "zoo", "--target", target)
    onnx.checker.check_model(run.exported(), full_check=True)
    assert run.snr() == pytest.approx(snr_between(model, run.exported(), samples), abs=0.3)
    worst = min(output["snr_db"] for output in run.result()["details"]["outputs"])
    assert worst > {"example-npu": 22, "int16": 70, "w4a8": 10}[target]


def test_saturation_is_named_where_the_cpu_has_it(opsieve):
    write_case(opsieve.zoo / "net", small_net(), 2)
    result = quant(opsieve, "zoo", "--target", "int8", "-b", "onnxruntime").result()
    assert result["status"] == ("mismatch" if ort_saturates() else "pass")
    if ort_saturates():
        assert result["details"]["bit_true"]["cause"] == "saturation"
        assert "'first'" in result["message"]
        assert "x64quantprecision" in result["message"]


BEFORE_QUANTIZING = """
    place = [node.name for node in model.graph.node].index("second_out_quantized")
    rounding = model.graph.node[place]
    step = next(numpy_helper.to_array(x) for x in model.graph.initializer if x.name == rounding.input[1])
    model.graph.initializer.append(numpy_helper.from_array(np.float32(step * {steps}), "planted"))
    node = helper.make_node("{op}", [rounding.input[0], "planted"], ["faulty"])
    rounding.input[0] = "faulty"
    model.graph.node.insert(place, node)
"""


@pytest.mark.parametrize(
    ("op", "steps", "cause"), [("Sub", 0.5, "truncation"), ("Add", 0.02, "ties"), ("Min", 40, "saturation")]
)
def test_a_planted_fault_is_traced_to_its_layer_and_named(opsieve, op, steps, cause):
    write_case(opsieve.zoo / "net", small_net(), 8)
    backend = editing_backend(opsieve, BEFORE_QUANTIZING.format(op=op, steps=steps))
    run = quant(opsieve, "zoo", "--target", "int8", "-b", backend)
    found = run.result()["details"]["bit_true"]
    assert (run.code, run.result()["status"], found["layer"], found["cause"]) == (1, "mismatch", "second", cause)
    assert f"likely cause: {cause}" in run.text


@pytest.mark.parametrize(("needed", "cause"), [("second", "fusion"), ("first", "truncation")])
def test_a_fault_that_needs_other_layers_is_found_in_a_block_or_by_bisection(opsieve, needed, cause):
    write_case(opsieve.zoo / "net", small_net(), 2)
    hidden = f"""
    if len(model.graph.output) > 3 or not {{"second", "{needed}"}} <= {{node.name for node in model.graph.node}}:
        return"""
    backend = editing_backend(opsieve, hidden + BEFORE_QUANTIZING.format(op="Sub", steps=0.5))
    found = quant(opsieve, "zoo", "--target", "int8", "-b", backend).result()["details"]["bit_true"]
    assert (found["layer"], found["cause"]) == ("second", cause)


def test_a_target_with_another_rounding_rule_does_not_match(opsieve):
    write_case(opsieve.zoo / "net", small_net(), 2)
    targets = {"floors": {"rounding": "floor"}, "third": {"arithmetic": {"Add": {"rounding": "toward_zero"}}}}
    run = quant(opsieve, "zoo", "--target", "floors,third", "-b", EXACT_ORT, targets=targets)
    found = {r["variant"]["target"]: r["details"]["bit_true"] for r in run.results}
    assert [(f["layer"], f["cause"]) for f in found.values()] == [("x", "truncation"), ("join", "truncation")]
    assert "the target truncates" in run.result(target="floors")["message"]


@pytest.mark.parametrize("opset", [12, 17])
def test_a_transformer_runs_and_its_cpu_nodes_are_outside_the_claim(opsieve, opset):
    model = encoder(opset)
    samples = write_case(opsieve.zoo / "bert", model, 4)
    backend = editing_backend(opsieve, 'assert all(node.op_type != "Softmax" for node in model.graph.node)')
    run = quant(opsieve, "zoo", "--target", "int8", "-b", backend)
    result = run.result()
    assert result["status"] == "pass", result["message"]
    on_cpu = {node["op"] for node in result["details"]["cpu_nodes"]}
    assert {"Softmax", "Gather"} <= on_cpu
    assert not any("MatMul" in op or "Erf" in op for op in on_cpu)
    assert run.snr() > 22
    assert run.snr() == pytest.approx(snr_between(model, run.exported(), samples), abs=1)


def test_a_vendors_commands_are_held_to_the_last_bit(opsieve):
    g = Graph(opset=21, x=(1, 4, 4, 4))
    write_case(opsieve.zoo / "net", g.model(g.conv("x", 4, 4, name="conv")), 1)
    one_bit = "def after(node, model, inputs, outputs): return [np.nextafter(outputs[0], np.float32(9))]"
    arguments = ("zoo", "--target", "int8", "--config", "mine.json", "-b")
    results = [
        quant(opsieve, *arguments, opsieve.backend("configure = integer_kernels", fault, toolchain={})).result()
        for fault in ("", one_bit)
    ]
    assert [result["status"] for result in results] == ["pass", "mismatch"]
    assert results[1]["details"]["bit_true"]["cause"] == "dequantization"


def test_a_back_end_that_refuses_or_gives_nothing_never_passes(opsieve):
    write_case(opsieve.zoo / "net", small_net(), 1)
    refuses = opsieve.backend("def before(node): raise NotImplementedError('no QDQ')", name="refuses")
    empty = opsieve.backend("def after(node, model, inputs, outputs): return [outputs[0][:0]]", name="empty")
    run = quant(opsieve, "zoo", "--target", "int8", "-b", refuses, "-b", empty)
    assert [result["status"] for result in run.results] == ["unsupported", "mismatch"]
    assert all(result["metrics"]["snr_db"] > 20 for result in run.results)
