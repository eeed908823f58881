"""The .tflite files, and the target `tflite` against LiteRT's reference kernels."""

import csv
import json
import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from conftest import TESTS
from quant_helpers import Graph, mobilenet_v2, outputs_of, quant, resnet18, samples_for, small_net, write_case

WINDOW = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
OPS = {
    "conv": lambda g: g.conv("x", 6, 12),
    "conv_padded": lambda g: g.conv("x", 6, 7, 3, 2, dilations=[2, 3], pads=[0, 3, 2, 1]),
    "conv_same_lower": lambda g: g.conv("x", 6, 5, 2, 3, auto_pad="SAME_LOWER"),
    "conv_groups": lambda g: g.conv("x", 6, 9, 3, 2, 3),
    "conv_depthwise": lambda g: g.conv("x", 6, 12, 5, 1, 6),
    "conv_1d": lambda g: g("Conv", g("Reshape", "x", [2, 6, -1]), g.normal(3, 6, 4), strides=[2], pads=[2, 1]),
    "conv_clip": lambda g: g("Clip", g.conv("x", 6, 5), 0.25, 0.5),
    "conv_relu6": lambda g: g("Clip", g("Conv", "x", g.normal(5, 6, 3, 3)), 0.0, 6.0),
    "conv_transpose": lambda g: g(
        "ConvTranspose", "x", g.normal(6, 4, 4, 4), g.normal(4), strides=[2, 2], pads=[1] * 4
    ),
    "conv_transpose_depthwise": lambda g: g(
        "Relu", g("ConvTranspose", "x", g.normal(6, 1, 3, 2), group=6, strides=[3, 2])
    ),
    "batch_norm": lambda g: g.norm("x", 6),
    "gemm": lambda g: g.classify(g("Flatten", g.conv("x", 6, 3), axis=2), 22 * 20, 300),
    "matmul": lambda g: g("MatMul", "x", g("Transpose", "y", perm=[0, 1, 3, 2])),
    **{op: lambda g, op=op: g(op, "x", g.conv("y", 6, 6, 1)) for op in ("Add", "Sub", "Mul")},
    "add_relu": lambda g: g("Relu", g("Add", "x", "y")),
    "add_constant": lambda g: g("Add", g("MaxPool", "x", kernel_shape=[1, 3]), g.normal(22, 1)),
    "mul_gate": lambda g: g("Mul", g("Sigmoid", g("GlobalAveragePool", "y")), "x"),
    "mul_scalar": lambda g: g("Mul", "x", 0.3),
    "silu": lambda g: g("Mul", "x", g("Sigmoid", "x")),
    **{op: lambda g, op=op: g(op, "x") for op in ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish")},
    "wide_hard_swish": lambda g: g("HardSwish", g("Conv", "x", g.normal(5, 6, 3, 3))),
    **{f"softmax_{gain}": lambda g, gain=gain: g("Softmax", g("Mul", "x", gain), axis=3) for gain in (0.7, 3.0, 9.0)},
    "softmax_long": lambda g: g("Softmax", g("Mul", g("Reshape", "x", [4, -1]), 3.0), axis=1),
    "clip": lambda g: g("Clip", "x", -0.3, 1.7),
    "prelu": lambda g: g("PRelu", "x", g.normal(6, 1, 1)),
    "max_pool": lambda g: g("MaxPool", "x", **WINDOW),
    "max_pool_ceil": lambda g: g("MaxPool", "x", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "average_pool": lambda g: g("AveragePool", "x", kernel_shape=[2, 2], strides=[2, 2]),
    "average_pool_padded": lambda g: g("AveragePool", "x", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "average_pool_with_padding": lambda g: g("AveragePool", "x", count_include_pad=1, **WINDOW),
    "global_pool": lambda g: g("GlobalAveragePool", g("Relu", g.conv("x", 6, 40))),
    "mean": lambda g: g("ReduceMean", "x", axes=[2, 3], keepdims=0),
    "concat": lambda g: g("Concat", "x", g.conv("y", 6, 4), g("Sigmoid", "y"), axis=1),
    "nearest": lambda g: g("Resize", g("Relu", "x"), "", [1.0, 1.0, 2.0, 3.0], mode="nearest"),
    "nearest_ceil": lambda g: g("Resize", g("Relu", "x"), "", "", [2, 6, 9, 31], nearest_mode="ceil"),
    **{
        f"bilinear_{mode}_{size[0]}": lambda g, mode=mode, size=size: g(
            "Resize", "x", "", "", [2, 6, *size], mode="linear", coordinate_transformation_mode=mode
        )
        for mode in ("half_pixel", "align_corners", "asymmetric")
        for size in ((44, 40), (7, 33))
    },
    "pad": lambda g: g("Pad", g("Transpose", g.conv("x", 6, 2), perm=[0, 3, 1, 2]), [0, 0, 1, 0, 0, 0, 2, 1]),
    "pad_reflect": lambda g: g("Pad", g.conv("x", 6, 2), [0, 0, 1, 2, 0, 0, 3, 0], mode="reflect"),
    "slice": lambda g: g("Slice", g.conv("x", 6, 4), [1, -1], [99, -99], [1, 3], [2, -3]),
    "split": lambda g: g("Split", g.conv("x", 6, 5), [2, 3], axis=1, outputs=2)[1],
    "squeeze": lambda g: g("Squeeze", g("Unsqueeze", g("Identity", g.conv("x", 6, 1)), [0]), [2]),
}


def model_of(op):
    g = Graph(x=(2, 6, 22, 20), y=(2, 6, 22, 20))
    return g.model(OPS[op](g))


def every_op():
    """Side by side, each with inputs of its own, and with its key of OPS before each name."""
    model = Graph().model()
    for op in OPS:
        model.graph.MergeFrom(onnx.compose.add_prefix_graph(model_of(op).graph, f"{op}."))
    return model


def matmul_with_weights():
    g = Graph(x=(2, 6, 22, 20))
    return g.model(g.dense("x", 20, 21))


def convert(folder, model):
    onnx.save(model, folder / "in.onnx")
    command = [sys.executable, "-m", "opsieve.litert", "in.onnx", "out.tflite"]
    environment = os.environ | {"PYTHONPATH": str(TESTS.parent / "python")}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def loaded(file):
    interpreter = Interpreter(str(file), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    return interpreter


def litert_outputs(file, sample):
    interpreter = loaded(file)
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], sample[details["name"]])
    interpreter.invoke()
    return np.concatenate([interpreter.get_tensor(y["index"]).ravel() for y in interpreter.get_output_details()])


def operators_of(file):
    model = schema.ModelT.InitFromPackedBuf(file.read_bytes())
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    return [names[model.operatorCodes[op.opcodeIndex].builtinCode] for op in model.subgraphs[0].operators]


def rounded(g, value, scale=1 / 32, zero=-3, dtype=np.int8):
    parameters = g.constant(scale), g.constant(zero, dtype)
    return g("DequantizeLinear", g("QuantizeLinear", value, *parameters), *parameters)


def int8_weights(g, *shape, axis):
    codes = g.constant(g.random.integers(-127, 128, shape), np.int8)
    return g("DequantizeLinear", codes, g.random.uniform(0.001, 0.002, shape[axis]), axis=axis)


@pytest.mark.parametrize(
    "make",
    [
        every_op,
        small_net,
        matmul_with_weights,
    ],
)
def test_models_match_litert_bit_for_bit(opsieve, make):
    write_case(opsieve.zoo / "net", make(), 2)
    result = quant(opsieve, "zoo", "--target", "tflite", "-b", "litert", "--no-layers").result()
    assert result["status"] == "pass", result["message"]
    assert result["details"]["cpu_nodes"] == []


def test_ties_fall_as_in_litert(opsieve):
    """With scales in the ratio 13 to 6, a sixth of all results are ties that a multiplier's last bits decide."""
    g = Graph(x=(1, 500))
    x = rounded(g, "x", scale=0.013)
    one = g("DequantizeLinear", g.constant([1], np.int8), 1.0)
    results = g("Relu", x), g("LeakyRelu", x, alpha=0.2), g("PRelu", x, one), g("Mul", x, one), g("Add", x, x)
    write_case(opsieve.zoo / "net", g.model(*(rounded(g, result, scale=0.006) for result in results)), 1)
    result = quant(opsieve, "zoo", "--target", "tflite", "-b", "litert").result()
    assert result["details"]["bit_true"]["matches"], result["message"]
    assert result["details"]["cpu_nodes"] == []


def test_a_reproducer_runs_on_litert_without_opsieve(opsieve):
    write_case(opsieve.zoo / "net", small_net(), 1)
    targets = {"chip": {"extends": "tflite", "rounding": "floor"}}
    (opsieve.folder / "chip.json").write_text(json.dumps({"targets": targets, "backend": ["litert"]}))
    run = quant(opsieve, "zoo", "--target", "chip", "--config", "chip.json", "--no-layers")
    script = run.folder / run.result()["artifacts"]["reproducer"] / "reproduce.py"
    done = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[:5]) == (1, "WRONG"), done.stderr


def test_what_other_tools_may_write_is_within_a_step_of_onnx_runtime(tmp_path):
    g = Graph(opset=20, x=(2, 4, 5, 6))
    x = rounded(g, "x")
    results = [
        g("HardSigmoid", x, alpha=0.31),
        g("Gelu", x),
        g("Gelu", x, approximate="tanh"),
        g("ConvTranspose", x, int8_weights(g, 4, 3, 2, 2, axis=1), g.normal(3), strides=[2, 2]),
        g("ConvTranspose", x, int8_weights(g, 4, 3, 4, 4, axis=1), strides=[2, 2], pads=[1] * 4),
        g(
            "ConvTranspose",
            x,
            int8_weights(g, 4, 3, 3, 3, axis=1),
            strides=[2, 3],
            pads=[1, 0, 1, 0],
            output_padding=[1, 2],
        ),
        g("ConvTranspose", x, int8_weights(g, 4, 3, 3, 2, axis=1), g.normal(6), group=2, dilations=[2, 1]),
        g("ConvTranspose", rounded(g, g("Reshape", x, [2, 4, 30])), int8_weights(g, 4, 2, 3, axis=1), strides=[2]),
        g("Softmax", x, axis=1),
        g("Min", g("Identity", x), rounded(g, g("Max", x, rounded(g, g.normal(6))), scale=1 / 64)),
    ]
    model = onnx.shape_inference.infer_shapes(g.model(*(rounded(g, result) for result in results)))
    (sample,) = samples_for(model, 1)
    assert convert(tmp_path, model).stderr == ""
    steps = 32 * np.abs(litert_outputs(tmp_path / "out.tflite", sample) - outputs_of(model, [sample]))
    assert steps.max() <= 1
    assert steps.mean() < 0.05


def test_a_file_keeps_the_models_edges_and_transposes_only_there(tmp_path):
    g = Graph(unused=(3,), x=(1, 4, 5, 6))
    first = rounded(g, g("Conv", rounded(g, "x"), int8_weights(g, 8, 4, 3, 3, axis=0)))
    second = rounded(g, g("Conv", rounded(g, g("Relu", first)), int8_weights(g, 2, 8, 1, 1, axis=0)))
    assert convert(tmp_path, g.model(second, "x")).returncode == 0
    interpreter = loaded(tmp_path / "out.tflite")
    assert [(x["name"], *x["shape"]) for x in interpreter.get_input_details()] == [("unused", 3), ("x", 1, 4, 5, 6)]
    assert [(y["name"], *y["shape"]) for y in interpreter.get_output_details()] == [
        (second, 1, 2, 3, 4),
        ("x", 1, 4, 5, 6),
    ]
    expected = ["QUANTIZE", "TRANSPOSE", "CONV_2D", "CONV_2D", "TRANSPOSE", "DEQUANTIZE", "RESHAPE"]
    assert operators_of(tmp_path / "out.tflite") == expected


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda g: g("Erf", rounded(g, "x"), name="bad"), "Erf 'bad' for LiteRT: the converter has no"),
        (lambda g: g("Sigmoid", rounded(g, "x"), name="bad"), "Sigmoid 'bad' for LiteRT: LiteRT needs the scale 1/256"),
        (lambda g: g("GlobalAveragePool", rounded(g, "x", scale=0.5)), "needs one scale and zero point"),
        (lambda g: rounded(g, "x", zero=3, dtype=np.uint8), "is not int8"),
        (lambda g: g.conv(rounded(g, "x"), 4, 4), "its weights are not symmetric int8"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_node(tmp_path, make, words):
    g = Graph(x=(1, 4, 5, 6))
    done = convert(tmp_path, g.model(rounded(g, make(g))))
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert words in done.stderr
    assert not (tmp_path / "out.tflite").exists()


def test_the_back_end_calls_a_refusal_unsupported(opsieve):
    write_case(opsieve.zoo / "net", small_net(), 1)
    result = quant(opsieve, "zoo", "--target", "int8", "-b", "litert").result()
    assert result["status"] == "unsupported"
    assert "is not int8" in result["message"]


@pytest.mark.full
@pytest.mark.parametrize("make", [resnet18, mobilenet_v2])
def test_whole_networks_match_litert_and_vela_puts_every_layer_on_the_npu(opsieve, make):
    write_case(opsieve.zoo / "net", make(), 2)
    run = quant(opsieve, "zoo", "--target", "tflite", "-b", "litert", "--no-layers")
    assert run.result()["status"] == "pass", run.result()["message"]
    file = run.folder / run.result()["artifacts"]["tflite"]
    subprocess.run([sys.executable, "-m", "ethosu.vela", file, "--output-dir", "vela"], cwd=opsieve.folder, check=True)
    (compiled,) = opsieve.folder.glob("vela/*.tflite")
    assert operators_of(compiled) == ["QUANTIZE", "CUSTOM", "DEQUANTIZE"]


@pytest.mark.full
def test_the_example_fits_costs_that_bring_the_estimate_close_to_velas(opsieve):
    example = TESTS.parent / "examples/quant/vela"
    write_case(opsieve.zoo / "net", mobilenet_v2(), 1)

    def share_of_close_layers(target):
        quant(opsieve, "zoo", "--config", example / "opsieve.jsonc", "--target", target, "--no-layers", out=target)
        report = subprocess.check_output([sys.executable, example / "against_vela.py", opsieve.folder / target])
        close, count = re.search(rb"(\d+) of (\d+) layers", report).groups()
        return int(close) / int(count)

    assert share_of_close_layers("u55-roofline") < 0.7
    assert share_of_close_layers("u55") >= 0.9
    fitted = re.search(r"f\(kind=depthwise\) = (\S+)", opsieve("sweep", "u55-roofline/sweep.json").stdout)
    assert float(fitted[1]) == pytest.approx(1.404, rel=0.05)


def test_channels_are_padded_to_blocks_and_each_kind_has_its_cost(opsieve):
    g = Graph(x=(1, 3, 8, 8))
    write_case(opsieve.zoo / "net", g.model(g.conv(g.conv("x", 3, 12, 1), 12, 12, 3, 1, 12)), 1)
    speed = {"clock_mhz": 1, "macs": 64, "weight_gbps": 9, "read_gbps": 9, "write_gbps": 9}
    targets = {"chip": {"speed": speed | {"channel_block": 8, "costs": {"depthwise": 2}}}}
    run = quant(opsieve, "zoo", "--target", "chip", "--estimate-only", targets=targets)
    rows = csv.DictReader((run.folder / run.result()["artifacts"]["estimate"]).read_text().splitlines())
    microseconds = {row["kind"]: round(1000 * float(row["overlapped_ms"])) for row in rows}
    assert microseconds == {"pointwise": 8 * 16, "depthwise": 2 * 9 * 8 * 16}


def test_a_table_that_alone_reads_a_convolution_is_an_activation(opsieve):
    g = Graph(x=(1, 3, 8, 8))
    y = g.conv(g("Tanh", g.conv("x", 3, 8, 1)), 8, 8, 1)
    write_case(opsieve.zoo / "net", g.model(g("Mul", y, g("Sigmoid", y))), 1)
    speed = {"clock_mhz": 1, "macs": 64, "weight_gbps": 9, "read_gbps": 9, "write_gbps": 9}
    targets = {"chip": {"extends": "tflite", "speed": speed}}
    run = quant(opsieve, "zoo", "--target", "chip", "--estimate-only", targets=targets)
    rows = csv.DictReader((run.folder / run.result()["artifacts"]["estimate"]).read_text().splitlines())
    assert [row["kind"] for row in rows] == ["pointwise", "activation", "pointwise", "table", "multiply"]
