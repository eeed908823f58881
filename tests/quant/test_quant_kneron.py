"""Kneron's configuration, and its reports."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from quant_helpers import EXACT_ORT, quant, samples_for, small_net

EXAMPLE = Path(__file__).parents[2] / "examples/quant"
PLATFORMS = {"520": {"extends": "int8"}, "720": {"extends": "example-npu"}}


@pytest.fixture
def cases(opsieve):
    for seed, name in enumerate(("vision/one", "vision/two", "audio/one")):
        folder = opsieve.folder / "cases" / name / "input"
        for purpose, count in (("knerex_input", 2), ("simulator_input", 3)):
            (folder / purpose).mkdir(parents=True)
            for n, sample in enumerate(samples_for(small_net(), count, seed=count)):
                np.savetxt(folder / purpose / f"{n}.txt", sample["x"].transpose(0, 2, 3, 1).ravel())
        onnx.save(small_net(seed=seed), folder / "net.origin.onnx")
    return opsieve.folder / "cases"


def kneron(opsieve, *arguments, **sections):
    config = {"tag": "t", "path": {"cases": "cases", "report": "reports"}, "mode_run": {"float": True, "520": True}}
    (opsieve.folder / "kneron.json").write_text("// A comment\n" + json.dumps(config | sections, indent=1))
    shutil.rmtree(opsieve.folder / "reports", ignore_errors=True)
    return quant(opsieve, "--kneron-config", "kneron.json", *arguments, targets=PLATFORMS)


def report(opsieve, ending):
    (path,) = (opsieve.folder / "reports").glob(f"run_*_{ending}")
    return {row["case"]: row for row in csv.DictReader(path.read_text().splitlines())}


def test_the_example_runs_and_writes_its_reports(opsieve, cases):
    shutil.copytree(EXAMPLE / "kneron", opsieve.folder, dirs_exist_ok=True)
    config = opsieve.folder / "regression.json"
    config.write_text(config.read_text().replace("USE_YOUR_OWN", "cases"))
    arguments = ("quant", "--kneron-config", config, "--config", EXAMPLE / "opsieve.jsonc", "vision", "-j", 1)
    with opsieve.start(*arguments, env={"PATH": os.defpath, "regression_timestamp": "20260101_000000"}) as process:
        assert "Warning" not in "".join(process.communicate())
    assert process.returncode == 0
    names = ["520_snr.csv", "720_snr.csv", "bias_adjust_snr.csv", "regression.info", "status.csv"]
    assert sorted(path.name for path in opsieve.folder.glob("reports/run*")) == [
        f"run_20260101_000000_nightly_{name}" for name in names
    ]
    status = report(opsieve, "status.csv")
    assert list(status) == ["vision/one", "vision/two"]
    stages = ("decompose", "bias_adjust", "snr", "estimate")
    assert {status["vision/one"][f"720/{stage}"] for stage in stages} == {"pass"}
    snr = report(opsieve, "720_snr.csv")["vision/two"]
    assert list(snr) == ["case", "SNR_720_scaled", "SNR_720decomp", "SNR_720-wqbi"]
    assert 20 < float(snr["SNR_720_scaled"]) < 60 < float(snr["SNR_720decomp"])
    assert report(opsieve, "bias_adjust_snr.csv")["vision/two"]["SNR_720-wqbi"] == snr["SNR_720-wqbi"]
    info = next(opsieve.folder.glob("reports/*.info")).read_text()
    assert all(words in info for words in ("host: ", str(cases), "520 against 520decomp", '"mmse"'))


def test_settings_imply_others(opsieve, cases):
    def modes(run):
        return [result["variant"]["mode"] for result in run.results]

    run = kneron(opsieve, "audio", mode_run={"520wq": True, "720": False}, compiler_piano={"model_optimize": "wqbi"})
    assert modes(run) == ["wq", "wqbi"]
    assert "no float side" in run.text
    assert list(report(opsieve, "520_snr.csv")["audio/one"])[1] == "SNR_520-wqbi"
    assert "has no headline SNR" in kneron(opsieve, "audio", mode_run={"520dq": True}).text
    assert list(opsieve.folder.glob("reports/*snr.csv")) == []

    bandwidths = {"720": {"GETW_bandwidth_GB/s": 0.001}}
    only = {"only_ip_evaluator": True, "csim": True}
    run = kneron(opsieve, "audio", mode_run={"720": True}, module_run=only, ip_evaluator=bandwidths)
    assert (modes(run), run.result()["details"]["estimate"]["bound"]) == (["estimate"], "weights")
    assert report(opsieve, "status.csv")["audio/one"]["720/estimate"] == "pass"


def test_keys_choose_samples_widths_columns_and_dumps(opsieve, cases):
    knerex = {"weight_bitwidth_mode": "mixbw", "model_in_bitwidth_mode": "int16", "dump_level": "10"}
    dynasty = {"regression_input": "default", "input_shape": "channel_last", "round_mode": 1}
    modes = {"720": True, "720wq": True}
    run = kneron(opsieve, "audio", mode_run=modes, knerex=knerex, dynasty=dynasty, snr={"report_snr_col": ["720wq"]})
    result = run.result(mode="scaled")
    assert [found["count"] for found in result["details"]["samples"].values()] == [2, 1]
    assert run.layer("x", mode="scaled")["bits"] == 16
    assert 0 < result["details"]["mixed"]["wide_share"] <= 0.2
    assert ("graphopt" in result["artifacts"], "decomp" in result["artifacts"]) == (True, False)
    assert run.json["targets"]["720"]["rounding"] == "half_away"
    assert list(report(opsieve, "720_snr.csv")["audio/one"]) == ["case", "SNR_720wq"]


def test_the_keys_of_ranges_decide_what_is_clipped(opsieve, cases):
    values = np.random.default_rng(0).laplace(size=(2, 768))
    for n, sample in enumerate(values):
        np.savetxt(cases / f"audio/one/input/knerex_input/{n}.txt", sample)

    def reach(**knerex):
        run = kneron(opsieve, "audio", mode_run={"720": True}, knerex=knerex)
        tensors = json.loads((run.folder / run.result()["artifacts"]["parameters"]).read_text())["tensors"]
        (x,) = (tensor for tensor in tensors if tensor["name"] == "x")
        return x["step"] * 2 ** (x["bits"] - 1)

    def kept(share):
        return pytest.approx(np.quantile(np.abs(values), share), rel=0.05)

    assert reach(percentage=0.9) == kept(0.9)
    assert reach(percentage=0.9, percentage_16b=0.97, datapath_bitwidth_mode="int16") == kept(0.97)
    searched = {"datapath_range_method": "mmse", "percentile": 0.1}
    assert reach(**searched, outlier_factor=1) < reach(**searched, outlier_factor=1000)
    assert "16 bits must keep" in kneron(opsieve, knerex={"percentage": 0.99, "percentage_16b": 0.9}).text


def test_a_failed_gate_stands_in_the_status_beside_its_remedy(opsieve, cases):
    run = kneron(opsieve, "audio", "--min-snr", 55, mode_run={"720": True})
    assert run.result()["details"]["remedies"]
    assert report(opsieve, "status.csv")["audio/one"]["720/snr"] == "mismatch"


def test_csim_matches_bits_on_the_back_end_given(opsieve, cases):
    shutil.copy(cases / "vision/one/input/net.origin.onnx", cases / "vision/one/second.origin.onnx")
    run = kneron(opsieve, "one", "-b", EXACT_ORT, module_run={"csim": True})
    status = report(opsieve, "status.csv")
    assert (status["audio/one"]["520/compile"], status["audio/one"]["520/bit_true"]) == ("pass", "pass")
    assert (run.code, status["vision/one"]["520/decompose"]) == (1, "error")
    assert "one source .onnx" in status["vision/one"]["message"]


def test_skip_success_goes_by_content(opsieve, cases):
    def reused(*arguments, skip=True):
        run = kneron(opsieve, "vision", *arguments, mode_run={"520": True}, regression={"skip_success": skip})
        assert len(report(opsieve, "status.csv")) == 2
        return [result["cached"] for result in run.results]

    assert [reused(), reused(), reused(skip=False)] == [[False, False], [True, True], [False, False]]
    onnx.save(small_net(seed=9), cases / "vision/two/input/net.origin.onnx")
    assert reused() == [True, False]
    assert [reused("--min-snr", 99), reused("--min-snr", 99)] == [[False, False]] * 2


def test_all_mistakes_come_at_once_and_nothing_is_written(opsieve):
    (opsieve.folder / "nested_a.json").write_text('{"deeper": "nested_b.json"}')
    (opsieve.folder / "nested_b.json").write_text('{"again": "nested_a.json"}')
    run = kneron(
        opsieve,
        tag="USE_YOUR_OWN",
        path={"cases": "nowhere", "report": "reports", "internal": "/opt/tools"},
        mode_run={"520": True, "630decomp": True},
        module_run={"csim": True, "export_PLD_binary": True, "piano_dynasty": "yes"},
        knerex={
            "bitwidth_mode": "int8",
            "datapath_bitwidth_mode": "int16",
            "weight_bitwidth_mode": "mix_interleave_8",
            "percentle": 0.01,
        },
        snr="nested_a.json",
        dynasty="nested_gone.json",
        repo={"url": "x"},
    )
    assert run.code == 2
    for words in (
        "kneron.json:3: 'tag' still holds the placeholder",
        "nowhere, which is not a folder",
        "no target named '630'",
        "'module_run.csim' is on, but its tool is missing",
        "'module_run.export_PLD_binary' needs Kneron's closed tools",
        "'path.internal' needs Kneron's closed tools",
        'must be true or false, not "yes"',
        "'knerex.bitwidth_mode' has been removed",
        "the 520 has no int16",
        "target '520' has no 16-bit activations",
        "mix_interleave_8",
        "including nested_a.json makes a cycle",
        "nested_gone.json",
        "did you mean 'knerex.percentile'?",
        "'repo' is obsolete",
    ):
        assert words in run.text
    assert [path.name for path in opsieve.folder.iterdir() if path.is_dir()] == ["tmp"]


def test_a_syntax_error_is_the_only_mistake_named(opsieve):
    (opsieve.folder / "kneron.json").write_text('{"mode_run": {"520": true}\n "tag": "t"}')
    run = quant(opsieve, "--kneron-config", "kneron.json", targets=PLATFORMS)
    assert (run.code, run.text.startswith("error: kneron.json:2: not valid JSON")) == (2, True), run.text
