"""Imports PyTorch once, and serves each request in a fork, so that no model's code can affect another's."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import signal
import sys
import traceback
from typing import NoReturn

from opsieve.frontend.channel import DESCRIPTOR, Reply, Request, send, versions
from opsieve.frontend.failures import describe

PR_SET_PDEATHSIG = 1
ANSWERED = 93  # a fork's exit code; unlike 0, which a model's code may exit with
EXPORTER = ("opsieve.frontend.inference", "torch._dynamo", "torch.export._trace", "torch._inductor.inductor_prims")
TRANSFORMERS = ("transformers.modeling_utils", "transformers.models.auto.modeling_auto")
LIBRARIES = {"hf": TRANSFORMERS, "listed": (*TRANSFORMERS, "torchvision"), "torchvision": ("torchvision",)}


def preload(request: Request) -> None:
    """Computes nothing, since a thread pool would not survive the fork. The fork reports what is missing."""
    if request.task in ("functions", "steps", "wrap"):
        return
    gc.disable()
    for module in (*EXPORTER, *LIBRARIES.get(request.kind, ())):
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    if request.task == "export" and not request.decompose:
        with contextlib.suppress(Exception):
            exporter = importlib.import_module("opsieve.frontend.exporter")
            exporter.registry(exporter.BF16_OPSET if request.dtype == "bf16" else exporter.OPSET)
    gc.freeze()
    gc.enable()


def handle(request: Request) -> Reply:
    module, function = {
        "functions": ("frontend.signatures", "list_functions"),
        "steps": ("frontend.repository_steps", "list_steps"),
        "variants": ("frontend.functions", "list_variants"),
        "export": ("training.export" if request.training else "frontend.inference", "export"),
        "wrap": ("frontend.mlir_files", "wrap"),
        "time": ("frontend.timing", "time_eager"),
    }[request.task]
    reply: Reply = getattr(importlib.import_module(f"opsieve.{module}"), function)(request)
    return reply


def serve_in_fork(request: Request) -> NoReturn:
    code = 1
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # A cached .pyc can hide an edit made within the same second.
        sys.dont_write_bytecode = True
        try:
            reply = handle(request)
        except BaseException as error:  # a model's code may call sys.exit
            traceback.print_exc()
            reply = {"error": describe(error), "out_of_memory": isinstance(error, MemoryError)}
        send(reply)
        code = ANSWERED
    finally:
        os._exit(code)


def main() -> None:
    send({"versions": versions()})
    with open(DESCRIPTOR, encoding="utf-8", closefd=False) as lines:
        for line in lines:
            request = Request(**json.loads(line))
            preload(request)
            child = os.fork()
            if child == 0:
                serve_in_fork(request)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if code != ANSWERED:
                send({"died": signal.Signals(-code).name if code < 0 else f"exit code {code}"})
