"""The `iree` back end. It does what iree-import-onnx, iree-compile and iree-run-module do, in one warm process."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from iree import runtime
from iree.compiler import ir, version
from iree.compiler.api import Output, Session, Source, ctypes_dl
from iree.compiler.extras import onnx_importer
from onnx import helper
from opsieve.worker.compiler import DiagnosticError, Program, UnavailableError, describe
from opsieve_iree_profile import dispatch_times
from with_iree import entry_point, read_back

if TYPE_CHECKING:
    from collections.abc import Iterator

    from opsieve.worker.compiler import Announce

# IREE's lowerings assume the ops' meanings as of this opset or later.
OLDEST_OPSET = 17
ONNX_INPUT, FILE_INPUT = "--iree-input-type=onnx", "--iree-input-type=auto"
REFUSAL = re.compile(r"unimplemented|not implemented|unsupported|not (yet )?supported|Unhandled|Unknown ONNX", re.I)
# The Python binding has no way to pass strings, or integers under 8 bits.
PASSABLE_KINDS = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|float8|complex")


CONVOLUTION_PASSES = {
    "channels-last": "iree-preprocessing-convert-conv-to-channels-last",
    "img2col": "util.func(iree-global-opt-convert-conv-to-im2col)",
    "winograd": "util.func(iree-linalg-ext-convert-conv2d-to-winograd{replace-all-convs=true})",
}


def convolution_flags(steps: str) -> list[str]:
    wanted = set(filter(None, steps.split("/")))
    if unknown := wanted - CONVOLUTION_PASSES.keys():
        raise UnavailableError(
            f"conv={unknown.pop()} is no preprocessing", f"choose from {', '.join(CONVOLUTION_PASSES)}"
        )
    # Winograd goes before im2col, which would leave it no convolution.
    passes = [CONVOLUTION_PASSES[name] for name in ("channels-last", "winograd", "img2col") if name in wanted]
    return [f"--iree-preprocessing-pass-pipeline=builtin.module({','.join(passes)})"] if passes else []


def short_status(error: Exception) -> str:
    """The runtime's message without its source position and its stack."""
    return re.sub(r"^.*?:\d+: (?=[A-Z_]+;)", "", str(error).split("\n")[0])


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise
    except (RuntimeError, ValueError, IndexError) as error:
        raise RuntimeError(short_status(error)) from error


def working_drivers() -> list[str]:
    drivers = []
    for name in runtime.query_available_drivers():
        with contextlib.suppress(Exception):
            if runtime.get_driver(name).query_available_devices():
                drivers.append(name)
    return drivers


def flags_for(device: str, given: list[str]) -> list[str]:
    driver = device.split(":")[0]
    # By default IREE computes f64 in f32, and then refuses f64 inputs.
    defaults = [ONNX_INPUT, "--iree-input-demote-f64-to-f32=false"]
    names = {"--" + flag.lstrip("-").split("=")[0] for flag in given}
    if not names & {"--iree-hal-target-backends", "--iree-hal-target-device"}:
        defaults.append(f"--iree-hal-target-device={driver.split('-')[0]}")
    if driver.startswith("local"):
        defaults.append("--iree-hal-local-target-device-backends=llvm-cpu")
        if not names & {"--iree-llvmcpu-target-triple", "--iree-llvmcpu-target-cpu-features"}:
            defaults.append("--iree-llvmcpu-target-cpu=host")
    return [flag for flag in defaults if flag.split("=")[0] not in names] + given


def spare_the_shell() -> None:
    """IREE links through a shell and quotes nothing, so a space in either of these paths would fail every case."""
    linker = str(Path(ir.__file__).parent / "_mlir_libs/iree-lld")
    if shlex.quote(linker) != linker:
        os.environ.setdefault("IREE_LLVM_EMBEDDED_LINKER_PATH", shlex.quote(linker))
    if (folder := os.environ.get("TMPDIR")) and shlex.quote(folder) != folder:
        os.environ["TMPDIR"] = f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_PATH)}"


def modernised(model: onnx.ModelProto) -> onnx.ModelProto:
    if any(entry.domain == "" and entry.version < OLDEST_OPSET for entry in model.opset_import):
        try:
            model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
        except Exception as error:
            print(f"left at its own opset, since converting it failed: {error}", file=sys.stderr)
    # Inference serializes the model, and a lone node's types are all declared already.
    if len(model.graph.node) > 1 or any(attribute.HasField("g") for attribute in model.graph.node[0].attribute):
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    # Weights of over 2 GB come last, since the model can then no longer be serialized.
    onnx.load_external_data_for_model(model, ".")
    return model


def failure(message: str, model: onnx.ModelProto) -> Exception:
    if "failed to legalize operation 'torch.operator'" in message and (op := re.search(r'"(onnx\.\w+)"', message)):
        return NotImplementedError(f"failed to legalize {op[1]}")
    last = model.graph.node[-1]
    # A constant, a list or a cast is left over when the op beside it is lowered badly, and takes the blame.
    if re.search(r"failed to legalize (operation 'torch\.(constant\.|prim\.ListConstruct)|unresolved)", message):
        return DiagnosticError(f"failed to legalize what {'' if last.domain else 'onnx.'}{last.op_type} lowers to")
    if cast := re.search(r"failed to legalize operation '(arith\.(?:extf|truncf))'(.*)", message):
        narrowest = min(map(int, re.findall(r"f(8|16|32|64)", cast[2].rsplit(" : ")[-1])), default=0)
        return DiagnosticError(f"failed to legalize operation '{cast[1]}' for f{narrowest}")
    # What follows is the op's whole text, which the log has.
    message = re.split(r": (%[\w:]+ = |\"\w+\.[\w.]+\"\()", message.split("\n")[0])[0]
    return NotImplementedError(message) if REFUSAL.search(message) else DiagnosticError(message)


def import_onnx(
    model: onnx.ModelProto, session: Any, invocation: Any, errors: list[str], intermediates: Path | None
) -> None:
    for dialect in ("func", "torch"):
        session.context.get_dialect_descriptor(dialect)  # which loads it
    try:
        info = onnx_importer.ModelInfo(modernised(model))
        module = info.create_module(context=session.context).operation
        onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    except MemoryError:
        raise
    except Exception as error:
        raise failure(describe(error), model) from error
    if intermediates:
        (intermediates / "model.mlir").write_text(module.get_asm())
    try:
        invocation.import_module(module)
    except RuntimeError as error:
        raise failure(errors[0] if errors else str(error), model) from error


def parse_failure(message: str, dialect: str) -> Exception:
    message = message.split("\n")[0]
    if dialect == "tosa" or "tosa." in message:
        # Its words differ from op to op, and would make many causes of one.
        return NotImplementedError(
            "IREE's parser of TOSA is of another version than this file; use linalg or stablehlo"
        )
    return DiagnosticError(message)


class Iree:
    def __init__(self, options: dict[str, str]) -> None:
        self.version = version.VERSION
        self.device, self._dialect = options["device"], options.get("dialect", "")
        if self.device == "all":
            self.devices = working_drivers()
            return
        try:
            self._config = runtime.Config(device=runtime.get_device(self.device))
        except Exception as error:
            reason = f"no driver for the device '{self.device}' loads: {short_status(error)}"
            raise UnavailableError(reason, f"install it, or choose from: {', '.join(working_drivers())}") from None
        given = convolution_flags(options.get("conv", "")) + shlex.split(options.get("flags", ""))
        self._flags = flags_for(self.device, given)
        spare_the_shell()
        # A session takes only some of iree-compile's flags, and this takes them all. It exits on a wrong one.
        ctypes_dl._initializeGlobalCL("iree-compile", *self._flags)

    def compile(self, model: onnx.ModelProto, announce: Announce, intermediates: Path | None) -> Program:
        # The graph's name becomes a function's, and not every name can be one.
        model.graph.name = "main"
        return self._load(self._compile(model, None, announce, intermediates), model, announce)

    def compile_file(
        self, model: onnx.ModelProto, path: Path, announce: Announce, intermediates: Path | None
    ) -> Program:
        return self._load(self._compile(model, path, announce, intermediates), model, announce)

    def _load(self, program: bytes, model: onnx.ModelProto, announce: Announce) -> Program:
        declared = [value.type.tensor_type.elem_type for value in model.graph.output]
        announce(stage="load")
        with short_errors():
            module = runtime.VmModule.copy_buffer(self._config.vm_instance, program)
            name = entry_point(module, model)
            function = runtime.load_vm_module(module, self._config)[name]

        def run(inputs: list[Any]) -> list[Any]:
            if not all(isinstance(x, np.ndarray) and PASSABLE_KINDS.match(x.dtype.name) for x in inputs):
                raise NotImplementedError("IREE's runtime cannot be given this type of input from Python")
            with short_errors():
                results = function(*inputs)
            results = results if isinstance(results, (tuple, list)) else [results]
            # A module may have more results than it has golden outputs, which is for the judge to say.
            return [to_host(result, declared[min(i, len(declared) - 1)]) for i, result in enumerate(results)]

        return Program(run, lambda inputs: dispatch_times(program, name, self.device, inputs))

    def _compile(
        self, model: onnx.ModelProto, path: Path | None, announce: Announce, intermediates: Path | None
    ) -> bytes:
        convert = ["iree-import-onnx", "model.onnx", f"--opset-version={OLDEST_OPSET}", "-o", "model.mlir"]
        flags = [FILE_INPUT if path and flag == ONNX_INPUT else flag for flag in self._flags]
        command = ["iree-compile", path.name if path else "model.mlir", *flags, "-o", "model.vmfb"]
        announce(stage="import", command=command if path else convert)
        errors: list[str] = []

        def on_diagnostic(diagnostic: Any) -> bool:
            notes = "".join(f"\n{note.message}" for note in diagnostic.notes)
            print(f"{diagnostic.severity.name.lower()}: {diagnostic.message}{notes}", file=sys.stderr)
            if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
                errors.append(diagnostic.message + notes)
            return True

        with Session() as session, session.context.attach_diagnostic_handler(on_diagnostic):
            # Cases run in parallel already, and a pool of threads for each costs more than it gains.
            session.context.enable_multithreading(False)
            session.set_flags(*(flag for flag in flags if flag == FILE_INPUT))
            invocation = session.invocation()
            if not path:
                import_onnx(model, session, invocation, errors, intermediates)
            elif not invocation.parse_source(Source.open_file(session, str(path))):
                raise parse_failure(errors[0] if errors else "it cannot parse the file", self._dialect)

            announce(stage="compile", **({} if path else {"command": command}))
            if not invocation.execute():
                raise failure(errors[0] if errors else "the compiler failed without a diagnostic", model)
            output = Output.open_membuffer()
            try:
                invocation.output_vm_bytecode(output)
            except ValueError as error:
                raise failure(errors[0] if errors else str(error), model) from error
            program = bytes(output.map_memory())
        if intermediates:
            (intermediates / "model.vmfb").write_bytes(program)
        return program


def to_host(result: Any, element_type: int) -> Any:
    if not isinstance(result, runtime.DeviceArray):
        raise NotImplementedError("IREE's runtime cannot return this type of output to Python")
    wanted = np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
    if not PASSABLE_KINDS.match(wanted.name):
        raise NotImplementedError("IREE's runtime cannot return this type of output to Python")
    array = read_back(result)
    # IREE's integers carry no sign.
    same_bits = array.dtype.kind in "iu" and wanted.kind in "iub" and array.itemsize == wanted.itemsize
    return array.view(wanted) if same_bits else array
