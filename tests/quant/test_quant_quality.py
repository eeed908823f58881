"""More ops in integers, fewer quantized tensors, and the ways to raise the SNR."""

import numpy as np
import onnx
import pytest
from quant_helpers import EXACT_ORT, Graph, encoder, quant, snr_between, write_case

ALL_OPS = {"chip": {"extra_ops": ["Softmax", "LayerNormalization", "ConvTranspose"]}}


def rare_ops():
    g = Graph(x=(2, 4, 5, 6), line=(1, 4, 9))
    up = {"strides": [2, 3], "pads": [1, 0, 0, 1], "output_padding": [1, 2]}
    return g.model(
        g("ConvTranspose", "x", g.normal(4, 3, 3, 2), g.normal(3), **up),
        g("Relu", g.norm(g("ConvTranspose", "x", g.normal(4, 1, 2, 2), group=4, strides=[2, 2], dilations=[1, 2]), 4)),
        g("ConvTranspose", "line", g.normal(4, 2, 4), strides=[2], pads=[1, 1]),
        g("Softmax", "x"),
        g("LayerNormalization", "x", g.normal(6), g.normal(6), epsilon=0.1),
    )


def test_softmax_layer_norm_and_transposed_convolutions_run_where_a_target_has_them(opsieve):
    model = rare_ops()
    samples = write_case(opsieve.zoo / "net", model, 4)
    assert "5 CPU nodes" in quant(opsieve, "zoo", "--target", "int8").text
    # The optimiser would swap in a Softmax with a coarser table.
    run = quant(opsieve, "zoo", "--target", "chip", "-b", "onnxruntime:optimize=none", "--accept-ties", targets=ALL_OPS)
    result = run.result()
    assert (result["status"], result["details"]["cpu_nodes"]) == ("pass", []), result["message"]
    assert min(output["snr_db"] for output in result["details"]["outputs"]) > 28
    onnx.checker.check_model(run.exported(), full_check=True)
    assert run.snr() == pytest.approx(snr_between(model, run.exported(), samples), abs=0.3)


def test_a_transformer_keeps_only_its_lookups_and_its_mask_on_the_cpu(opsieve):
    write_case(opsieve.zoo / "bert", encoder(), 4)
    run = quant(opsieve, "zoo", "--target", "chip", targets=ALL_OPS)
    assert not {"Softmax", "LayerNormalization"} & {node["op"] for node in run.result()["details"]["cpu_nodes"]}
    assert run.snr() > 22


def uneven(between, groups=1):
    """The first layer's channels span a factor of 300, which the second undoes."""
    g = Graph(x=(1, 8, 12, 12))
    random = np.random.default_rng(0)
    sizes = np.geomspace(1, 300, 16).reshape(16, 1, 1, 1)
    first = (random.standard_normal((16, 8, 1, 1)) * sizes).astype(np.float32)
    second = random.standard_normal((16, 16 // groups, 3, 3)) / (sizes if groups > 1 else sizes.reshape(1, 16, 1, 1))
    return g.model(g("Conv", g(between, g("Conv", "x", first)), second.astype(np.float32), group=groups))


@pytest.mark.parametrize(
    ("model", "before", "after"),
    [
        (uneven("Relu"), "int8", "int8 --equalize"),
        (uneven("Relu", 16), "one-scale", "one-scale --equalize"),
        (uneven("Abs"), "hybrid", "hybrid --smooth"),
        (uneven("Relu", 16), "int8", "own-scales"),
        (uneven("Abs", 16), "int8", "hybrid"),
    ],
    ids=["equalize", "equalize per tensor", "smooth", "depthwise", "hybrid"],
)
def test_uneven_channels_are_evened_out(opsieve, model, before, after):
    samples = write_case(opsieve.zoo / "net", model, 8)
    targets = {"one-scale": {"weights": {"per_channel": False}}, "own-scales": {"activations": {"per_channel": True}}}
    low = quant(opsieve, "zoo", "--no-remedies", "--target", before, targets=targets).snr()
    run = quant(opsieve, "zoo", "--target", *after.split(), "-b", EXACT_ORT, "--accept-ties", targets=targets)
    assert run.result()["status"] == "pass", run.result()["message"]
    assert run.snr() > low + 10
    assert run.snr() == pytest.approx(snr_between(model, run.exported(), samples), abs=0.3)


def test_tuned_rounding_cancels_errors_on_correlated_inputs(opsieve):
    g = Graph(x=(1, 4, 12, 12))
    model = g.model(g.conv(g.conv("x", 4, 32, 1), 32, 32), g.dense(g.dense("x", 12, 64), 64, 64))
    samples = write_case(opsieve.zoo / "net", model, 8)
    plain = quant(opsieve, "zoo", "--target", "w4a8").result()["details"]["outputs"]
    run = quant(opsieve, "zoo", "--target", "w4a8", "--tune-rounding")
    assert all(a["snr_db"] > b["snr_db"] + 1 for a, b in zip(run.result()["details"]["outputs"], plain, strict=True))
    assert run.snr() == pytest.approx(snr_between(model, run.exported(), samples), abs=0.3)
