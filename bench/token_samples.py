"""Writes `COUNT` tokenized passages for a model of the Hub: `REPOSITORY MODEL.onnx FOLDER COUNT SEED`."""

import sys
from pathlib import Path

import numpy as np
import onnx
import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from opsieve.frontend.samples import tokens

repository, model, folder, count, seed = sys.argv[1:]
inputs = onnx.load(model, load_external_data=False).graph.input
length = inputs[0].type.tensor_type.shape.dim[1].dim_value
tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
ids, mask = (x.numpy() for x in tokens(int(count), length, len(tokenizer), tokenizer, int(seed)))
known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
Path(folder).mkdir(parents=True, exist_ok=True)
for row in range(int(count)):
    np.savez(Path(folder, f"{row}.npz"), **{own.name: known[own.name][row : row + 1] for own in inputs})
