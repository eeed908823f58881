"""The worker's side of the protocol in docs/workers.md."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import threading
import time
import traceback
from typing import TYPE_CHECKING, Any

from opsieve.worker.loaded_code import LoadedCode

if TYPE_CHECKING:
    from opsieve.worker.onnx_backend import OnnxBackend

PROTOCOL_VERSION = 1
CHANNEL, REQUEST_MEMORY, REPLY_MEMORY = 3, 4, 5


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


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def answer(backend: OnnxBackend, request: dict[str, Any], channel: Channel) -> dict[str, object]:
    from opsieve.worker import values

    start = time.perf_counter()
    try:
        with values.read_request(request, REQUEST_MEMORY) as (model, inputs):
            channel.send(stage="compile")
            start = time.perf_counter()
            program = backend.prepare(model)
            channel.send(stage="run")
            outputs = backend.run(program, model, inputs)
            seconds = time.perf_counter() - start
            return {"outputs": values.write_outputs(outputs, REPLY_MEMORY), "seconds": seconds}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        reply = {"failure": "error", "message": describe(error), "seconds": time.perf_counter() - start}
        if isinstance(error, NotImplementedError):
            reply.update(failure="unsupported", message=str(error) or "not implemented")
        elif isinstance(error, MemoryError):
            reply.update(failure="oom")
        return reply


def main(arguments: list[str]) -> int:
    options = dict(argument.split("=", 1) for argument in arguments)
    for descriptor in (CHANNEL, REQUEST_MEMORY, REPLY_MEMORY):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    channel = Channel()
    code = LoadedCode()
    try:
        from opsieve.worker import onnx_backend, values  # noqa: F401 (fail now if onnx or numpy is missing)
    except ImportError as error:
        channel.send(
            unavailable=f"{sys.executable} cannot import what the worker needs: {error}",
            hint="install onnx and numpy there, or name another interpreter with python=",
        )
        return 1
    try:
        backend = onnx_backend.OnnxBackend(options["module"], options["device"])
    except (Exception, SystemExit) as error:
        channel.send(
            unavailable=f"cannot load {options['module']}: {describe(error)}",
            hint="module= takes a file or a dotted name that defines prepare(); python= names its interpreter",
        )
        return 1

    channel.send(protocol=PROTOCOL_VERSION, version=backend.version, device=backend.device, files=code.take_new())
    code.report_at_once(lambda files: channel.send(files=files))
    for line in channel.lines:
        reply = answer(backend, json.loads(line), channel)
        channel.send(**reply, files=code.take_new())
    return 0
