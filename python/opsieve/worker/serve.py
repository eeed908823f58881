"""The worker's side of the protocol in docs/workers.md."""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import threading
import time
import traceback
import unittest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opsieve.worker.compiler import Compiler, DiagnosticError, Program, UnavailableError, UnjudgedError, describe
from opsieve.worker.loaded_code import loaded_code

if TYPE_CHECKING:
    from collections.abc import Callable

PROTOCOL_VERSION = 1
CHANNEL, REQUEST_MEMORY, REPLY_MEMORY = 3, 4, 5
MOST_RUNS = 1000


class Channel:
    def __init__(self) -> None:
        self.lines = os.fdopen(CHANNEL, "rb", closefd=False)
        self._writer = os.fdopen(CHANNEL, "wb", closefd=False)
        self._lock = threading.RLock()
        self._owner = os.getpid()

    def send(self, **message: object) -> None:
        if os.getpid() != self._owner:  # a back end's forked helper
            return
        # Lone surrogates, which stand for undecodable bytes, are not valid JSON.
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
        with self._lock:
            self._writer.write(line)
            self._writer.flush()


def timed_runs(program: Program, inputs: list[Any], repeat: dict[str, Any]) -> list[float]:
    times: list[float] = []
    while len(times) < repeat["runs"] or (sum(times) < repeat["seconds"] and len(times) < MOST_RUNS):
        start = time.perf_counter()
        (program.timed or program.run)(inputs)
        times.append(time.perf_counter() - start)
    return times


def compiled(compiler: Any, model: Any, request: dict[str, Any], channel: Channel) -> Program:
    folder = Path(request["intermediates"]) if "intermediates" in request else None
    program: Program = (
        compiler.compile_file(model, Path(request["file"]), channel.send, folder)
        if "file" in request
        else compiler.compile(model, channel.send, folder)
    )
    return program


def answer(compiler: Any, kept: dict[str, Program], request: dict[str, Any], channel: Channel) -> dict[str, object]:
    from opsieve.worker import values

    if request.get("drop"):
        kept.clear()
    start = time.perf_counter()
    try:
        with values.read_request(request, REQUEST_MEMORY) as (model, inputs):
            start = time.perf_counter()
            if "lower_to" in request:
                compiler.lower(model, inputs, request["lower_to"], Path(request["file"]))
                return {"outputs": []}
            program = kept[request["again"]] if "again" in request else compiled(compiler, model, request, channel)
            channel.send(stage="run")
            outputs = program.run(list(inputs))
            reply: dict[str, object] = {"seconds": time.perf_counter() - start}
            reply["outputs"] = values.write_values(outputs, REPLY_MEMORY)
            if changed := values.changed_input(request, inputs, REQUEST_MEMORY):
                reply["changed_input"] = changed
            if "repeat" in request:
                reply["times"] = timed_runs(program, inputs, request["repeat"])
            if request.get("profile") and program.profile:
                reply["kernels"] = program.profile(inputs)
            if "keep" in request:
                kept[request["keep"]], reply["kept"] = program, request["keep"]
            return reply
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        reply = {"failure": "error", "message": describe(error), "seconds": time.perf_counter() - start}
        reply["no_reason"] = not str(error).strip() or isinstance(error, (SystemExit, subprocess.CalledProcessError))
        # Back ends written for ONNX's test runner decline a model by skipping its test.
        if isinstance(error, (NotImplementedError, unittest.SkipTest)):
            reply.update(failure="unsupported", message=str(error) or "not implemented")
        elif isinstance(error, DiagnosticError):
            reply.update(message=str(error), certain=True)
        elif isinstance(error, UnjudgedError):
            reply.update(failure="unjudged", message=str(error))
        elif isinstance(error, MemoryError):
            reply.update(failure="oom")
        return reply


def create(manifest: dict[str, Any], options: dict[str, str]) -> Compiler:
    try:
        importlib.import_module("opsieve.worker.values")
        compiler: Callable[[dict[str, str]], Compiler] = pkgutil.resolve_name(manifest["launch"]["class"])
    except ImportError as error:
        reason = f"{sys.executable} cannot import what the worker needs: {error}"
        packages = manifest["install"]["packages"]
        raise UnavailableError(reason, f"install {packages} there, or name another interpreter with python=") from error
    return compiler(options)


def main(arguments: list[str]) -> int:
    """The arguments are the back end's folder, and then its keys."""
    folder, *pairs = arguments
    manifest = json.loads(Path(folder, "manifest.json").read_bytes())
    sys.path.append(folder)
    for descriptor in (CHANNEL, REQUEST_MEMORY, REPLY_MEMORY):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    channel = Channel()
    try:
        compiler = create(manifest, dict(pair.split("=", 1) for pair in pairs))
    except UnavailableError as error:
        install = manifest["install"] if isinstance(error.__cause__, ImportError) else {}
        extra = {"extra": install["extra"]} if "extra" in install else {}
        channel.send(unavailable=error.args[0], hint=error.args[1], **extra)
        return 1

    identity = {"version": compiler.version, "device": compiler.device, "devices": getattr(compiler, "devices", [])}
    channel.send(protocol=PROTOCOL_VERSION, **identity, name=getattr(compiler, "name", ""), files=loaded_code())
    kept: dict[str, Program] = {}
    for line in channel.lines:
        reply = answer(compiler, kept, json.loads(line), channel)
        # LLVM's OpenMP removes this mark only at an orderly exit, and a worker is killed.
        Path(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}").unlink(missing_ok=True)
        channel.send(**reply)
    return 0
