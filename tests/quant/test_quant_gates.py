"""What must never pass: destroyed outputs, and a wrong layer behind a tie."""

import numpy as np
import onnx
import pytest
from models import build
from quant_helpers import EXACT_ORT, Graph, editing_backend, quant, small_net, write_case

RANDOM = np.random.default_rng(0)


def weights(*shape, scale=1.0):
    return (RANDOM.standard_normal(shape) * scale).astype(np.float32)


def detector(classes=80, bias=0, tail="y = Identity(joined)", shape=None, offset=500):
    return build(
        f"""(float[1,16,8,8] x) => (float{shape or [1, 4 + classes, 8, 8]} y) {{
            boxes = Conv(x, a, offset)  logits = Conv(x, b, prior)  scores = Sigmoid(logits)
            joined = Concat<axis=1>(boxes, scores)  {tail} }}""",
        a=weights(4, 16, 1, 1, scale=10),
        offset=np.full(4, offset, np.float32),
        one=np.array([1]),
        b=weights(classes, 16, 1, 1, scale=0.3),
        prior=np.full(classes, bias, np.float32),
    )


def classifier(scale, offset):
    graph = "(float[1,64] x) => (float[1,100] y) { y = Gemm<transB=1>(x, w, b) }"
    return build(graph, w=weights(100, 64, scale=scale), b=np.full(100, offset, np.float32))


def boxes_and_a_score(size, prior):
    """The score is one channel of many, and hardly varies."""
    return build(
        """(float[1,16] x) => (float[1,21] y) {
            boxes = Gemm(x, a, offset)  logit = Gemm(x, b, prior)  score = Sigmoid(logit)
            joined = Concat<axis=1>(boxes, score)  y = Identity(joined) }""",
        a=weights(16, 20, scale=size / 50),
        offset=np.full(20, size, np.float32),
        b=np.full((16, 1), 0.02, np.float32),
        prior=np.full(1, prior, np.float32),
    )


DESTROYED = {
    "scores beside boxes": detector(),
    "one faint class": detector(1, -8),
    "channels last": detector(tail="y = Transpose<perm=[0,2,3,1]>(joined)", shape=[1, 8, 8, 84]),
    "fields on a middle axis": detector(1, tail="y = Unsqueeze(joined, one)", shape=[1, 1, 5, 8, 8]),
    "a score of two values": detector(1, offset=240),
    "logits with an offset": classifier(0.001, -10),
    "a high score that becomes 0": boxes_and_a_score(600, 1),
    "a low score that becomes 0": boxes_and_a_score(600, -1),
    "a score that becomes 0 or one step": boxes_and_a_score(215, 0),
}


@pytest.mark.parametrize("name", DESTROYED)
def test_a_destroyed_output_fails_and_its_culprit_comes_first(opsieve, name):
    write_case(opsieve.zoo / "net", DESTROYED[name], 8)
    run = quant(opsieve, "zoo", "--target", "int8")
    result = run.result()
    assert (run.code, result["status"]) == (1, "mismatch")
    assert run.snr() > 25
    guilty = "Gemm_y" if "logits" in name else "Concat_joined"
    assert result["details"]["layers"][0]["name"] == guilty
    assert result["stage"] == "compare"
    assert f"the layer that destroys it is '{guilty}'" in result["message"]


@pytest.mark.parametrize(
    ("tail", "words"),
    [
        ("float[1,3] y) { y = Gemm(x, w, b)", "about its mean"),
        ("float[1,8] z, int64[1,1] y) { z = Relu(x)  s = Gemm(x, w, b)  y = ArgMax<axis=1>(s)", "it is always"),
    ],
)
def test_a_lost_regression_or_arg_max_fails(opsieve, tail, words):
    model = build(f"(float[1,8] x) => ({tail} }}", w=weights(8, 3, scale=0.05), b=np.full(3, 1000, np.float32))
    write_case(opsieve.zoo / "net", model, 16)
    result = quant(opsieve, "zoo", "--target", "int8", "--no-remedies").result()
    assert result["status"] == "mismatch"
    assert words in result["message"] or "common offset" in result["message"]


def test_classes_that_never_fire_are_no_alarm(opsieve):
    g = Graph(x=(1, 16, 8, 8))
    prior = np.where(np.arange(80) < 2, 0, -9).astype(np.float32)
    write_case(opsieve.zoo / "net", g.model(g("Sigmoid", g("Conv", "x", g.normal(80, 16, 1, 1, scale=0.2), prior))), 8)
    assert quant(opsieve, "zoo", "--target", "int8").code == 0


def test_top_1_is_a_gate(opsieve):
    write_case(opsieve.zoo / "net", classifier(0.02, -10), 64)
    agreement = quant(opsieve, "zoo", "--target", "int8").result()["metrics"]["top1_agreement"]
    assert 0.5 < agreement < 1
    codes = [quant(opsieve, "zoo", "--target", "int8", "--min-top1", str(least)).code for least in (50, 100)]
    assert codes == [0, 1]
    write_case(opsieve.folder / "other" / "net", detector(), 1)
    assert quant(opsieve, "other", "--target", "int16", "--min-top1", "50").result()["status"] == "unjudged"


def test_a_remedy_works_when_it_is_typed(opsieve):
    write_case(opsieve.zoo / "net", detector(), 8)
    narrow = ("zoo", "--target", "chip")
    targets = {"chip": {"extends": "int16", "activations": {"bits": [8, 16]}, "weights": {"bits": [8]}}}
    result = quant(opsieve, *narrow, targets=targets).result()
    *useless, remedy = result["details"]["remedies"]
    assert (remedy["options"], remedy["works"]) == ("--output-bits 16", True)
    assert [other["works"] for other in useless] == [False] * 4
    assert f"Remedy: --output-bits 16 gives {remedy['snr_db']:.1f} dB" in result["message"]
    mended = quant(
        opsieve, *narrow, *remedy["options"].split(), "--min-snr", f"{remedy['snr_db'] - 0.01}", targets=targets
    )
    assert mended.code == 0
    assert "on one with 16 bits" in quant(opsieve, "zoo", "--target", "int8").result()["message"]


# It shifts the rounding of the first layer by a hair, and halves the sums of one other.
PLANTS = """
    def plant(tensor, op, steps):
        for place, node in enumerate(model.graph.node):
            if node.name == tensor + "_quantized":
                step = next(numpy_helper.to_array(x) for x in model.graph.initializer if x.name == node.input[1])
                amount = np.float32(step * steps if op == "Add" else steps)
                model.graph.initializer.append(numpy_helper.from_array(amount, tensor + op))
                changed = helper.make_node(op, [node.input[0], tensor + op], [tensor + op + "_planted"])
                node.input[0] = changed.output[0]
                return model.graph.node.insert(place, changed)
    plant("{first}", "Add", 0.01)
    plant("{wrong}", "Mul", 0.9)
"""


def test_with_a_tie_accepted_a_fault_in_any_one_layer_is_named(opsieve):
    write_case(opsieve.zoo / "net", small_net(), 4)
    arguments = ("zoo", "--target", "int8", "-b")
    exact = quant(opsieve, *arguments, EXACT_ORT).result()["details"]["bit_true"]["layers"]
    assert {layer["verdict"] for layer in exact} == {"exact"}
    first, *others = (layer for layer in exact if layer["op"] != "QuantizeLinear")

    def planted(wrong, *options):
        backend = editing_backend(opsieve, PLANTS.format(first=first["tensor"], wrong=wrong))
        return quant(opsieve, *arguments, backend, *options)

    assert planted(None, "--accept-ties").code == 0
    tied = planted(None)
    assert (tied.code, tied.result()["details"]["bit_true"]["cause"]) == (1, "ties")
    assert opsieve("accept", "out", "--expect", "known.jsonc").code == 0
    assert planted(None, "--expect", "known.jsonc").code == 0
    assert planted(others[-1]["tensor"], "--expect", "known.jsonc").code == 1
    assert len(others) >= 4
    for layer in others:
        run = planted(layer["tensor"], "--accept-ties")
        found = run.result()["details"]["bit_true"]
        assert (run.code, found["layer"]) == (1, layer["name"])
        assert [own["name"] for own in found["layers"] if own["verdict"] == "wrong"] == [layer["name"]]
    assert run.snr() < found["simulator_snr_db"] - 3
    reproducer = run.folder / run.result()["artifacts"]["reproducer"]
    assert [output.name for output in onnx.load(reproducer / "model.onnx").graph.output] == [layer["tensor"]]
    assert [opsieve("replay", reproducer, *more).code for more in ((), ("-b", EXACT_ORT))] == [1, 0]


@pytest.mark.parametrize(("factor", "words"), [(1.015, "no rounding"), (2, "whole model")])
def test_ties_do_not_hide_a_fault_that_only_the_whole_model_shows(opsieve, factor, words):
    write_case(opsieve.zoo / "net", small_net(), 4)
    whole = f"""
    if len(model.graph.output) == 1 and any(node.name == "classifier" for node in model.graph.node):
        output = model.graph.node[-1].output
        model.graph.initializer.append(numpy_helper.from_array(np.float32({factor}), "factor"))
        model.graph.node.append(helper.make_node("Mul", ["right", "factor"], [output[0]]))
        output[0] = "right"
    """
    backend = editing_backend(opsieve, PLANTS.format(first="second_out", wrong=None) + whole)
    result = quant(opsieve, "zoo", "--target", "int8", "-b", backend, "--accept-ties").result()
    assert result["status"] == "mismatch"
    assert words in result["message"]
