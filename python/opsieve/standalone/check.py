"""Runs model.onnx on the stored inputs, and exits 1 unless it gives the stored outputs. It needs no opsieve."""

import copy
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import onnx
from onnx import numpy_helper

MOST_OFFSET = 0.4  # of each element's bound
HERE = Path(__file__).resolve().parent
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def give_up(reason: str) -> NoReturn:
    """Exit code 2 says neither that the bug is there nor that it is gone."""
    print(f"CANNOT TELL: {reason}", file=sys.stderr)
    sys.exit(2)


def with_secrets(key: str, value: str) -> str:
    if "***" in value:
        give_up(f"the secret in '{key}' was not recorded; write {{env:NAME}} for it in reproducer.json")
    return re.sub(r"(?<!\{)\{env:(\w+)\}", lambda name: os.environ.get(name[1]) or give_up(f"set {name[1]}"), value)


def read(path: Path, declared: Any) -> Any:
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def is_beyond(actual: Any, expected: Any, each: Any, bound: Any) -> bool:
    """Whether an element is beyond its own bound, or all have a gain or an offset that rounding cannot explain."""
    if expected.dtype.kind in "biu":
        return bool(np.any(np.abs(actual.astype(object) - expected.astype(object)) > each))
    got, wanted = actual.astype(float), expected.astype(float)
    with np.errstate(all="ignore"):
        errors = np.clip(got, -bound["largest"], bound["largest"]) - np.clip(
            wanted, -bound["largest"], bound["largest"]
        )
        is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        if not np.all(
            is_same | np.isinf(each) | ((each + bound["atol"] > 0) & (np.abs(errors) <= each + bound["atol"]))
        ):
            return True
        counts = np.isfinite(errors / each) & np.isfinite(each)
        errors, wanted = (errors / each)[counts], (wanted / each)[counts]
    if not bound["gain"] or not wanted.any():
        return False
    return bool(abs(errors @ wanted / (wanted @ wanted)) > bound["gain"] or abs(errors.mean()) > MOST_OFFSET)


def has_other_zeros(actual: Any, expected: Any) -> bool:
    if not isinstance(expected, np.ndarray) or expected.dtype.kind in "biuOSU":
        return False
    got, wanted = np.asarray(actual).astype(float), expected.astype(float)
    return bool(np.any((wanted == 0) & (np.signbit(got) != np.signbit(wanted))))


def differs(actual: Any, expected: Any, bound: Any) -> bool:
    if isinstance(expected, list):
        return len(actual) != len(expected) or any(differs(actual[i], e, bound) for i, e in enumerate(expected))
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return True
    if bound is not None and "file" in bound:
        return is_beyond(actual, expected, numpy_helper.to_array(onnx.load_tensor(HERE / bound["file"])), bound)
    if bound is None or not any(bound.values()):
        return bound is not None and not np.array_equal(actual, expected, equal_nan=expected.dtype.kind == "f")
    return not np.allclose(actual.astype(complex), expected.astype(complex), equal_nan=True, **bound)


def is_too_noisy(actual: Any, expected: Any, comparison: Any) -> bool:
    """Whether it misses the correlation or the signal-to-noise ratio that the run required."""
    if (
        not isinstance(expected, np.ndarray)
        or not {"min_pcc", "min_snr"} & set(comparison)
        or expected.dtype.kind in "biuOSU"
    ):
        return False
    got, wanted = (np.asarray(value).astype(float).ravel() for value in (actual, expected))
    got, wanted = got[np.isfinite(wanted)], wanted[np.isfinite(wanted)]
    with np.errstate(all="ignore"):
        snr = 10 * np.log10(np.sum(wanted**2) / np.sum((got - wanted) ** 2))
        pcc = np.corrcoef(got, wanted)[0, 1] if wanted.size > 1 else 1
    return bool(snr < comparison.get("min_snr", -np.inf) or pcc < comparison.get("min_pcc", -np.inf))


def run_folder(prepare: Any, folder: Path, options: dict[str, str]) -> Iterator[list[Any]]:
    """The outputs for each data set."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    try:
        run = prepare(str(folder / "model.onnx"), options)
    except ModuleNotFoundError as error:
        give_up(f"{error}; install it, or put it beside this script")
    for number in range(len(list(folder.glob("test_data_set_*")))):
        data = folder / f"test_data_set_{number}"
        stored = {value.name: read(data / f"input_{i}.pb", value) for i, value in enumerate(graph.input)}
        inputs = copy.deepcopy(stored)
        outputs = list(run(dict(inputs)))
        for name, value in stored.items() if folder == HERE else ():
            if isinstance(value, np.ndarray) and value.dtype != object and inputs[name].tobytes() != value.tobytes():
                print(f"WRONG: it has overwritten its input {name} in {data.name}")
                sys.exit(1)
        yield outputs


def shown(value: Any) -> str:
    return f"{value.dtype}{list(value.shape)}\n{value}" if isinstance(value, np.ndarray) else repr(value)


def is_wrong(outputs: list[Any], number: int, comparison: Any) -> bool:
    declared = onnx.load(HERE / "model.onnx", load_external_data=False).graph.output
    folder, bounds = HERE / f"test_data_set_{number}", comparison["bounds"][number]
    wrong = len(outputs) != len(declared)
    if wrong:
        print(f"WRONG: {len(outputs)} outputs in {folder.name}, expected {len(declared)}")
        return wrong
    if not bounds:
        give_up(f"it runs, but {folder.name} has no expected outputs")
    for i in comparison["outputs"] or range(len(bounds)):
        expected = read(folder / f"output_{i}.pb", declared[i])
        if comparison["without_leading_axis"]:
            rank = min(np.ndim(outputs[i]), np.ndim(expected))
            outputs[i], expected = (x[0] if np.ndim(x) > rank and len(x) == 1 else x for x in (outputs[i], expected))
        is_random = i in comparison["hints"].get("open_outputs", [])
        if (
            differs(outputs[i], expected, None if is_random else bounds[i])
            or (not is_random and is_too_noisy(outputs[i], expected, comparison))
            or (comparison["signed_zeros"] and has_other_zeros(outputs[i], expected))
        ):
            print(f"WRONG: {declared[i].name} in {folder.name}\n{shown(outputs[i])}\nexpected\n{shown(expected)}")
            wrong = True
    return wrong


def check(prepare: Any) -> int:
    record = json.loads((HERE / "reproducer.json").read_text())
    comparison, status = record["comparison"], record["result"]["status"]
    options = {key: with_secrets(key, value) for key, value in record["backend"]["options"].items()}
    for number in range(1, record["before"] + 1):
        earlier = HERE / "before" / str(number)
        if not (earlier / "model.onnx").exists():
            give_up(f"{earlier} is missing, and the bug shows only after it")
        try:
            list(run_folder(prepare, earlier, options))
        except Exception as error:  # Only its effect on this process counts.
            print(f"before/{number} failed: {error}")
    start = time.monotonic()
    results = run_folder(prepare, HERE, options)
    wrong = [is_wrong(outputs, number, comparison) for number, outputs in enumerate(results)]
    if status == "timeout" and time.monotonic() - start > record["timeout"]:
        print(f"WRONG: it took more than {record['timeout']} s")
        return 1
    if any(wrong):
        return 1
    if len(wrong) != len(comparison["bounds"]):
        give_up("a test_data_set folder is missing")
    if status == "oom":
        give_up("it ran, but this script does not limit memory; use `opsieve replay .`")
    if record["own_build"]:
        give_up("the installed package is right, but another build was tested; use `opsieve replay . -b SPEC`")
    print("The outputs are right.")
    return 0
