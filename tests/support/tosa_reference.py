"""A back end for a QDQ model of one unpadded Conv, on TOSA's reference model. `device` is RESCALE's rounding mode."""

import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from onnx import numpy_helper

(TOOLS,) = (Path(__file__).resolve().parents[2] / ".deps/releases").glob("tosa-tools-*/tosa_tools/bin")

PROGRAM = """
func.func @main(%x: {x}) -> {y} {{
  {constants}
  %sums = "tosa.conv2d"(%x, %weights, %bias, %x_zero, %weight_zero)
    {{pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, acc_type = i32}}
    : ({x}, {weights}, {bias}, {x_zero}, {weight_zero}) -> {sums}
  %y = "tosa.rescale"(%sums, %multipliers, %shifts, %sum_zero, %y_zero)
    {{scale32 = true, rounding_mode = #tosa.rounding_mode<{rounding}>, per_channel = true,
      input_unsigned = false, output_unsigned = false}}
    : ({sums}, {multipliers}, {shifts}, {sum_zero}, {y_zero}) -> {y}
  return %y : {y}
}}
"""


def type_of(array):
    return f"tensor<{'x'.join(map(str, array.shape))}xi{8 * array.itemsize}>"


def program_text(x, constants, rounding):
    channels, rows, columns, _ = constants["weights"].shape
    shape = (x.shape[0], x.shape[1] - rows + 1, x.shape[2] - columns + 1, channels)
    values = constants | {"x": x, "sums": np.empty(shape, np.int32), "y": np.empty(shape, np.int8)}
    types = {name: type_of(array) for name, array in values.items()}
    lines = [
        f'%{name} = "tosa.const"() {{values = dense<{array.tolist()}> : {types[name]}}} : () -> {types[name]}'
        for name, array in constants.items()
    ]
    return PROGRAM.format(constants="\n".join(lines), rounding=rounding, **types)


def run_program(text, x):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "conv.mlir").write_text(text)
        np.save(folder / "x.npy", x)
        subprocess.run(
            [TOOLS / "tosa-translate", "--serialize", "conv.mlir", "-o", "conv.tosa"], cwd=folder, check=True
        )
        options = ["--tosa_file=conv.tosa", "--flatbuffer_dir=.", "--output_dir=."]
        options += ["--ifm_name=TosaInput_0", "--ifm_file=x.npy", "--ofm_name=TosaOutput_0", "--ofm_file=y.npy"]
        subprocess.run([TOOLS / "tosa_reference_model", *options], cwd=folder, check=True)
        return np.load(folder / "y.npy")


def prepare(model, device):
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    operands = {node.output[0]: [stored.get(name) for name in node.input] for node in model.graph.node}
    (conv,) = (node for node in model.graph.node if node.op_type == "Conv")
    (_, x_scale, x_zero), (weights, weight_scales, _), (bias, _, _) = (operands[name] for name in conv.input)
    _, y_scale, y_zero = operands[model.graph.output[-1].name]
    fractions, exponents = np.frexp(weight_scales.astype(np.float64) * float(x_scale) / float(y_scale))
    constants = {
        "weights": weights.transpose(0, 2, 3, 1),
        "bias": bias,
        "x_zero": x_zero[None],
        "weight_zero": np.zeros(1, np.int8),
        "multipliers": np.floor(fractions * 2**31 + 0.5).astype(np.int32),
        "shifts": (31 - exponents).astype(np.int8),
        "sum_zero": np.zeros(1, np.int32),
        "y_zero": y_zero[None],
    }

    def run(inputs):
        x = np.clip(np.rint(inputs[0] / x_scale) + x_zero, -128, 127).astype(np.int8).transpose(0, 2, 3, 1).copy()
        y = run_program(program_text(x, constants, device), x).transpose(0, 3, 1, 2)
        # Where a model shows every tensor, the rounded input comes first.
        tensors = [(x.transpose(0, 3, 1, 2), x_zero, x_scale), (y, y_zero, y_scale)][-len(model.graph.output) :]
        return [(codes.astype(np.float32) - zero) * scale for codes, zero, scale in tensors]

    return SimpleNamespace(run=run)
