"""The `torch` back end: any back end of `torch.compile`, in one warm process. Nothing that ran eagerly can pass.

Dynamo and Inductor take seconds to import. Every job waits for the first worker's greeting, and a run whose verdicts
are all stored needs no more than that, so they are left to the first compilation where the keys allow it.
"""

from __future__ import annotations

import functools
import os
import pickle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx
import torch
from opsieve.aten.source import class_from, source_of
from opsieve.standalone.tensors import Harness
from opsieve.worker.compiler import Program, UnavailableError, describe
from opsieve.worker.user_code import identity_of, load
from with_torch import compiled, settings_in

if TYPE_CHECKING:
    from opsieve.worker.compiler import Announce

PICKLED = ".pickle"


def backend_named(name: str) -> Any:
    # `torch.compile(backend="opsieve")` hands a callable over so.
    if name.endswith(PICKLED):
        return pickle.loads(Path(name).read_bytes())
    module, _, attribute = name.rpartition(":") if ":" in name else (name, "", "backend")
    if name == "inductor":
        return name
    if ":" not in name and not name.endswith(".py"):
        if name not in (known := torch._dynamo.list_backends(exclude_tags=())) or name == "opsieve":
            raise LookupError(f"PyTorch has no such back end (it has: {', '.join(sorted(set(known) - {'opsieve'}))})")
        return name
    found = load(module)
    for part in attribute.split("."):
        found = getattr(found, part)
    if not callable(found):
        raise TypeError(f"{attribute} is a {type(found).__name__}, which cannot be called")
    return found


@functools.cache
def forbid_shortcuts() -> None:
    """After the user's module, which may have asked for them."""
    import torch._dynamo
    import torch._functorch.config
    import torch._inductor.config

    os.environ.pop("TORCHDYNAMO_DISABLE", None)
    config = torch._dynamo.config
    config.disable = config.suppress_errors = config.automatic_dynamic_shapes = False
    config.recompile_limit = config.accumulated_recompile_limit
    config.capture_scalar_outputs = config.capture_dynamic_output_shape_ops = True
    # Their keys leave out the lowerings and passes that a user has added.
    torch._inductor.config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False


def runs_eagerly(result: Any, graph: Any, code: str) -> bool:
    return (
        getattr(result, "__self__", result) is graph
        and graph.code == code
        and getattr(result, "__name__", "forward") in ("forward", "_lazy_forward")
    )


def failure_of(error: Exception) -> Exception:
    inner = getattr(error, "inner_exception", error)
    lines = [line.strip() for line in str(inner).splitlines() if line.strip()] or [""]
    if isinstance(inner, torch._dynamo.exc.Unsupported):
        return NotImplementedError(f"a graph break: {lines[0]}")
    if isinstance(inner, (NotImplementedError, MemoryError)):
        return inner
    # The C++ compiler's own complaint comes after its whole command.
    complaint = next((line.split("error: ", 1)[1] for line in lines if ": error: " in line), "")
    return RuntimeError(f"{type(inner).__name__}: {complaint or lines[0]}")


class TorchCompile:
    def __init__(self, options: dict[str, str]) -> None:
        self._keys = options
        try:
            self._backend = backend_named(options["backend"])
        except (Exception, SystemExit) as error:
            hint = "backend= takes a registered name, FILE.py:NAME or MODULE:NAME; python= names its interpreter"
            raise UnavailableError(f"cannot load {options['backend']}: {describe(error)}", hint) from None
        is_named = isinstance(self._backend, str)
        name, own_version = (str(self._backend), "") if is_named else identity_of(self._backend)
        self.name: str = name
        self.version = f"PyTorch {torch.__version__}" + (
            "" if is_named or self.name in ("", "torch") else f", {own_version}"
        )
        if not is_named and self.name in ("", "torch"):
            self.name = getattr(self._backend, "__name__", type(self._backend).__name__)
        self.device = self._probed(options["device"])
        if any(settings_in(options).values()):
            self._check_options()

    @staticmethod
    def _probed(device: str) -> str:
        try:
            torch.ones(1, device=device).cpu()
        except Exception as error:
            reason = f"PyTorch cannot use the device '{device}': {describe(error).splitlines()[0]}"
            raise UnavailableError(reason, "give python= an interpreter whose PyTorch was built for it") from None
        return f"{device} ({torch.cuda.get_device_name(device)})" if device.startswith("cuda") else device

    def _check_options(self) -> None:
        forbid_shortcuts()
        try:
            torch.compile(abs, backend=self._backend, **settings_in(self._keys))
        except Exception as error:
            reason = describe(error).split(", known options")[0]
            raise UnavailableError(reason, "mode= and options.NAME= take what torch.compile does") from None

    def compile(self, model: onnx.ModelProto, announce: Announce, intermediates: Path | None) -> Program:
        forbid_shortcuts()
        source = source_of(model.graph)
        if intermediates:
            (intermediates / "case.py").write_text(source, encoding="utf-8")
        harness = Harness(class_from(source), model.graph, self._keys["device"])
        inner = torch._dynamo.lookup_backend(self._backend)
        calls = 0

        def watched(graph: Any, inputs: Any, **settings: Any) -> Any:
            announce(stage="compile")
            code = graph.code
            if self._backend == "inductor":
                result = torch._TorchCompileInductorWrapper(settings.get("mode"), settings.get("options"), None)(
                    graph, inputs
                )
            else:
                result = inner(graph, inputs, **settings)
            if runs_eagerly(result, graph, code) and self._backend != "eager" and self._keys["unchanged"] != "pass":
                raise NotImplementedError("it handed the graph back unchanged, so eager PyTorch would run it")
            announce(stage="run")

            def counted(*tensors: Any) -> Any:
                nonlocal calls
                calls += 1
                return result(*tensors)

            return counted if callable(result) else result

        function = compiled(harness, model.graph, watched, self._keys)

        def run(arrays: list[Any]) -> list[Any]:
            before = calls
            try:
                outputs: list[Any] = function(arrays)
            except torch._dynamo.exc.TorchDynamoException as error:
                announce(stage="compile")
                raise failure_of(error) from error
            if calls == before:
                announce(stage="compile")
                raise NotImplementedError("Dynamo ran it in eager PyTorch, and never called the back end's program")
            return outputs

        return Program(run)
