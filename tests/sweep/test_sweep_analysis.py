"""What a sweep concludes from errors that are planted, and the two examples on real tools."""

import itertools
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sweeping import CAPTURE, column, csv_rows, metric, sweep, with_results

ROOT = Path(__file__).resolve().parents[2]
GRID = {"phase": ["fwd", "bwd", "wu"], "tile": [8, 16, 32, 64], "size": [1, 2, 3]}
FMA = {4: (12, 12.5), 8: (12, 8.3), 12: (12, 6.2), 1: (48, 48)}


def run(opsieve, axes, pair_at, *options, **comparison):
    """`pair_at` gives the estimate and the measurement of a point."""
    for point in itertools.product(*axes.values()):
        (opsieve.folder / "_".join(map(str, point))).write_text("estimated {} took {}\n".format(*pair_at(*point)))
    spec = {"benchmarks": {"b": ["cat"]}, "axes": axes, "arguments": ["_".join(f"{{{axis}}}" for axis in axes)]}
    spec |= {"capture": CAPTURE["capture"], "compare": [CAPTURE["compare"][0] | comparison]}
    outcome = sweep(opsieve, spec, *options)
    return outcome, outcome.json["sweep"]["compare"][0]


def test_regret_charges_a_tie_with_its_worst_plan(opsieve):
    outcome, found = run(opsieve, {"k": list(FMA)}, FMA.get)
    (problem,) = found["regret"]["problems"]
    assert (problem["pick"]["point"], problem["best"]["point"], problem["ties"]) == ("b k=4", "b k=12", 3)
    assert found["regret"]["worst"] == pytest.approx(12.5 / 6.2)
    assert found["rank_correlation"] == pytest.approx(0.6**0.5)
    assert "Regret 2.02x" in outcome.stdout
    assert run(opsieve, {"k": list(FMA)}, FMA.get, best="highest")[1]["regret"]["worst"] == 1


def test_regret_is_within_each_problem(opsieve):
    pairs = {("fwd", 1): (1, 1), ("fwd", 2): (2, 2), ("wu", 1): (10, 30), ("wu", 2): (20, 10)}
    axes = {"phase": ["fwd", "wu"], "tile": [1, 2]}
    regret = run(opsieve, axes, lambda *point: pairs[point], per=["phase"])[1]["regret"]
    assert [(p["problem"], p["regret"]) for p in regret["problems"]] == [("b phase=wu", 3), ("b phase=fwd", 1)]
    regret = run(opsieve, axes, lambda *point: pairs[point])[1]["regret"]
    assert (regret["worst"], regret["by_axis"]["tile"]["worst"]) == (1, 3)


def test_the_axis_behind_the_error_is_named_and_corrected(opsieve):
    def pair_at(phase, tile, size):
        return tile * size, tile * size * (6 if phase == "wu" else 2)

    _, found = run(opsieve, GRID, pair_at)
    (explanation,) = found["explained_by"]
    assert (explanation["axes"], explanation["share"]) == (["phase"], pytest.approx(1))
    assert explanation["values"][0] == {"value": "phase=wu", "points": 12, "ratio": pytest.approx(6)}
    correction = found["correction"]
    assert list(correction["multipliers"]) == ["phase"]
    assert correction["scale"] * correction["multipliers"]["phase"]["wu"] == pytest.approx(6)
    assert correction["held_out"]["mean_error"] == pytest.approx(1)


def planted(opsieve, factor_at, axes=GRID):
    """The measurement is the estimate times a factor of the phase and the tile."""
    return run(opsieve, axes, lambda phase, tile, size: (1000 * size, round(1000 * size * factor_at(phase, tile))))


def one_bad_pair(phase, tile):
    return 5 if (phase, tile) == ("wu", 32) else 1


def printed_factors(outcome):
    return {at: float(factor) for at, factor in re.findall(r"f\((\w+=.*)\) = (\S+)$", outcome.stdout, re.M)}


def test_one_axis_gets_the_whole_factor_for_each_value(opsieve):
    outcome, _ = planted(opsieve, lambda phase, tile: {"fwd": 1, "bwd": 2.5, "wu": 6}[phase])
    assert "Correction measured = f(phase) * estimate\n" in outcome.stdout
    assert printed_factors(outcome) == {"phase=fwd": 1, "phase=bwd": 2.5, "phase=wu": 6}
    assert "| phase=fwd | 1 |\n| phase=bwd | 2.5 |\n| phase=wu | 6 |\n" in (opsieve.folder / "out/index.md").read_text()


def test_an_error_that_needs_two_axes_is_blamed_on_both_and_corrected(opsieve):
    outcome, found = planted(opsieve, one_bad_pair)
    assert found["explained_by"][0]["values"][0]["value"] == "phase=wu tile=32"
    assert [blamed["axes"] for blamed in found["blamed"]] == [["phase", "tile"]]
    assert "Correction measured = f(phase, tile) * estimate\n" in outcome.stdout
    cells = itertools.product(GRID["phase"], GRID["tile"])
    assert printed_factors(outcome) == {f"phase={p}, tile={t}": one_bad_pair(p, t) for p, t in cells}
    correction = found["correction"]
    (interaction,) = correction["interactions"]
    assert interaction["axes"] == ["phase", "tile"]
    assert correction["scale"] * interaction["multipliers"]["wu"]["32"] == pytest.approx(5)
    assert correction["held_out"]["mean_error"] == pytest.approx(1, abs=0.02)


def test_a_small_error_behind_a_large_one_is_blamed_and_corrected(opsieve):
    def truth(phase, tile):
        return (20 if phase == "wu" else 1) * (1.1 if tile == 8 else 1)

    outcome, found = planted(opsieve, truth)
    assert [blamed["axes"] for blamed in found["blamed"]] == [["phase"], ["tile"]]
    assert "tile explains 100% of the rest" in outcome.stdout
    scale = float(re.search(r"measured = (\S+) \* f\(phase\) \* f\(tile\) \* estimate", outcome.stdout)[1])
    f = printed_factors(outcome)
    for phase, tile in itertools.product(GRID["phase"], GRID["tile"]):
        assert scale * f[f"phase={phase}"] * f[f"tile={tile}"] == pytest.approx(truth(phase, tile), rel=2e-3)


def test_a_pair_takes_the_place_of_its_own_axis(opsieve):
    outcome, found = planted(opsieve, lambda phase, tile: (50 + 25 * (tile == 8)) if phase == "wu" else 1)
    assert [blamed["axes"] for blamed in found["blamed"]] == [["phase"], ["phase", "tile"]]
    assert "Correction measured = f(phase, tile) * estimate\n" in outcome.stdout
    assert printed_factors(outcome)["phase=wu, tile=8"] == 75


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_error_is_corrected_on_the_axes_that_are_blamed(opsieve, seed):
    noise = random.Random(seed)
    _, found = planted(opsieve, lambda *point: one_bad_pair(*point) * noise.lognormvariate(0, 0.25))
    assert [blamed["axes"] for blamed in found["blamed"]] == [["phase", "tile"]]
    assert [interaction["axes"] for interaction in found["correction"]["interactions"]] == [["phase", "tile"]]
    assert found["correction"]["multipliers"] == {}


def test_an_overhead_replaces_the_axes_that_stood_in_for_it(opsieve):
    outcome, _ = run(opsieve, GRID, lambda p, tile, size: (tile * size, (tile * size + 50) * (6 if p == "wu" else 2)))
    assert "Correction measured = f(phase) * (estimate + 50)\n" in outcome.stdout
    assert printed_factors(outcome) == {"phase=fwd": 2, "phase=bwd": 2, "phase=wu": 6}
    assert "no factor for tile with size: the offset does as well" in outcome.stdout


def test_rounding_earns_no_power_or_offset(opsieve):
    outcome, _ = run(
        opsieve, GRID, lambda p, tile, size: (e := size * (100 + tile), e * (40 if p == "wu" else 11) // 10)
    )
    assert "Correction measured = f(phase) * estimate\n" in outcome.stdout


def test_of_many_factors_the_terminal_has_those_that_stand_out_and_the_report_all(opsieve):
    axes = {"phase": ["fwd"], "tile": list(range(30)), "size": [1, 2]}
    outcome, _ = planted(opsieve, lambda phase, tile: 7 if tile == 29 else 1, axes)
    assert next(iter(printed_factors(outcome).items())) == ("tile=29", 7)
    assert "and 6 that stand out less, in the report" in outcome.stdout
    assert (opsieve.folder / "out/index.md").read_text().count("\n| tile=") == 30


@pytest.mark.parametrize(
    ("truth", "terms"),
    [(lambda e: 2 * e + 100, (2, 50, 1)), (lambda e: 3 * e**2, (3, 0, 2))],
    ids=["overhead", "power"],
)
def test_a_correction_finds_an_overhead_or_a_power(opsieve, truth, terms):
    correction = run(opsieve, GRID, lambda phase, tile, size: (tile * size, truth(tile * size)))[1]["correction"]
    assert (correction["scale"], correction["offset"], correction["power"]) == pytest.approx(terms, rel=1e-4)


def test_noise_is_not_explained_and_no_point_helps_to_predict_itself(opsieve):
    noise = random.Random(1)
    _, found = run(opsieve, GRID, lambda *point: (1000, round(1000 * noise.lognormvariate(0, 0.5))))
    assert all(explanation["share"] < 0.3 for explanation in found["explained_by"])
    assert found["correction"]["held_out"]["mean_error"] > 1.3
    # Without the odd point the fit misses it by 16; with it, the fit misses each of the others by 16^(1/3).
    _, found = run(opsieve, {"n": [1, 2, 3, 4]}, lambda n: (10, 160 if n == 4 else 10))
    assert found["correction"]["held_out"]["mean_error"] == pytest.approx(4)


def test_an_estimate_of_zero_is_the_worst_miss(opsieve):
    outcome, found = run(opsieve, {"n": [0, 1, 2]}, lambda n: (n, 50), "--max-error", 1000)
    assert metric(outcome, "ratio")[:3] == [None, 50, 25]
    assert (found["misses"][0]["point"], found["infinite_errors"]) == ("b n=0", 1)
    assert csv_rows(opsieve.folder / "out/points.csv")[1][-1] == "inf"
    assert outcome.code == 1


@pytest.mark.parametrize(
    ("key", "met", "missed"), [("max_regret", 2.1, 2), ("min_rank_correlation", 0.7, 0.8), ("max_error", 2, 1.9)]
)
def test_a_threshold_gates_the_exit_code(opsieve, key, met, missed):
    outcome, _ = run(opsieve, {"k": list(FMA)}, FMA.get, **{key: missed})
    assert (outcome.code, column(outcome, "status")) == (1, ["pass"] * 4 + ["mismatch"])
    assert outcome.results[-1]["variant"] == {"compare": "ratio", "threshold": key}
    assert run(opsieve, {"k": list(FMA)}, FMA.get, "--" + key.replace("_", "-"), met, **{key: missed})[0].code == 0


def test_a_threshold_that_cannot_be_judged_fails(opsieve):
    outcome, _ = run(opsieve, {"k": [4, 8]}, FMA.get, min_rank_correlation=-1)
    assert outcome.code == 1
    assert "undefined" in outcome.results[-1]["message"]


def test_the_plot_puts_each_point_on_its_side_of_the_diagonal(opsieve):
    pairs = {"right": (10, 10), "low": (10, 1000), "high": (1000, 10), "zero": (0, 10)}
    _, found = run(opsieve, {"p": list(pairs)}, pairs.get)
    circles = ElementTree.parse(opsieve.folder / "out" / found["plot"]).findall("{*}circle")
    right, low, high, zero = (float(circle.get("cx")) + float(circle.get("cy")) for circle in circles)
    assert low < right < high
    assert right - low == pytest.approx(high - right, abs=0.3)
    assert zero < right
    assert circles[1][0].text == "b p=low: estimated 10, measured 1000"


class Plot:
    def __init__(self, opsieve):
        self.root = ElementTree.parse(opsieve.folder / "out/scatter.svg").getroot()
        self.circles = {circle[0].text.partition(":")[0]: circle for circle in self.root.findall("{*}circle")}
        self.texts = [text.text for text in self.root.findall("{*}text")]

    def coloured_as(self, entry):
        """The points that have the colour of this entry of the legend."""
        (key,) = (key for key, text in itertools.pairwise(self.root) if text.text == entry and key.tag.endswith("rect"))
        return {name for name, circle in self.circles.items() if circle.get("fill") == key.get("fill")}

    def outlined_as(self, entry):
        """The points that lie at the centre of such an outline."""
        paths = [path for path in self.root.findall("{*}path[{*}title]") if path[0].text.startswith(f"{entry}: ")]
        centres = {path.get("d").partition("m")[0] for path in paths}
        return {name for name, circle in self.circles.items() if f"M{circle.get('cx')} {circle.get('cy')}" in centres}


def test_the_plot_is_coloured_by_the_axis_that_is_blamed(opsieve):
    planted(opsieve, lambda phase, tile: 3 if tile == 16 else 1)
    assert Plot(opsieve).coloured_as("16") == {
        f"b phase={p} tile=16 size={s}" for p in GRID["phase"] for s in (1, 2, 3)
    }


def test_among_more_pairs_of_values_than_colours_the_bad_one_has_its_own(opsieve):
    _, found = planted(opsieve, one_bad_pair)
    plot = Plot(opsieve)
    assert found["coloured_by"] == ["phase", "tile"]
    assert "phase, tile" in plot.texts
    assert plot.coloured_as("wu, 32") == {f"b phase=wu tile=32 size={size}" for size in (1, 2, 3)}
    assert len(plot.coloured_as("others")) == 15


def test_the_plot_outlines_the_worst_miss_and_each_wrong_pick(opsieve):
    pairs = {"fwd": [(10, 30), (20, 15)], "bwd": [(40, 40), (50, 900)], "wu": [(70, 90), (60, 100)]}
    run(opsieve, {"phase": list(pairs), "plan": [0, 1]}, lambda phase, plan: pairs[phase][plan], per=["phase"])
    plot = Plot(opsieve)
    assert plot.outlined_as("worst miss") == {"b phase=bwd plan=1"}
    assert plot.outlined_as("wrong pick") == {"b phase=fwd plan=0", "b phase=wu plan=1"}
    assert {"worst miss", "wrong pick"} <= set(plot.texts)


def test_the_plot_of_right_estimates_has_no_outlines(opsieve):
    run(opsieve, {"n": [1, 2, 3]}, lambda n: (n, n))
    assert {"worst miss", "wrong pick"}.isdisjoint(Plot(opsieve).texts)


def example(opsieve, name):
    """By the manual's own command, but with one repeat."""
    (spec,) = re.findall(rf"^build/bin/opsieve sweep (\S+{name}\S+)$", (ROOT / "docs/sweep.md").read_text(), re.M)
    outcome = with_results(opsieve, ROOT / spec, "--repeats", 1)
    assert outcome.code == 0, outcome.stdout
    return outcome


def test_the_llvm_mca_example(opsieve):
    outcome = example(opsieve, "mca")
    estimates, measurements = metric(outcome, "estimate"), metric(outcome, "measured")
    assert len(estimates) == 7
    assert estimates[0] == 2 * estimates[1] >= 48
    assert min(measurements) > 0


def test_the_onednn_example(opsieve):
    outcome = example(opsieve, "onednn")
    assert len(outcome.results) == 27
    for result in outcome.results:
        log = (opsieve.folder / "out" / result["artifacts"]["log"]).read_text().partition("begin timed")[2]
        for kind in ("reorder", "convolution"):
            times = [float(line.rpartition(",")[2]) for line in log.splitlines() if f",cpu,{kind}," in line]
            assert result["metrics"][f"timed_{kind}"] == pytest.approx(sum(times))
        assert result["metrics"]["reorder"] > 0 or result["variant"]["layout"] == "nchw"
    assert outcome.json["sweep"]["compare"][0]["regret"]["choices"] == 9
