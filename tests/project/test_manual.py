"""The manual's commands run as they are shown. The hub is a local one, whose models are small namesakes."""

import os
import re
import subprocess

import pytest
from conftest import PROGRAM
from manual import PAGES, ROOT, commands_in, set_up, type_in
from pytorch_support import environment, hub

SLOW = {"import", "models", "train", "gate", "quant-tflite", "sweep", "sweep-poplibs", "your-compiler"}
# These are not typed here. Their options and targets are still checked.
ELSEWHERE = {
    r"^make\b": "they build, or run these very tests",
    r"^\.ci/run|-m pytest": "they run these very tests",
    r"^pip |-m venv|/activate": "tests/install/ installs with pip",
    r"hip://": "it needs an AMD GPU",
    r"--executor slurm": "it needs a cluster, which the tests of Slurm start",
    r"\(opsieve completion|completion fish \|": "tests/cli/test_completion.py types these into each shell",
}
# Those of the pages that tell of a failure. Any other command exits 0.
EXIT_CODES = {
    "fuzz": [1, 0, 1],
    "gate": [0, 1, 0, 0, 0, 0, 0, 0],
    "pytorch": [1, 1],
    "reduce": [1, 0, 1],
    "train": [0, 0, 0, 0, 1],
}


def to_type(name):
    return [line for line in commands_in(name) if not any(re.search(pattern, line) for pattern in ELSEWHERE)]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.full] * (name in SLOW)) for name in PAGES if to_type(name)]
)
def test_a_page_s_commands_run_in_order(opsieve, name):
    set_up(opsieve, name)
    path = f"{PROGRAM.parent}:{os.defpath}:{ROOT}/.deps/python/bin"
    with hub(opsieve.folder / "hub", {}) as (address, _):
        for line, code in zip(to_type(name), EXIT_CODES.get(name, [0] * len(to_type(name))), strict=True):
            done = type_in(opsieve, line, environment(opsieve, PATH=path, HF_ENDPOINT=address))
            assert done.returncode == code, f"{line}\n{done.stdout}{done.stderr}"


def mentions(program):
    """The words after it, in blocks and between backticks."""
    for name, page in PAGES.items():
        spans = re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", page.read_text()))
        for text in (*commands_in(name), *spans):
            if found := re.match(rf"(?:build/bin/)?{program} ([^#|&;>]+)", text):
                yield name, re.sub(r"'[^']*'", "", found[1]).split()


def test_every_command_and_option_that_is_mentioned_exists(opsieve):
    helps = {}
    for name, (command, *words) in mentions("opsieve"):
        if command.startswith("-") or command.isupper():
            continue
        if command not in helps:
            helps[command] = opsieve(command, "--help").stdout
        assert f"opsieve {command} " in helps[command], f"{name}: {command}"
        options = {found[0] for word in words if (found := re.match(r"--?[a-z][\w-]*", word.lstrip("[")))}
        assert options <= set(re.findall(r"--?[\w-]+", helps[command])), f"{name}: {command} {options}"
    assert len(helps) > 10


def test_every_make_target_that_is_mentioned_exists():
    targets = {word for _, words in mentions("make") for word in words if re.fullmatch(r"[a-z][a-z-]*", word)}
    assert len(targets) > 10
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    assert [t for t in targets if t.startswith("bench-") and not (ROOT / f"bench/speed_{t[6:]}.py").exists()] == []
