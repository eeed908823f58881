"""Each folder in backends/ has all that its manifest names."""

import json
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIBEXEC = ROOT / "build/libexec/opsieve"
FOLDERS = sorted(path for path in (ROOT / "backends").iterdir() if path.is_dir())


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def each_backend(has=lambda manifest: True):
    chosen = [pytest.param(f, manifest_of(f), id=f.name) for f in FOLDERS if has(manifest_of(f))]
    return pytest.mark.parametrize(("folder", "manifest"), chosen)


@each_backend()
def test_every_field_is_one_that_the_manual_gives(folder, manifest):
    manual = (ROOT / "docs/workers.md").read_text().split("## A built-in back end")[1]
    groups = [manifest.get(name, {}) for name in ("launch", "install", "model_flags")]
    fields = set(manifest).union(*groups, *manifest.get("implies", ()), *manifest["keys"].values())
    assert fields - set(re.findall(r"`(\w+)`", manual)) == set()


@each_backend(lambda manifest: "program" in manifest["launch"])
def test_a_program_is_built_from_the_folder(folder, manifest):
    program = manifest["launch"]["program"]
    assert f"add_executable({program} " in (folder / "CMakeLists.txt").read_text()
    assert (LIBEXEC / program).is_file()


@each_backend(lambda manifest: "class" in manifest["launch"])
def test_a_class_is_defined_in_the_folder(folder, manifest):
    module, name = manifest["launch"]["class"].split(":")
    assert re.search(rf"(?m)^class {name}\b", (folder / f"{module}.py").read_text())
    assert "packages" in manifest["install"]


@each_backend(lambda manifest: "script" in manifest)
def test_a_script_ends_with_its_entry_point(folder, manifest):
    last = re.findall(r"(?m)^def (\w+)", (folder / manifest["script"]).read_text())[-1]
    assert last == ("main" if folder.name == "torch" else "prepare")


@each_backend(lambda manifest: "extra" in manifest.get("install", {}))
def test_an_extra_is_one_of_the_wheel_s(folder, manifest):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert manifest["install"]["extra"] in project["optional-dependencies"]


@each_backend()
def test_the_keys_and_files_that_it_refers_to_exist(folder, manifest):
    keys = manifest["keys"]
    referred = {manifest.get(group, {}).get("key") for group in ("launch", "model_flags")} - {None}
    assert referred <= set(keys)
    assert [key for key in keys.values() if "installed" in key and not (LIBEXEC / key["installed"]).is_file()] == []


def test_every_back_end_but_the_toolchains_is_offered(opsieve):
    offered = re.search(r"available: ([^)]*)", opsieve("backends", "-b", "nothing").stderr)[1]
    assert offered.replace(",", " ").split() == [folder.name for folder in FOLDERS if folder.name != "command"]
