"""`opsieve fuzz`."""

import json
import signal
import subprocess
import sys

import onnx
import pytest
from disturbing import outcome_of, words
from models import Noise, build
from results_schema import check_results
from waiting import wait_until

# Their outputs are random or text, or they belong to training, so the oracle has no answer.
WITHOUT_SEED = {"Bernoulli", "ImageDecoder", "Multinomial", "RegexFullMatch"}
WRONG_RELU = {"op": "Relu", "effect": 1.5}


def fuzz(opsieve, *options, out="out"):
    outcome = outcome_of(opsieve, "fuzz", *options, out=out)
    assert outcome.json, outcome.stderr
    check_results(outcome.json)
    return outcome


def findings(outcome, kind=None):
    """By case id. Without a kind, those that are bugs."""
    found = {r["case"]: r["details"]["finding"] | {"result": r} for r in outcome.results if r["kind"] == "finding"}
    return {case: one for case, one in found.items() if (one["kind"] == kind if kind else one["kind"] != "missing")}


def tally(outcome):
    (own,) = outcome.json["fuzz"]
    return own


def test_every_op_of_the_specification_has_a_valid_seed(opsieve):
    listing = opsieve("fuzz", "--list")
    seeded = {op for line in listing.stdout.splitlines() for op in line.split()[1].split("+")}
    ops = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert "Warning" not in listing.stderr
    assert {op for op in ops - seeded if not op.startswith(("Random", "String"))} == WITHOUT_SEED


def test_a_right_back_end_raises_no_alarm_and_leaves_little_in_the_store(opsieve):
    run = fuzz(opsieve, "-b", "oracle", "--count", "3000")
    assert run.code == 0, run.stdout
    assert tally(run)["tried"] == 3000
    assert tally(run)["judged"] > 2000
    assert len(tally(run)["mutations"]) == 17
    assert {result["kind"] for result in run.results} == {"seed"}
    assert not (opsieve.folder / "out/reproducers").exists()


def test_real_bugs_come_with_their_change_their_pass_and_a_script(opsieve):
    run = fuzz(opsieve, "-k", "rms_norm_llama or pad_MaxPool", "--count", "700")
    bugs = findings(run).values()
    assert run.code == 1
    assert any(one["pass"] == "Pad_Fusion" and one["ops"] == ["MaxPool", "Pad"] and not one["changes"] for one in bugs)
    assert sum(one["pass"] == "Pad_Fusion" and one["kind"].startswith("wrong") for one in bugs) == 1
    (exponent,) = (one for one in bugs if one["triggers"] == ["the value of Pow's operand 1"])
    assert exponent["pass"] == "SimplifiedLayerNormFusion"
    assert exponent["changes"][0] in exponent["result"]["message"]
    assert [node.op_type for node in onnx.parser.parse_model(exponent["graph"]).graph.node][:2] == ["Pow", "ReduceMean"]

    folder = opsieve.folder / "out" / exponent["result"]["artifacts"]["reproducer"]
    assert subprocess.run([sys.executable, "reproduce.py"], cwd=folder, check=False).returncode == 1
    assert opsieve("replay", folder).code == 1
    assert opsieve("replay", folder, "-b", "onnxruntime:optimize=none").code == 0
    assert "SimplifiedLayerNormFusion" in opsieve("show", exponent["result"]["case"]).stdout
    kinds = [
        findings(run).get(r["case"], {"kind": "missing"})["kind"]
        for c in run.json["causes"]
        for r in run.results
        if r["cause"] == c["id"]
    ]
    order = ["wrong outputs", "wrong on edge values", "crash or hang", "error", "empty tensor", "missing"]
    assert kinds == sorted(kinds, key=order.index)


@pytest.mark.parametrize(
    ("seed", "title"),
    [
        ("cast_through_6", "Cast+Cast: wrong bool values"),
        ("times_reciprocal", "is not a graph input, initializer, or output"),
        ("Clip- and not _", "Clip: wrong i64 values"),
    ],
)
def test_single_changes_reach_bugs_that_need_a_type_or_an_order(opsieve, seed, title):
    bugs = findings(fuzz(opsieve, "-k", seed, "--count", "200")).values()
    assert any(title in one["title"] for one in bugs)


def test_one_fault_in_many_patterns_is_one_cause_of_one_node(opsieve):
    run = fuzz(
        opsieve, "-b", opsieve.backend(WRONG_RELU), "-k", "Relu and not LeakyRelu and not PRelu", "--count", "25"
    )
    (bug,) = findings(run, "wrong outputs").values()
    assert bug["result"]["op"] == "Relu"
    assert tally(run)["failed"] > 5


def test_the_same_count_gives_the_same_findings_on_any_number_of_jobs(opsieve):
    runs = [
        fuzz(opsieve, "-k", "Pad", "--count", "500", "-j", jobs, "--store", jobs, out=f"out{jobs}") for jobs in "12"
    ]
    first, second = (
        {case: one["graph"] for case, one in findings(run).items() if one["kind"] != "empty tensor"} for run in runs
    )
    assert first
    assert first == second
    assert tally(runs[0])["positions"] == tally(runs[1])["positions"]


def test_a_later_run_goes_on_where_the_last_one_stopped(opsieve):
    options = ("-b", "oracle", "-k", "gelu", "--count")
    fuzz(opsieve, *options, "130")
    assert (
        tally(fuzz(opsieve, *options, "170"))["positions"]
        == tally(fuzz(opsieve, *options, "300", "--no-cache"))["positions"]
    )


@pytest.mark.full
def test_the_causes_of_selected_seeds_stay_until_they_are_fixed(opsieve):
    first = fuzz(opsieve, "-k", "rms_norm", "--count", "400")
    assert findings(first)
    assert opsieve("accept", "out", "--expect", "known.jsonc").code == 0
    later = fuzz(opsieve, "-k", "rms_norm", "--count", "1")
    assert findings(later).keys() >= findings(first).keys()
    # Other graphs show some of the same causes, in other ways.
    fuzz(opsieve, "-k", "rms_norm", "--count", "400", "--store", "other")
    next((opsieve.folder / "other/fuzz").iterdir()).write_text(
        json.dumps({"format": 1, "positions": tally(first)["positions"], "findings": {}})
    )
    again = fuzz(opsieve, "-k", "rms_norm", "--count", "400", "--store", "other", "--expect", "known.jsonc")
    met_again = findings(again).keys() & findings(first).keys()
    assert met_again
    assert all(findings(again)[case]["result"]["expected"] for case in met_again)


def test_a_nightly_run_is_red_only_for_a_new_cause(opsieve):
    options = ("-k", "Relu or Tanh", "--count", "40")
    fuzz(opsieve, "-b", opsieve.backend(WRONG_RELU, name="chip"), *options)
    assert opsieve("accept", "out", "--expect", "known.jsonc").code == 0
    options += ("--expect", "known.jsonc", "--no-cache")
    again = fuzz(opsieve, "-b", opsieve.backend(WRONG_RELU, name="chip"), *options, "--store", "another machine")
    assert again.code == 0, again.stdout

    worse = fuzz(opsieve, "-b", opsieve.backend(WRONG_RELU, {"op": "Tanh", "effect": "crash"}, name="chip"), *options)
    assert [result["op"] for result in worse.results if not result["expected"]] == ["Tanh"]

    mended = fuzz(opsieve, "-b", opsieve.backend(name="chip"), *options)
    assert sorted(case.split("-")[0] for case in tally(mended)["fixed"]) == ["Relu", "Tanh"]
    assert "stale_expectations" not in mended.json


@pytest.mark.parametrize(("effect", "status"), [("crash", "crash"), ("hang", "timeout"), ("refuse", "unsupported")])
def test_a_back_end_that_fails_on_everything_has_one_cause(opsieve, effect, status):
    backend = opsieve.backend(f"def before(node): fake_backend.strike('{effect}')")
    run = fuzz(opsieve, "-b", backend, "--budget", "1h", "--timeout", "1")
    assert [cause["status"] for cause in run.json["causes"]] == [status]
    assert "even the simplest graphs fail" in words(run)


def test_what_a_back_end_lacks_is_listed_apart_from_its_bugs(opsieve):
    run = fuzz(
        opsieve,
        "-b",
        opsieve.backend({"op": "Sinh", "effect": "refuse"}, {"op": "Cosh", "effect": "refuse"}),
        "-k",
        "Sinh- or Cosh-",
        "--count",
        "4",
    )
    assert sorted(one["title"] for one in findings(run, "missing").values()) == ["Cosh", "Sinh"]
    assert len(run.json["causes"]) == 1
    assert not findings(run)


def test_a_narrow_type_is_one_cause_and_the_search_goes_on_in_it(opsieve):
    run = fuzz(opsieve, "-b", "openvino", "-k", "Cast_double or Cast_int64", "--count", "12")
    titles = [one["title"] for one in findings(run).values()]
    assert sum("set compute=f32" in title for title in titles) == 1
    assert sum("set ints=32" in title for title in titles) == 1


def test_a_zoo_s_groups_are_seeds_at_small_sizes_and_findings_join_a_suite(opsieve):
    text = "(float[1,128,768] x) => (float[1,128,768] y) { m = MatMul(x, w)  s = Softsign(m)  y = Cos(s) }"
    chip = opsieve.add(mine=build(text, w=Noise()(768, 768))).backend(
        {"op": "Cos", "fed_by": ["Softsign"], "effect": 2}
    )
    run = fuzz(opsieve, "zoo", "-b", chip, "--count", "8")
    (bug,) = findings(run).values()
    assert bug["ops"] == ["Cos", "Softsign"]
    assert bug["seed"].startswith("mine/")
    assert "768" not in bug["graph"]

    assert opsieve("extract", "out/reproducers", "-o", "suite").code == 0
    assert (
        outcome_of(opsieve, "ops", "suite", "--depth", "2", "-b", chip, out="regressions").result("Softsign+Cos")[
            "status"
        ]
        == "mismatch"
    )


def test_shards_share_out_the_seeds_and_merge_their_causes(opsieve):
    options = ("-b", opsieve.backend(WRONG_RELU), "-k", "Relu and not LeakyRelu and not PRelu", "--count", "8")
    first, second = (
        fuzz(opsieve, *options, "--shard", f"{i}/2", "--store", f"store{i}", out=f"shard{i}") for i in (1, 2)
    )
    assert not tally(first)["positions"].keys() & tally(second)["positions"].keys()
    merged = outcome_of(opsieve, "merge", "shard1", "shard2", out="out")
    assert tally(merged)["tried"] == 16
    (bug,) = findings(merged, "wrong outputs").values()
    assert (opsieve.folder / "out" / bug["result"]["artifacts"]["reproducer"] / "model.onnx").exists()


def test_an_interrupted_search_keeps_what_it_has_found(opsieve):
    with opsieve.start("fuzz", "-k", "pad_MaxPool", "--budget", "1h", "-o", "out") as process:
        wait_until(
            lambda: (
                list(opsieve.folder.glob("out*/reproducers/Pad_Fusion*/README.md"))
                or list(opsieve.folder.glob(".out*/**/README.md"))
            )
        )
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert json.loads((opsieve.folder / "out/results.json").read_text())["unfinished"]
    later = fuzz(opsieve, "-k", "pad_MaxPool or Pad_Fusion", "--count", "1")
    assert min(tally(later)["positions"].values()) > 1


def test_a_damaged_record_of_the_search_is_a_warning(opsieve):
    options = ("-b", "oracle", "--count", "5")
    fuzz(opsieve, *options)
    (record,) = opsieve.folder.glob(".opsieve/fuzz/*.json")
    record.write_text(record.read_text()[:40])
    run = fuzz(opsieve, *options)
    assert run.code == 0
    assert "is damaged, so the search on oracle starts again" in words(run)
