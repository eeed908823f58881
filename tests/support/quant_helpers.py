"""Models, samples and runs for the tests of `opsieve quant`."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

EXACT_ORT = "onnxruntime:session.x64quantprecision=1"


class Graph:
    """Builds a model node by node, with seeded weights that keep activations near 1."""

    def __init__(self, seed=0, opset=17, **inputs):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.weights = [], []
        self.inputs = [
            helper.make_tensor_value_info(
                name, onnx.TensorProto.INT64 if name in ("ids", "mask") else onnx.TensorProto.FLOAT, shape
            )
            for name, shape in inputs.items()
        ]

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape, scale=1.0):
        return self.random.standard_normal(shape, np.float32) * np.float32(scale)

    def __call__(self, op, *inputs, name=None, outputs=1, **attributes):
        name = name or f"{op}{len(self.nodes)}"
        results = [f"{name}_out{i or ''}" for i in range(outputs)]
        operands = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, operands, results, name, **attributes))
        return results[0] if outputs == 1 else results

    def conv(self, x, inward, outward, kernel=3, stride=1, group=1, name=None, **attributes):
        weights = self.normal(outward, inward // group, kernel, kernel, scale=(2 * group / inward) ** 0.5 / kernel)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [kernel // 2] * 4)
        bias = self.normal(outward, scale=0.1)
        return self("Conv", x, weights, bias, strides=[stride] * 2, group=group, name=name, **attributes)

    def norm(self, x, channels, gain=1.0):
        uniform = self.random.uniform(0.8, 1.2, (2, channels))
        shifts = self.normal(2, channels, scale=0.1)
        return self("BatchNormalization", x, uniform[0] * gain, shifts[0], shifts[1], uniform[1])

    def dense(self, x, inward, outward):
        return self(
            "Add", self("MatMul", x, self.normal(inward, outward, scale=inward**-0.5)), self.normal(outward) / 9
        )

    def classify(self, x, inward, classes):
        weights = self.normal(classes, inward, scale=inward**-0.5)
        return self("Gemm", x, weights, self.normal(classes), transB=1, name="classifier")

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "main", self.inputs, declared, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9)


def small_net(shape=(1, 3, 16, 16), seed=0, opset=17):
    g = Graph(seed, opset, x=shape)
    first = g("Relu", g.norm(g.conv("x", 3, 16, name="first"), 16))
    second = g("Relu", g("Add", g.conv(first, 16, 16, name="second"), first, name="join"))
    pooled = g("Flatten", g("GlobalAveragePool", g("Relu", g.conv(second, 16, 32, stride=2, name="third"))))
    return g.model(g.classify(pooled, 32, 10))


def resnet18():
    g = Graph(x=(1, 3, 224, 224))
    x = g("Relu", g.norm(g.conv("x", 3, 64, 7, 2, name="stem"), 64))
    x, inward = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // inward
        y = g("Relu", g.norm(g.conv(x, inward, width, 3, stride), width))
        y = g.norm(g.conv(y, width, width), width, gain=0.4)
        skip = x if stride == 1 else g.norm(g.conv(x, inward, width, 1, stride), width)
        x, inward = g("Relu", g("Add", y, skip)), width
    return g.model(g.classify(g("Flatten", g("GlobalAveragePool", x)), 512, 1000))


def mobilenet_v2():
    g = Graph(x=(1, 3, 224, 224))

    def unit(x, inward, outward, *options):
        return g("Clip", g.norm(g.conv(x, inward, outward, *options), outward), 0.0, 6.0)

    x, inward = unit("x", 3, 32, 3, 2), 32
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
    for expansion, width, repeats, stride in stages:
        for repeat in range(repeats):
            hidden = inward * expansion
            y = x if expansion == 1 else unit(x, inward, hidden, 1)
            y = unit(y, hidden, hidden, 3, 1 if repeat else stride, hidden)
            y = g.norm(g.conv(y, hidden, width, 1), width, gain=0.6)
            x, inward = g("Add", x, y) if repeat else y, width
    return g.model(g.classify(g("ReduceMean", unit(x, 320, 1280, 1), axes=[2, 3], keepdims=0), 1280, 1000))


def encoder(opset=17, tokens=12, width=32, heads=4):
    """Two BERT layers with a mask. Before opset 17, layer normalization is spelt out as exporters do."""
    g = Graph(opset=opset, ids=(1, tokens), mask=(1, tokens))

    def normalized(x):
        gain, shift = 1 + g.normal(width, scale=0.1), g.normal(width, scale=0.1)
        if opset >= 17:
            return g("LayerNormalization", x, gain, shift)
        centred = g("Sub", x, g("ReduceMean", x, axes=[-1]))
        deviation = g("Sqrt", g("Add", g("ReduceMean", g("Pow", centred, 2.0), axes=[-1]), 1e-12))
        return g("Add", g("Mul", g("Div", centred, deviation), gain), shift)

    def split(x, order):
        return g("Transpose", g("Reshape", g.dense(x, width, width), [1, tokens, heads, -1]), perm=order)

    kept = g("Cast", g("Reshape", "mask", [1, 1, 1, tokens]), to=onnx.TensorProto.FLOAT)
    mask = g("Mul", g("Sub", 1.0, kept), np.finfo(np.float32).min)
    x = normalized(g("Add", g("Gather", g.normal(50, width), "ids"), g.normal(1, tokens, width)))
    for _ in range(2):
        scores = g("Div", g("MatMul", split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1])), (width / heads) ** 0.5)
        mixed = g("MatMul", g("Softmax", g("Add", scores, mask), axis=3), split(x, [0, 2, 1, 3]))
        joined = g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [1, tokens, width])
        x = normalized(g("Add", g.dense(joined, width, width), x))
        hidden = g.dense(x, width, 4 * width)
        gelu = g("Mul", g("Mul", hidden, g("Add", g("Erf", g("Div", hidden, 2**0.5)), 1.0)), 0.5)
        x = normalized(g("Add", g.dense(gelu, 4 * width, width), x))
    return g.model(x)


def samples_for(model, count, seed=1):
    random = np.random.default_rng(seed)

    def draw(value):
        shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        if value.name == "mask":
            return (np.arange(shape[1]) < random.integers(6, shape[1])).astype(np.int64)[None]
        return random.integers(0, 50, shape) if value.name == "ids" else random.standard_normal(shape, np.float32)

    return [{value.name: draw(value) for value in model.graph.input} for _ in range(count)]


def write_case(folder, model, samples):
    """In ONNX's test layout. `samples` may be a count."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    samples = samples_for(model, samples) if isinstance(samples, int) else samples
    for n, sample in enumerate(samples):
        (folder / f"test_data_set_{n}").mkdir(exist_ok=True)
        for i, (name, array) in enumerate(sample.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"test_data_set_{n}/input_{i}.pb")
    return samples


def write_arrays(folder, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for n, array in enumerate(arrays):
        np.save(folder / f"{n}.npy", array)


def outputs_of(model, samples):
    """By ONNX Runtime in float arithmetic, which fuses nothing and so cannot saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.concatenate([y.ravel() for sample in samples for y in session.run(None, sample)]).astype(np.float64)


def snr_between(model, exported, samples):
    exact = outputs_of(model, samples)
    return 10 * np.log10(np.sum(exact**2) / np.sum((exact - outputs_of(exported, samples)) ** 2))


@dataclass
class QuantRun:
    code: int
    text: str  # all that it printed, on one line
    folder: Path
    json: dict | None

    @property
    def results(self):
        return self.json["results"]

    def result(self, **variant):
        (found,) = (r for r in self.results if variant.items() <= (r["variant"] | {"backend": r["backend"]}).items())
        return found

    def snr(self, **variant):
        return self.result(**variant)["metrics"]["snr_db"]

    def layer(self, name, **variant):
        (found,) = (layer for layer in self.result(**variant)["details"]["layers"] if layer["name"] == name)
        return found

    def exported(self, **variant):
        return onnx.load(self.folder / self.result(**variant)["artifacts"]["qdq"])


def quant(opsieve, *arguments, out="out", targets=None, jobs=1):
    """`targets` go into a config file."""
    if targets is not None:
        (opsieve.folder / "targets.json").write_text(json.dumps({"targets": targets}))
        arguments += ("--config", "targets.json")
    results = opsieve.folder / out / "results.json"
    results.unlink(missing_ok=True)
    outcome = opsieve("quant", *arguments, "-o", out, "-j", jobs)
    text = " ".join((outcome.stdout + outcome.stderr).split())
    assert outcome.code in (0, 1, 2), text
    return QuantRun(outcome.code, text, results.parent, json.loads(results.read_text()) if results.exists() else None)


def editing_backend(opsieve, body):
    """ONNX Runtime's integer kernels, on the model as the body of `edit(model)` has changed it."""
    edit = "def edit(model):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    return opsieve.backend("configure = integer_kernels", edit)
