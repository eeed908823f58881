"""tidy.py JOBS [PATH...]: runs clang-tidy on each batch of sources that has changed since it last passed."""

import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = ROOT / ".deps/cpp/bin/clang-tidy"
PASSED = ROOT / ".deps/tidy-passed"
COMMANDS = ROOT / "build/tidy"
PRECOMPILED = COMMANDS / "precompiled.pch"


def toolchain_arguments(compiler: str) -> list[str]:
    """Points clang at the standard library and the C headers that the real compiler uses."""

    def ask(option: str) -> str:
        return subprocess.run([compiler, option], capture_output=True, text=True, check=True).stdout.strip()

    return [
        f"--gcc-install-dir={Path(ask('-print-libgcc-file-name')).parent}",
        f"--sysroot={ask('-print-sysroot')}",
        "-w",
    ]


def precompile(entry: dict[str, str], arguments: list[str]) -> None:
    """Clang cannot read GCC's precompiled header, and parsing those headers for each batch is slow."""
    words = shlex.split(entry["command"])
    flags = words[1 : words.index("-Winvalid-pch")]
    header = words[words.index("-include") + 1]
    (clang,) = CLANG_TIDY.parent.glob("clang++-*")
    output = ["-fpch-instantiate-templates", "-x", "c++-header", header, "-o", str(PRECOMPILED)]
    subprocess.run([str(clang), *flags, *arguments, *output], check=True)


def sources_of(entry: dict[str, str]) -> list[Path]:
    """The project's source files that a command compiles: one, a batch, or none if it builds generated code."""
    file = Path(entry["file"])
    if not file.is_relative_to(ROOT / "build"):
        return [file]
    return [ROOT / name for name in re.findall(r'#include "(.*\.cpp)"', file.read_text())]


def state_of(entry: dict[str, str]) -> str:
    """A digest of the command, the checks, the tools' versions, and each file of the project that it reads."""
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    rule = subprocess.run([*words, "-MM"], cwd=entry["directory"], capture_output=True, text=True, check=False).stdout
    digest = hashlib.sha256(entry["command"].replace(str(ROOT), "").encode())
    for path in [".clang-tidy", "environments/cpp.yml", entry["file"], *shlex.split(rule.replace("\\\n", " "))[1:]]:
        digest.update((ROOT / path).resolve().read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str], flags: list[str]) -> bool:
    stamp = PASSED / state_of(entry)
    if stamp.exists():
        return True
    command = [
        str(CLANG_TIDY),
        "--quiet",
        "-p",
        str(COMMANDS),
        *(f"--extra-arg={flag}" for flag in flags),
        entry["file"],
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    PASSED.mkdir(exist_ok=True)
    COMMANDS.mkdir(exist_ok=True)
    arguments = toolchain_arguments(shlex.split(entries[0]["command"])[0])
    precompile(next(entry for entry in entries if entry["file"].endswith("/precompiled.cpp")), arguments)
    entries = [entry for entry in entries if sources_of(entry)]
    with_header = {entry["file"] for entry in entries if "cmake_pch.hxx" in entry["command"]}
    for entry in entries:
        entry["command"] = re.sub(r" -Winvalid-pch| -include \S*cmake_pch.hxx", "", entry["command"])
    (COMMANDS / "compile_commands.json").write_text(json.dumps(entries))
    wanted = [Path(path).resolve() for path in sys.argv[2:]] or [ROOT]
    entries = [entry for entry in entries if any(f.is_relative_to(w) for f in sources_of(entry) for w in wanted)]
    flags = [[*arguments, *["-include-pch", str(PRECOMPILED)] * (entry["file"] in with_header)] for entry in entries]
    with ThreadPoolExecutor(int(sys.argv[1])) as pool:
        results = list(pool.map(passes, entries, flags))
    print(f"clang-tidy: {sum(results)} of {len(results)} batches are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
