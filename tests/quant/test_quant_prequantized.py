"""Models that another tool has quantized."""

import json

import numpy as np
import onnx
import pytest
from models import build
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from quant_helpers import EXACT_ORT, Graph, encoder, quant, small_net, snr_between, write_case


def mixed_net():
    g = Graph(x=(1, 3, 12, 12))
    x = g("MaxPool", g("Relu", g.conv("x", 3, 8, name="first")), kernel_shape=[2, 2], strides=[2, 2])
    x = g("Add", x, g("LeakyRelu", g.conv(x, 8, 8, 3, 1, 8)))
    x = g("Concat", g("Mul", x, g("Sigmoid", x)), x, axis=1)
    return g.model(g.classify(g("Flatten", g("GlobalAveragePool", g("AveragePool", x, kernel_shape=[2, 2]))), 16, 10))


def quantized_by_onnx_runtime(opsieve, model, **options):
    samples = write_case(opsieve.zoo / "net", model, 16)
    path = opsieve.zoo / "net/model.onnx"
    path.rename(opsieve.folder / "float.onnx")

    class Reader(quantization.CalibrationDataReader):
        remaining = iter(samples)

        def get_next(self):
            return next(self.remaining, None)

    quantization.quantize_static(opsieve.folder / "float.onnx", path, Reader(), **options)
    return onnx.load(path), samples


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (mixed_net, {"quant_format": QuantFormat.QDQ, "per_channel": True}),
        (mixed_net, {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8, "reduce_range": True}),
        (mixed_net, {"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}}),
        (encoder, {"op_types_to_quantize": ["MatMul"]}),
    ],
    ids=["QDQ", "operators", "as from training", "a transformer"],
)
def test_their_scales_are_kept_and_the_snr_is_an_independent_one(opsieve, make, options):
    model = make()
    theirs, samples = quantized_by_onnx_runtime(opsieve, model, **options)
    run = quant(opsieve, "zoo", "--target", "int8", "--float", "float.onnx", "-b", EXACT_ORT, "--accept-ties")
    result = run.result()
    assert result["status"] == "pass", result["message"]
    assert run.snr() == pytest.approx(snr_between(model, theirs, samples), abs=1)
    assert len(result["details"]["layers"]) >= 6
    assert min(layer["alone_snr_db"] or 99 for layer in result["details"]["layers"]) > 20
    assert make is encoder or result["details"]["cpu_nodes"] == []
    scales = {float(x) for own in theirs.graph.initializer for x in onnx.numpy_helper.to_array(own).flat}
    tensors = json.loads((run.folder / result["artifacts"]["parameters"]).read_text())["tensors"]
    assert {float(np.float32(tensor["step"])) for tensor in tensors} <= scales


def test_the_layer_that_destroys_an_output_is_named(opsieve):
    g = Graph(x=(1, 3, 12, 12))
    x = g("Relu", g.conv("x", 3, 8))
    boxes = g("Conv", x, g.normal(4, 8, 1, 1, scale=200))
    quantized_by_onnx_runtime(opsieve, g.model(g("Concat", boxes, g("Sigmoid", g.conv(x, 8, 8)), axis=1)))
    run = quant(opsieve, "zoo", "--target", "int8", "--float", "float.onnx")
    result = run.result()
    assert result["status"] == "mismatch"
    assert "the layer that destroys it is 'Concat" in result["message"]
    assert "net, evaluated on 16 samples" in run.text


def test_broken_rules_are_named_and_the_speed_is_estimated(opsieve):
    quantized_by_onnx_runtime(opsieve, mixed_net(), per_channel=True)
    targets = {"strict": {"extends": "example-npu", "weights": {"per_channel": False}}}
    targets["tied"] = {"tied_scales": ["Concat"], "fixed_ranges": {"Sigmoid": [0, 1]}}
    run = quant(opsieve, "zoo", "--target", "int8,strict,tied", targets=targets)
    broken = {
        r["variant"]["target"]: [tuple(own.values()) for own in r["details"]["broken_rules"]] for r in run.results
    }
    assert broken["int8"] == []
    assert {
        ("the weights of first", "it has more than one scale"),
        ("x", "its scale has more than 8 fraction bits"),
    } <= set(broken["strict"])
    assert [rule for _, rule in broken["tied"]] == [
        "Sigmoid must have the range 0 to 1",
        "Concat must keep the scale of its inputs",
    ]
    assert run.result(target="strict")["metrics"]["estimated_ms"] > 0
    assert "without --float" in run.text


def test_a_float_model_that_does_not_fit_is_refused(opsieve):
    quantized_by_onnx_runtime(opsieve, mixed_net())
    onnx.save(small_net(), opsieve.folder / "other.onnx")
    for arguments, words in [
        (("zoo", "--float", "other.onnx"), "has other inputs or outputs"),
        (("zoo", "--float", "zoo/net/model.onnx"), "is no float model"),
        (("other.onnx", "--float", "float.onnx"), "it is not quantized"),
        (("zoo", "--float", "none.onnx"), "which is no file"),
    ]:
        run = quant(opsieve, *arguments, "--target", "int8")
        assert run.code != 0
        assert words in run.text


def test_a_depthwise_input_may_have_a_scale_for_each_channel(opsieve):
    graph = """(float[1,3,6,6] x) => (float[1,6,4,4] y) {
        q = QuantizeLinear<axis=1>(x, scales, zeros)  d = DequantizeLinear<axis=1>(q, scales, zeros)
        w = DequantizeLinear(codes, step)  y = Conv<group=3>(d, w, bias) }"""
    codes = np.random.default_rng(0).integers(-127, 128, (6, 1, 3, 3), np.int8)
    numbers = {"scales": np.float32([0.01, 0.1, 1]), "step": np.float32(0.02), "bias": np.arange(6, dtype=np.float32)}
    model = build(graph, codes=codes, zeros=np.zeros(3, np.int8), **numbers)
    samples = write_case(opsieve.zoo / "net", model, 4)
    run = quant(opsieve, "zoo", "--target", "hybrid,int8")
    assert [node["op"] for node in run.result(target="hybrid")["details"]["cpu_nodes"]] == ["Div"]
    assert snr_between(model, run.exported(target="hybrid"), samples) > 50
    assert [len(result["details"]["broken_rules"]) for result in run.results] == [0, 2]


def test_pytorch_s_spelling_of_zero_points_and_of_a_reduced_range_is_read(opsieve):
    graph = """(float[1,4] x) => (float[1,3] y) {
        q = QuantizeLinear(x, step, middle)  c = Clip(q, low, high)  d = DequantizeLinear(c, step, middle)
        zeros = ConstantOfShape(one)  zero = Cast<to=6>(zeros)  b = DequantizeLinear(sums, unit, zero)
        w = DequantizeLinear(codes, step)  s = Gemm(d, w, b)
        r = QuantizeLinear(s, step, middle)  y = DequantizeLinear(r, step, middle) }"""
    numbers = {"step": np.float32(0.02), "unit": np.float32([0.0004]), "one": np.array([1])}
    bounds = {"middle": np.uint8(64), "low": np.uint8(0), "high": np.uint8(127)}
    codes = np.arange(-24, 24, 4, dtype=np.int8).reshape(4, 3)
    model = build(graph, codes=codes, sums=np.int32([900, 0, -700]), **numbers, **bounds)
    samples = write_case(opsieve.zoo / "net", model, 8)
    run = quant(opsieve, "zoo", "--target", "int8")
    assert (run.code, run.result()["details"]["cpu_nodes"]) == (0, [])
    assert snr_between(model, run.exported(), samples) > 35
