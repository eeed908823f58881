"""index.html in headless Chromium. Every test also fails on a console error, a dialog or a request."""

import json
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from conftest import TESTS, Opsieve
from models import Noise, build, chain, dense_layer
from playwright.sync_api import expect, sync_playwright
from pytorch_support import run
from quant_helpers import quant, small_net, write_case
from reporting import FAULTS, HOSTILE, faulty_run, hostile_run, shown
from sweeping import CAPTURE, sweep


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=TESTS.parent / ".deps/bin/chromium")


class Report:
    def __init__(self, page):
        self.page, self.problems, self.opened = page, [], set()
        page.set_default_timeout(15_000)
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url in self.opened or self.problems.append(request.url))

    def open(self, path, fragment=""):
        self.opened.add(path.as_uri())
        self.page.goto(f"{path.as_uri()}#{fragment}")
        self.page.locator("nav a").first.wait_for()
        return self

    def follow(self, link):
        """Clicks a link, or the first of that name, and waits for its view."""
        link = self.page.get_by_role("link", name=link, exact=True).first if isinstance(link, str) else link
        before = self.page.locator("nav a").first.element_handle()
        link.click()
        before.wait_for_element_state("hidden")
        return self

    def section(self, title):
        return self.page.locator("section", has=self.page.locator("h2", has_text=title))

    def rows(self, title):
        cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
        return self.section(title).locator("tbody tr").evaluate_all(cells)

    def column(self, title, place=0):
        return [row[place] for row in self.rows(title)]

    def linked_file(self, name):
        address = self.page.get_by_role("link", name=name, exact=True).evaluate("link => link.href")
        return Path(unquote(urlparse(address).path))

    def check_view(self):
        assert not re.search(r"undefined|\[object|\bnull\b", self.page.inner_text("body")), self.page.url
        assert "NaN" not in self.page.locator("svg").evaluate_all("all => all.map(one => one.outerHTML).join()")
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url

    def tour(self):
        """Opens every view and a case on a narrow screen, and returns the names of the tabs."""
        self.page.set_viewport_size({"width": 360, "height": 700})
        tabs = self.page.locator("nav a").all_inner_texts()
        for tab in reversed(tabs):
            self.follow(self.page.locator("nav a", has_text=re.compile(f"^{tab}$"))).check_view()
        self.follow("Results").follow(self.page.locator("tbody a[href*='view=case']").first).check_view()
        self.page.set_viewport_size({"width": 1280, "height": 720})
        return tabs


@pytest.fixture
def report(browser):
    report = Report(browser.new_page())
    yield report
    report.page.close()
    assert report.problems == []


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    opsieve = Opsieve(tmp_path_factory.mktemp("faulty"))
    return opsieve, faulty_run(opsieve, "--reproducers", "failure"), opsieve.folder / "out/index.html"


def test_three_clicks_lead_from_the_overview_to_a_reproducer(report, faulty):
    opsieve, outcome, path = faulty
    page = report.open(path).page
    assert "FAILED 2 of 14 results, from 2 causes" in page.inner_text("h1")
    assert "1 of 4 models fully pass" in report.section("mine").inner_text()
    listed = [(row[0], row[-1]) for row in report.rows("Causes")]
    assert listed == [(cause["id"], str(cause["frees"])) for cause in outcome.json["causes"]]
    assert report.section("Models freed").locator("title").all_text_contents()[1:] == [
        "mine today: 1 model",
        "After c1: 2 models",
        "After c2: 4 models",
    ]

    (failure,) = (result for result in outcome.results if result["status"] == "error")
    report.follow(failure["cause"]).follow(failure["case"])
    assert "about to tile <Exp>" in report.section("Log").inner_text()
    assert report.rows("Used by 2 models") == [["both", "Exp_v1"], ["exp", "Exp_v2"]]
    assert report.rows("Exp, opset")[0][:3] == ["input", "f32[8]", "activation"]
    rerun = shlex.split(report.section("Reproduce it").locator("pre").inner_text())
    assert "FAILED 1 of 2 results" in opsieve(*rerun[1:]).stdout

    report.follow("Open its reproducer")
    assert "no tiling fits" in report.section("A bug report").inner_text()
    assert report.linked_file("model.onnx").is_file()
    _, replay, folder = shlex.split(report.section("Reproducer of").locator("pre").inner_text())
    assert opsieve(replay, path.parent / folder).code == 1
    page.go_back()
    expect(report.section("Log")).to_be_visible()
    assert report.tour() == ["Overview", "Models", "Ops", "Results", "Changes", "Trends", "Run"]


def test_a_mismatch_shows_its_histogram_and_worst_elements(report, faulty):
    _, outcome, path = faulty
    (failure,) = (result for result in outcome.results if result["status"] == "mismatch")
    report.open(path, f"view=case&case={failure['case']}")
    histogram = [row[:3] for row in report.rows("Error histogram")]
    assert sum(int(within) for _, within, _ in histogram) == 6
    assert histogram[-2:] == [["1e-1 to 1e0", "0", "1"], ["NaN or infinite", "0", "1"]]
    assert report.column("Worst elements") == ["[5]", "[3]"]


def test_the_matrices_have_the_rates_of_results_json(report, faulty):
    _, outcome, path = faulty
    counts = "{passed}/{total}".format_map
    report.open(path, "view=ops")
    cells = {
        (row[0], label): cell
        for row in report.rows("Ops")
        for label, cell in zip(("onnxruntime", "mine"), row[1:3], strict=True)
    }
    assert {key: cell.split()[-1] for key, cell in cells.items()} == {
        (rate["op"], rate["backend"]): counts(rate["results"]) for rate in outcome.json["ops"]
    }
    assert (cells["Tanh", "mine"], cells["Abs", "mine"]) == ("✗ 0% 0/1", "✓ 100% 1/1")
    report.page.get_by_label("Stage").select_option("run")
    assert [row[0] for row in report.rows("Ops") if "✗" in row[2]] == ["Exp"]

    report.follow("Models").page.get_by_label("Back end").select_option("mine")
    stages = outcome.json["backends"][1]["stages"]
    assert {
        (row[0], stage): cell.split()[-1]
        for row in report.rows("Models")
        for stage, cell in zip(stages, row[1:], strict=False)
    } == {
        (r["model"], r["stage"]): counts(r["configurations"]) for r in outcome.json["rates"] if r["backend"] == "mine"
    }


def test_search_filter_and_sort_work_by_keyboard_and_live_in_the_address(report, faulty):
    def cases():
        return [(row[0].split("-")[0], row[1]) for row in report.rows("result")]

    page = report.open(faulty[2], "view=results").page
    assert len(cases()) == 14
    page.keyboard.press("/")
    page.keyboard.type("both -onnxruntime")
    assert cases() == [("Exp", "mine"), ("Tanh", "mine")]
    page.get_by_role("button", name="Case").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert cases() == [("Tanh", "mine"), ("Exp", "mine")]
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("both -onnxruntime")
    assert cases() == [("Tanh", "mine"), ("Exp", "mine")]

    page.get_by_label("Search").focus()
    page.keyboard.press("Tab")
    page.keyboard.type("e")
    assert ("status=error" in page.url, cases()) == (True, [("Exp", "mine")])
    expect(page.get_by_label("Status")).to_be_focused()
    page.get_by_label("Search").fill("no such thing")
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")
    for fragment in ("view=nowhere", "view=case&case=x", "view=results&cause=c9&status=x&page=-3&sort=x", "view=%"):
        report.open(faulty[2], fragment).page.reload()
        report.check_view()


def test_the_theme_follows_the_system_and_its_button(report, faulty):
    def is_dark():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    page = report.page
    page.emulate_media(color_scheme="dark")
    report.open(faulty[2])
    assert is_dark()
    page.get_by_role("button", name="Light").click()
    assert not is_dark()


def test_hostile_text_stays_text_in_the_page(report, opsieve):
    hostile_run(opsieve)
    report.open(opsieve.folder / "out/index.html").tour()
    names = {shown(name) for name in HOSTILE}
    assert all(name in report.section("Log").text_content() for name in names)
    assert names == set(report.follow("Models").column("Models")) - {"bytes"}
    for place, name in enumerate(report.column("Models")):
        report.follow(report.page.locator("tbody tr").nth(place).locator("a").first)
        assert report.page.locator("h2").all_text_contents() == [name, "1 result"]
        report.follow("Models")
    report.follow("Overview").follow("reproducer").check_view()
    assert (report.page.locator("script").count(), report.page.locator("img").count()) == (4, 0)


def test_news_diff_and_trends(report, opsieve):
    opsieve.add(a=chain("Abs", "Exp"), b=chain("Neg"))
    opsieve.ops("-b", opsieve.backend())
    shutil.copytree(opsieve.folder / "out", opsieve.folder / "old")
    case = opsieve.ops("-b", opsieve.backend(FAULTS), "--reproducers", "failure").result("Exp")["case"]
    report.open(opsieve.folder / "out/index.html")
    assert "1 regression" in report.section("Since the run of").inner_text()
    report.follow("Trends")
    assert [cell.split(";")[0] for cell in report.column("Runs", 2)] == ["1 of 2 models", "2 of 2 models"]
    expect(report.section("Models that fully pass").locator("svg.plot .marks path")).to_have_count(2)
    report.tour()

    assert opsieve("diff", "old", "out", "-o", "changes").code == 1
    report.open(opsieve.folder / "changes/diff.html")
    assert "pass -> error at compile" in report.column("New failures (1)")[0]
    assert report.follow(case).follow("Open its reproducer").linked_file("model.onnx").is_file()


def drawn_ops(section):
    return section.locator(".op .title").all_text_contents()


def test_a_group_is_drawn_and_long_lists_turn_pages(report, opsieve):
    fork = build("(float[4] x) => (float[4] y) { a = Abs(x)  b = Neg(a)  y = Add(a, b) }")
    opsieve.add(fork=fork, **{f"m{size}": chain("Abs", size=size) for size in range(5, 60)})
    opsieve.ops("--depth", "3")
    outcome = opsieve.ops("--depth", "3")
    report.open(opsieve.folder / "out/index.html", f"view=case&result={outcome.result('Abs+Neg+Add')['id']}")
    graph = report.section("The graph")
    assert (drawn_ops(graph), graph.locator(".head").count()) == (["Abs", "Neg", "Add"], 5)
    first = report.follow("Results").column("results")
    report.page.get_by_role("button", name="Next").click()
    assert len({*first, *report.column("results")}) == len(outcome.results) > len(first)


def test_models_shows_benchmarks_kernels_and_the_reduced_graph(report, opsieve):
    opsieve.add(dense=dense_layer(Noise()), wrong=chain("Abs", "Neg", "Tanh"))
    options = ("-b", "onnxruntime", "-b", opsieve.backend(FAULTS, name="mine"))
    outcome = opsieve.models(*options, "--reduce")
    (failure,) = (result for result in outcome.results if result["status"] != "pass")
    report.open(opsieve.folder / "out/index.html", f"view=case&result={failure['id']}")
    assert drawn_ops(report.section("The reduced graph")) == ["Tanh"]

    (timed,) = opsieve.models("--benchmark", "--profile", "-k", "dense").results
    report.page.goto("about:blank")
    assert "Benchmarks" in report.open(opsieve.folder / "out/index.html").tour()
    _, own = report.follow("Benchmarks").rows("Benchmarks")
    assert float(own[2]) == pytest.approx(1e3 * timed["benchmark"]["median"], rel=1e-3)
    assert float(own[3]) == pytest.approx(1e3 * timed["benchmark"]["spread"], rel=0.1)
    assert report.column("Kernels of dense") == [kernel["name"] for kernel in timed["details"]["kernels"]]


def test_quant_shows_snr_by_layer_and_mode_bits_and_time(report, opsieve):
    write_case(opsieve.zoo / "net", small_net(), 2)
    speed = {"clock_mhz": 800, "macs": 64, "weight_gbps": 6, "read_gbps": 6, "write_gbps": 3}
    options = (
        "--target",
        "timed",
        "--mode",
        "scaled",
        "--mode",
        "wqbi",
        "-b",
        "onnxruntime:session.x64quantprecision=1",
    )
    outcome = quant(opsieve, "zoo", *options, targets={"timed": {"extends": "int8", "speed": speed}})
    report.open(opsieve.folder / "out/index.html").tour()
    rows = report.follow("Fixed point").rows("Fixed point")
    assert [row[3] for row in rows] == [f"{result['metrics']['snr_db']:.1f}" for result in outcome.results]
    assert rows[0][5].startswith("✓ exact")
    report.page.get_by_label("SNR", exact=False).and_(report.page.locator("select")).select_option(
        "of each layer alone"
    )
    for place, result in enumerate(outcome.results):
        layers = [layer for layer in result["details"]["layers"] if layer["alone_snr_db"] is not None]
        drawn = {row[1]: row[3 + place] for row in report.rows("SNR by layer") if row[3 + place]}
        assert drawn == {layer["name"]: f"{layer['alone_snr_db']:.1f}" for layer in layers}
    assert report.column("SNR by layer", 2)[0] == "input"
    slowest = max(outcome.results[0]["details"]["estimate"]["nodes"], key=lambda node: node["overlapped_ms"])
    assert report.column("Estimated time by node")[0] == slowest["name"]
    assert opsieve("report", "out", "-o", "copy").code == 0
    assert (opsieve.folder / "copy/index.md").read_text() == (opsieve.folder / "out/index.md").read_text()


def test_train_shows_loss_curves_and_gradient_errors(report, opsieve):
    source = f"{TESTS.parent}/examples/train/models.py:cnn"
    backend = opsieve.backend({"op": "ConvTranspose", "effect": 1.02}, name="backward")
    outcome = run(opsieve, "train", source, "--steps", "2", "-b", "onnxruntime", "-b", backend, "-o", "out")
    report.open(opsieve.folder / "out/index.html").tour()
    report.follow("Training")
    expect(report.section("Loss").locator("svg.plot .marks path")).to_have_count(3 * 2)
    wrong = {row[0]: float(row[3]) for row in report.rows("Gradient error") if "mismatch" in row[1]}
    failure = next(result for result in outcome.results if result["status"] == "mismatch")
    assert wrong == pytest.approx(dict.fromkeys(failure["details"]["parameters"], 0.02), rel=0.05)


def test_sweep_shows_estimate_against_measurement(report, opsieve):
    command = ["sh", "-c", "echo estimated {size}0 took $(({size}0 * {slowdown}))"]
    axes = {"size": [1, 2, 4], "slowdown": [1, 3]}
    sweep(opsieve, {"benchmarks": {"<b>": command}, "axes": axes, "arguments": [], **CAPTURE})
    report.open(opsieve.folder / "out/index.html").tour()
    scatter = report.follow("Sweep").section("Estimate against measurement")
    assert "<b> size=4 slowdown=3: estimated 40, measured 120" in scatter.locator("title").all_text_contents()
    assert scatter.locator(".legend li").all_inner_texts() == ["slowdown=1", "slowdown=3", "worst miss", "wrong pick"]
    assert (len(report.rows("Points")), report.section("Worst error").locator(".figure").inner_text()) == (6, "3.00x")
    assert report.follow(scatter.locator("svg a").first).linked_file("log").is_file()
    assert opsieve("report", "out", "-o", "copy").code == 0
    assert json.loads((opsieve.folder / "copy/results.json").read_text())["sweep"]["table"] == "points.csv"
    assert (opsieve.folder / "copy/scatter.svg").is_file()


def test_sweep_marks_and_corrects_by_the_pair_of_axes_that_it_blames(report, opsieve):
    command = [
        "sh",
        "-c",
        "echo estimated $(({size}0 + {tile})) took $((({size}0 + {tile}) * ({way}{tile} == 21 ? 5 : 2)))",
    ]
    axes = {"way": [1, 2, 3], "tile": [1, 2, 3], "size": [1, 2, 4]}
    compare = [CAPTURE["compare"][0] | {"per": ["way", "size"]}]
    sweep(opsieve, CAPTURE | {"benchmarks": {"b": command}, "axes": axes, "arguments": [], "compare": compare})
    scatter = report.open(opsieve.folder / "out/index.html").follow("Sweep").section("Estimate against measurement")
    assert scatter.locator(".legend li").first.inner_text() == "way=2 tile=1"
    titles = [title.rpartition(":")[0] for title in scatter.locator("title").all_text_contents()]
    assert "worst miss: b way=2 tile=1 size=4" in titles
    assert [t for t in titles if t.startswith("wrong")] == [f"wrong pick: b way=2 tile=1 size={s}" for s in (1, 2, 4)]
    formula, *factors = report.section("Correction").locator("pre").inner_text().splitlines()
    assert formula == "measured = f(way, tile) * estimate"
    assert factors == [f"f(way={w}, tile={t}) = {5 if (w, t) == (2, 1) else 2}" for w in (1, 2, 3) for t in (1, 2, 3)]


def test_fuzz_shows_bugs_over_time_and_what_was_covered(report, opsieve):
    backend = opsieve.backend({"op": "Sinh", "effect": 2}, {"op": "Cosh", "effect": "refuse"})
    opsieve("fuzz", "-b", backend, "-k", "Sinh- or Cosh-", "--count", "4", "-o", "out")
    report.open(opsieve.folder / "out/index.html").tour()
    report.follow("Search")
    assert "Cosh" in report.column("Missing, and no bug", 2)
    assert "Asinh" in report.column("Graphs judged, by op")
    bug = report.section("Bugs over time").locator("svg a").first
    assert "case=Sinh-" in bug.get_attribute("href")


def test_the_overview_lists_conventions(report, opsieve):
    backend = opsieve.backend("def after(node, model, inputs, outputs): return [np.fmax(inputs[0], 0)]", name="chip")
    opsieve.add(m=chain("Relu")).ops("-b", backend)
    rows = report.open(opsieve.folder / "out/index.html").rows("Conventions")
    assert ["chip", "nan", "Relu"] in [row[:3] for row in rows]
