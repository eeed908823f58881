"""Drives the opsieve program, which runs, judges and reports every graph, as one long-lived process."""

from __future__ import annotations

import atexit
import contextlib
import copyreg
import ctypes
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch._dynamo.utils import counters
from torch._ops import OpOverload, OpOverloadPacket

from opsieve.program import own_program

# These become the program's options of the same names.
PASSED_ON = ("backend", "reference", "config", "store", "out", "expect", "rtol", "atol", "timeout", "memory", "save")
OWN = ("name", "raise_on", "program")
RAISE_ON = ("mismatch", "failure", "never")

Message = dict[str, Any]


class GraphFailed(AssertionError):
    """A graph gave wrong results on the back end or, with `"raise_on": "failure"`, did not run there."""


class NothingCaptured(GraphFailed):
    """Dynamo captured no computation, so the back end was never tested."""


def find_program(chosen: str | None) -> str:
    program = chosen or os.environ.get("OPSIEVE_PROGRAM") or str(own_program() or "opsieve")
    if found := shutil.which(program):
        return found
    raise FileNotFoundError(f"no program {program}; run `make build` in opsieve's checkout, or set OPSIEVE_PROGRAM")


def spec_for(backend: Any, folder: Path) -> str:
    """The back end runs in a worker, which imports it if it can, and otherwise gets a copy."""
    module, name = getattr(backend, "__module__", "__main__"), getattr(backend, "__name__", type(backend).__name__)
    label = re.sub(r"\W", "", name)
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is backend:
        return f"torch:backend={module}:{name},as={label}"
    import cloudpickle

    # PyTorch's ops cannot be pickled, but can be found by name.
    for kind in (OpOverload, OpOverloadPacket):
        copyreg.pickle(kind, lambda op: (pkgutil.resolve_name, (f"torch:ops.{op}",)))
    (folder / "backend.pickle").write_bytes(cloudpickle.dumps(backend))
    return f"torch:backend={folder / 'backend.pickle'},as={label}"


class Session:
    """One run: all the graphs that are compiled with the same options."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        if unknown := sorted(set(options) - {*PASSED_ON, *OWN}):
            raise ValueError(f"opsieve has no option '{unknown[0]}' (it has: {', '.join(PASSED_ON + OWN)})")
        self.raise_on = options.get("raise_on", RAISE_ON[0])
        if self.raise_on not in RAISE_ON:
            raise ValueError(f"raise_on must be one of {', '.join(RAISE_ON)}, not '{self.raise_on}'")
        self.name = str(options.get("name") or Path(sys.argv[0]).stem.strip("-_") or "compiled")
        self.graphs = 0
        self.has_computation = False
        self.eager_calls: Counter[str] = Counter()
        self.owner = os.getpid()
        self.lock = threading.RLock()
        self.is_open = True
        program = find_program(options.get("program"))
        self.scratch = Path(tempfile.mkdtemp(prefix="opsieve-"))
        # This interpreter has the PyTorch and the modules that the graphs and a callable need.
        environment = {"OPSIEVE_TORCH_PYTHON": sys.executable, **os.environ}
        if callable(options.get("backend")):
            options = {**options, "backend": spec_for(options["backend"], self.scratch)}
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        arguments = [f"--{key}={options[key]}" for key in PASSED_ON if options.get(key) is not None]
        reading, writing = os.pipe()
        self.replies = open(reading, encoding="utf-8")  # noqa: SIM115
        # In a session of its own, so that after Ctrl-C it can still report. Its summary goes to stderr.
        self.process = subprocess.Popen(
            [program, "serve-graphs", f"--replies={writing}", *arguments],
            stdin=subprocess.PIPE,
            stdout=2,
            pass_fds=[writing],
            start_new_session=True,
            env=environment,
            encoding="utf-8",
            errors="replace",
        )
        os.close(writing)
        try:
            self.decompose = "none" if self.receive()["graphs"] == "aten" else None
        except RuntimeError:
            shutil.rmtree(self.scratch)
            raise

    def new_graph_name(self) -> str:
        self.graphs += 1
        return f"{self.name}/graph{self.graphs - 1}"

    def receive(self) -> Message:
        reply: Message = json.loads(self.replies.readline() or '{"fatal": "the opsieve program ended; see above"}')
        if "fatal" in reply:
            self.process.wait()
            raise RuntimeError(reply["fatal"])
        return reply

    def ask(self, request: Message) -> Message:
        if not self.is_open:
            raise RuntimeError("this opsieve run has finished; call torch.compiler.reset() and compile again")
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request, ensure_ascii=False), file=self.process.stdin, flush=True)
        return self.receive()

    def report(self, request: Message, allowances: Callable[[], Any] = list) -> Message:
        """The verdict on one call of a graph. The program asks for `allowances` only if it needs them."""
        with self.lock:
            self.has_computation |= "empty" not in request
            reply = self.ask(request)
            if "wants_allowances" in reply:
                reply = self.ask({"allowances": allowances()})
        return {**reply, "graph": request["graph"]}

    def react(self, verdict: Message) -> None:
        """To a graph that runs in eager PyTorch because the back end gave no right outputs."""
        self.eager_calls[verdict["graph"]] += 1
        if verdict["status"] == "skipped":
            return
        text = f"{verdict['graph']}: {verdict['status']} at {verdict['stage']}: {verdict['message']}"
        is_wrong = verdict["status"] == "mismatch" and verdict["stage"] != "export"
        if self.raise_on == "failure" or (self.raise_on == "mismatch" and is_wrong):
            raise GraphFailed(text)
        if self.eager_calls[verdict["graph"]] == 1:
            warnings.warn(f"opsieve: falling back to eager PyTorch for {text}", stacklevel=2)

    def finish(self) -> Message:
        breaks = sum(counters["graph_break"].values())  # of the whole process
        try:
            with self.lock:
                reply = self.ask({"finish": True, "eager_calls": self.eager_calls, "graph_breaks": breaks})
                while "results" not in reply:  # an answer that Ctrl-C left unread
                    reply = self.receive()
            self.process.wait()
        finally:
            self.is_open = False
            shutil.rmtree(self.scratch, ignore_errors=True)
        results: Message = json.loads(Path(reply["results"]).read_bytes())
        return results


SESSIONS: dict[str, Session] = {}
# The options of each torch.compile, by the process that called it and the key of its session.
REQUESTS: dict[tuple[int, str], Mapping[str, Any]] = {}


def key_of(options: Mapping[str, Any]) -> str:
    return repr(sorted(options.items()))


def note_request(options: Mapping[str, Any]) -> None:
    REQUESTS[os.getpid(), key_of(options)] = dict(options)


def session_for(options: Mapping[str, Any]) -> Session:
    key = key_of(options)
    REQUESTS.pop((os.getpid(), key), None)
    if key not in SESSIONS:
        SESSIONS[key] = Session(options)
    return SESSIONS[key]


def finish() -> list[Message]:
    """Writes the reports, prints the summaries, and returns the content of each run's results.json.

    Raises NothingCaptured, once all that is done, if a run had no graph to check.
    """
    # A run without a graph has reports too, so that an earlier run's do not stand in for them.
    for (process, _), options in list(REQUESTS.items()):
        if process == os.getpid():
            session_for(options)
    sessions = [session for session in SESSIONS.values() if session.owner == os.getpid()]
    SESSIONS.clear()
    results = [session.finish() for session in sessions]
    if idle := [session.name for session in sessions if not session.has_computation and session.raise_on != "never"]:
        raise NothingCaptured(
            f"{idle[0]}: torch.compile captured no computation, so nothing ran on the back end. Call what you compile, "
            "and see with TORCH_LOGS=graph_breaks what Dynamo leaves out; `opsieve train` takes the whole model"
        )
    return results


@atexit.register
def finish_at_exit() -> None:
    try:
        finish()
    except Exception as error:
        print(f"opsieve: error: {error}", file=sys.stderr)
        # Python ignores an exit handler's exception. The C library's handlers run after Python has shut down in full.
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc._exit, ctypes.c_void_p(1), None)
