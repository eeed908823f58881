from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from opsieve.standalone.check import give_up


def loaded(content: bytes) -> Any:
    """A function from a list of inputs to a list of outputs."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    input_places = [details["index"] for details in interpreter.get_input_details()]
    output_places = [details["index"] for details in interpreter.get_output_details()]

    def run(inputs: list[Any]) -> list[Any]:
        for place, value in zip(input_places, inputs):
            interpreter.set_tensor(place, value)
        interpreter.invoke()
        return [interpreter.get_tensor(place) for place in output_places]

    return run


def prepare(model: str, _options: dict[str, str]) -> Any:
    """LiteRT reads the file that was converted from the model, and not the model."""
    converted = Path(model).parent / "intermediates/model.tflite"
    if not converted.exists():
        give_up("the model was not converted, or its file was too large to keep; use `opsieve replay .`")
    run = loaded(converted.read_bytes())
    return lambda inputs: run(list(inputs.values()))
