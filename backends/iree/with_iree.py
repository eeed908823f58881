import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from iree import runtime


def read_back(result: Any) -> Any:
    """The binding's own way hands the driver numpy's memory, which Vulkan refuses unless it starts a page."""
    if result._is_mappable() or not np.prod(result._buffer_view.shape):
        return np.array(result.to_host())
    device, view = result._device, result._buffer_view
    staging = device.allocator.allocate_buffer(
        memory_type=int(runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE),
        allowed_usage=int(runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED),
        allocation_size=view.get_buffer().byte_length(),
    )
    semaphore = device.create_semaphore(0)
    start, end = (runtime.HalFence.create_at(semaphore, value) for value in (0, 1))
    device.queue_copy(view.get_buffer(), staging, wait_semaphores=start, signal_semaphores=end)
    end.wait()
    return np.array(staging.map().asarray(view.shape, result.dtype))


def entry_point(module: Any, model: onnx.ModelProto) -> str:
    """The graph's name, or else the module's only function."""
    names = [name for name in module.function_names if not name.startswith("__") and "$" not in name]
    found = [name for name in (model.graph.name, "main", "forward") if name in names] or (
        names if len(names) == 1 else []
    )
    if not found:
        raise LookupError(f"the module has the functions {', '.join(names)}; name one in function_name.npy")
    return str(found[0])


def prepare(model: str, _options: dict[str, str]) -> Any:
    """Repeats the commands at the top of log.txt."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(loaded := onnx.load(model), Path(folder, "model.onnx"))
        for lowered in Path(__file__).with_name("intermediates").glob("model.mlir*"):
            shutil.copy(lowered, folder)
        # The cases in before/ are compiled as the failing one is.
        for line in Path(__file__).with_name("log.txt").read_text().splitlines()[:2]:
            if line.startswith(("$ iree-import-onnx ", "$ iree-compile ")):
                tool, *arguments = shlex.split(line[2:])
                program = shutil.which(tool) or str(Path(sys.executable).with_name(tool))
                subprocess.run([program, *arguments], cwd=folder, check=True)
        module = runtime.load_vm_flatbuffer(Path(folder, "model.vmfb").read_bytes(), driver=_options["device"])
    types = [onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type) for value in loaded.graph.output]

    def run(inputs: dict[str, Any]) -> list[Any]:
        results = module[entry_point(module.vm_module, loaded)](*inputs.values())
        arrays = [read_back(result) for result in (results if len(types) > 1 else [results])]
        # IREE's integers carry no sign.
        return [array.view(types[i]) if array.dtype.kind in "iu" else array for i, array in enumerate(arrays)]

    return run
