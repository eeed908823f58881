"""The rules that hold for every command. Where one cannot apply, the test after it says what holds instead.

Under torch.compile the user's program supplies each call, so there is no cache, retry or shard.
A sweep runs commands and no back end, so it has no worker, reproducer or toolchain.
"""

import pytest
from disturbing import findings, outcome_of
from results_schema import check_results

from contract.adapters import BOTH, ask

every_command = ask()
with_a_plan = ask(but=["torch.compile"])
with_a_back_end = ask(but=["sweep"])
with_both = ask(but=["torch.compile", "sweep"])


def column(results, key):
    return {subject: result[key] for subject, result in results.items()}


@with_a_plan
def test_a_second_run_reuses_the_first(command):
    first = command.run()
    assert first.summary["cached"] == 0
    assert command.reached() == set(BOTH)
    second = command.run()
    assert column(command.by_subject(second), "cached") == {"alpha": True, "beta": True}
    assert second.summary["executed"] == 0
    assert command.reached() == set()
    assert findings(second) == findings(first)


@ask("torch.compile")
def test_every_call_of_a_second_run_is_checked_again(command):
    command.run()
    command.reached()
    results = command.results()
    assert column(results, "cached") == {"alpha": False, "beta": False}
    assert [result["metrics"]["calls"] for result in results.values()] == [2, 2]
    assert command.reached() == set(BOTH)


@with_a_plan
def test_no_cache_runs_everything_again_and_stores_it(command):
    command.run()
    command.reached()
    assert command.run("--no-cache").summary["cached"] == 0
    assert command.reached() == set(BOTH)
    assert command.run(out="later").summary["cached"] == 2


@with_a_plan
def test_a_changed_back_end_runs_again(command):
    command.run()
    command.reached()
    command.install(version=2)
    assert command.run().summary["cached"] == 0
    assert command.reached() == set(BOTH)


@with_a_plan
def test_a_result_marked_flaky_is_never_taken_from_the_cache(command):
    flaky = command.expect(command.results()["alpha"], status="error", flaky=True)
    for _ in ("stored before it was marked", "stored since"):
        command.reached()
        assert column(command.results(flaky), "cached") == {"alpha": False, "beta": True}
        assert command.reached() == {"alpha"}


@every_command
def test_a_result_marked_flaky_may_pass_or_fail(command):
    command.plant("error", "alpha")
    flaky = command.expect(command.results()["alpha"], status="error", flaky=True)
    failing = command.results(flaky)["alpha"]
    assert failing["status"] == "error"
    assert failing["expected"]
    command.repair()
    passing = command.results(flaky)["alpha"]
    assert passing["status"] == "pass"
    assert passing["expected"]


@with_a_plan
def test_a_failure_that_passes_on_a_retry_is_flaky(command):
    command.plant("busy-once", "alpha")
    run = command.run("--retries=2", subjects=["alpha"])
    (result,) = run.results
    assert result["attempts"] == ["error", "pass"]
    assert result["status"] == "error"
    assert result["flaky"]
    assert run.code == 1


@with_a_plan
def test_a_steady_failure_uses_all_its_retries(command):
    command.plant("error", "alpha")
    (result,) = command.run("--retries=2", subjects=["alpha"]).results
    assert result["attempts"] == ["error"] * 3
    assert not result["flaky"]


@with_a_plan
def test_retries_trust_a_stored_pass_but_no_stored_failure(command):
    command.plant("error", "alpha")
    assert command.results()["alpha"]["status"] == "error"
    command.repair()
    results = command.results("--retries=1")
    assert column(results, "cached") == {"alpha": False, "beta": True}
    assert results["alpha"]["status"] == "pass"


@ask("torch.compile")
def test_a_graph_that_failed_once_stays_in_eager_pytorch(command):
    command.plant("busy-once", "alpha")
    run = command.run(subjects=["alpha"])
    (result,) = run.results
    assert result["status"] == "error"
    assert result["metrics"]["eager_calls"] == 2
    assert run.code == 0


@every_command
def test_a_skipped_subject_never_runs(command):
    skip = command.expect(command.results()["alpha"], skip=True, reason="hangs the board")
    command.reached()
    run = command.run(skip, "--store=empty")
    results = command.by_subject(run)
    assert column(results, "status") == {"alpha": "skipped", "beta": "pass"}
    assert "hangs the board" in results["alpha"]["message"]
    assert command.reached() == {"beta"}
    assert run.code == 0


@with_a_plan
def test_a_skip_outranks_a_stored_pass(command):
    skip = command.expect(command.results()["alpha"], skip=True)
    assert command.results(skip)["alpha"]["status"] == "skipped"


@with_a_plan
def test_merged_shards_equal_the_whole_run(command, opsieve):
    command.plant("wrong", "beta")
    whole = command.run()
    shards = [command.run(f"--shard={i}/2", f"--store=store{i}", out=f"shard{i}") for i in (1, 2)]
    assert [len(shard.results) for shard in shards] == [1, 1]
    merged = outcome_of(opsieve, "merge", "shard2", "shard1", out="merged")
    check_results(merged.json)
    assert findings(merged) == findings(whole)
    assert merged.code == 1


@ask("torch.compile")
@pytest.mark.parametrize("option", ["shard", "retries"])
def test_an_option_that_cannot_apply_is_refused(command, option):
    run = command.run(f"--{option}=1")
    assert f"opsieve has no option '{option}'" in run.stderr
    assert run.code == 1


@with_a_plan
def test_an_interrupted_run_exits_130_and_the_next_reuses_what_finished(command):
    first = command.run(interrupt=True)
    assert first.code == 130
    assert [result["status"] for result in first.results] == ["pass"]
    assert first.json["unfinished"] == 1
    assert "incomplete" in (command.folder / "out/junit.xml").read_text()
    command.reached()
    rerun = command.run()
    assert rerun.summary["cached"] == 1
    assert len(command.reached()) == 1
    assert rerun.code == 0


@ask("torch.compile")
def test_an_interrupted_program_still_reports_what_finished(command):
    run = command.run(interrupt=True)
    assert run.code == 130
    assert command.by_subject(run)["alpha"]["status"] == "pass"


@with_a_back_end
def test_a_failure_s_reproducer_fails_until_the_bug_is_fixed(command, opsieve):
    command.plant("wrong", "beta")
    # torch.compile has no such option, and always writes them.
    run = command.run(*([] if command.name == "torch.compile" else ["--reproducers=failure"]))
    results = command.by_subject(run)
    assert "reproducer" not in results["alpha"].get("artifacts", {})
    folder = f"out/{results['beta']['artifacts']['reproducer']}"
    assert opsieve("replay", folder).code == 1
    command.repair()
    assert opsieve("replay", folder).code == 0


@with_both
def test_a_stored_failure_gets_its_reproducer_too(command):
    command.plant("wrong", "beta")
    command.run()
    result = command.results("--reproducers=failure", out="again")["beta"]
    assert (command.folder / "again" / result["artifacts"]["reproducer"] / "model.onnx").exists()


@ask("sweep")
def test_a_failed_point_keeps_its_commands_and_its_log(command):
    command.plant("error", "beta")
    result = command.results()["beta"]
    assert result["commands"][0].endswith("./bench beta")
    assert "the board is busy" in (command.folder / "out" / result["artifacts"]["log"]).read_text()


@every_command
def test_a_run_without_a_failure_exits_0(command):
    run = command.run()
    assert column(command.by_subject(run), "status") == {"alpha": "pass", "beta": "pass"}
    assert run.code == 0


@every_command
def test_a_failure_exits_1_and_costs_only_its_subject(command):
    command.plant("wrong", "beta")
    run = command.run()
    assert column(command.by_subject(run), "expected") == {"alpha": True, "beta": False}
    assert run.code == 1


@with_a_plan
def test_a_known_failure_exits_0_and_its_fix_exits_1(command):
    command.plant("error", "alpha")
    known = command.expect(command.results()["alpha"], status="error")
    assert command.run(known).code == 0
    command.repair()
    assert command.run(known).code == 1


@with_a_plan
@pytest.mark.parametrize("mistake", ["--no-such-option", "--expect=damaged.jsonc", "-knothing"])
def test_bad_usage_exits_2_and_runs_nothing(command, mistake):
    (command.folder / "damaged.jsonc").write_text("{")
    run = command.run(mistake)
    assert run.code == 2
    assert "error: " in run.stderr
    assert command.reached() == set()


@ask("torch.compile")
def test_bad_usage_raises_in_the_user_s_program(command):
    run = command.run("--backend=nonesuch")
    assert "no back end named 'nonesuch'" in run.stderr
    assert run.code == 1


@with_both
@pytest.mark.parametrize(("fault", "status"), [("spoiled", "error"), ("confused", "mismatch")])
def test_a_bug_of_state_fails_with_its_sequence_on_every_run(command, opsieve, fault, status):
    command.plant(fault, *BOTH)
    for options in ([], [], ["--reproducers=failure"]):
        run = command.run(*options)
        first, second = sorted(run.results, key=lambda result: result["status"] != "pass")
        assert first["status"] == "pass"
        assert second["status"] == status
        assert second["after"] == [first["id"]]
        assert first["case"] in second["message"]
        assert run.code == 1
    folder = f"out/{second['artifacts']['reproducer']}"
    assert opsieve("replay", folder).code == 1
    command.repair()
    assert opsieve("replay", folder).code == 0
    assert command.run().code == 0


@ask("torch.compile")
def test_wrong_values_that_only_a_used_worker_gives_fail_the_program(command):
    command.plant("confused", *BOTH)
    run = command.run()
    assert "mismatch" in column(command.by_subject(run), "status").values()
    assert run.code == 1


@with_a_plan
def test_a_passing_mishap_is_not_served_from_the_cache(command):
    command.plant("error", *BOTH)
    assert command.run().code == 1
    command.repair()
    assert command.run().code == 0


@ask("ops", "models", "quant")
def test_one_sample_stands_for_a_stored_cause(command):
    command.plant("error", *BOTH)
    command.run()
    command.reached()
    # By default `quant` runs each failure again, for its reproducer.
    assert command.run(*["--reproducers=never"] * (command.name == "quant")).summary["cached"] == 1
    assert len(command.reached()) == 1


@with_a_plan
def test_a_file_that_was_read_makes_its_results_run_again(command):
    command.run()
    (command.folder / "tuning").write_text("fast")
    run = command.run()
    assert run.summary["cached"] == 0
    assert "tuning" in command.opsieve("show", run.results[0]["case"]).stdout
    assert command.run().summary["cached"] == 2


@with_a_plan
def test_a_variable_makes_results_run_again_unless_it_names_a_job(command):
    command.run()
    command.variables = {"GITHUB_RUN_ID": "7", "SLURM_JOB_ID": "8", "TERM": "vt100"}
    assert command.run().summary["cached"] == 2
    command.variables = {"MYCC_OPT": "3"}
    run = command.run()
    assert run.summary["cached"] == 0
    assert "$MYCC_OPT" in command.opsieve("show", run.results[0]["case"]).stdout


@with_a_back_end
def test_a_failure_that_a_fresh_worker_confirms_stands(command):
    command.plant("error", "beta")
    results = command.results()
    assert column(results, "status") == {"alpha": "pass", "beta": "error"}
    assert not results["beta"]["flaky"]


@with_both
def test_a_toolchain_that_only_compiles_passes_and_says_so(command):
    command.install_compile_only()
    for _ in ("runs", "is reused"):
        run = command.run(subjects=["alpha"])
        (result,) = run.results
        assert result["status"] == "pass"
        assert result.get("compiled_only") is True
        assert "compiled only" in result["message"]
        assert run.code == 0


@ask("ops", "models", "train")
def test_a_toolchain_that_only_compiles_never_reaches_the_comparison(command):
    command.install_compile_only()
    (result,) = command.run(subjects=["alpha"]).results
    assert result["stage"] != "compare"


@ask("quant")
def test_a_toolchain_that_only_compiles_is_no_bit_true_match(command):
    command.install_compile_only()
    (result,) = command.run(subjects=["alpha"]).results
    assert result["details"]["bit_true"]["status"] == "compiled"


@ask("torch.compile")
def test_with_a_toolchain_that_only_compiles_the_program_goes_on_with_eager_values(command):
    command.install_compile_only()
    run = command.run(subjects=["alpha"])
    (result,) = run.results
    assert result["status"] == "unjudged" or result.get("compiled_only") is True
    assert run.code == 0
