"""The commands that the manual shows, and the files that each page takes the reader to have."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
from models import Noise, build, chain, write_model
from pytorch_support import run_python
from quant_helpers import small_net
from sweeping import write_script

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page.stem: page for page in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))}


def commands_in(name):
    """The lines of its `sh` blocks, with their comments."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGES[name].read_text())
    return [line for block in blocks for line in block.replace("\\\n", "").splitlines() if line.strip()[:1] not in "#"]


def plain_zoo(opsieve):
    opsieve.add(bert=chain("Relu", "Neg"))


def readme(opsieve):
    opsieve.add(net=build("(float[1,1,4,4] x) => (y) { y = Conv(x, w) }", w=Noise()(1, 1, 3, 3)))
    shutil.copytree(opsieve.zoo, opsieve.folder / "path/to/zoo")


def backends(opsieve):
    # Floats would pass or fail by whether this CPU has bf16.
    opsieve.add(m=build("(int32[4] x) => (int32[4] y) { y = Neg(x) }"))
    (opsieve.folder / "build/libonnxruntime.so").symlink_to(ROOT / "build/libexec/opsieve/libonnxruntime.so")


def gate(opsieve):
    # IREE's runtime takes no strings.
    opsieve.add(good=chain("Relu"), text=build("(string[2] x) => (string[2] y) { y = Identity(x) }"))
    opsieve("ops", "zoo", "-b", "iree", "-o", "last-night")


def reduce(opsieve):
    # OpenVINO lacks Det.
    opsieve.add(bert=build("(float[3,3] x) => (y) { a = Tanh(x)  b = Det(a)  y = Neg(b) }"))


def quant(opsieve):
    opsieve.add(net=small_net())
    for name in ("train", "val"):
        (opsieve.folder / name).mkdir()
        np.save(opsieve.folder / name / "samples.npy", Noise(name)(8, 3, 16, 16))


def kneron(opsieve):
    for name in ("yolo", "other"):
        folder = opsieve.folder / "cases" / name / "input"
        write_model(folder, f"{name}.origin", small_net())
        for purpose in ("knerex_input", "simulator_input"):
            (folder / purpose).mkdir()
            np.savetxt(folder / purpose / "0.txt", Noise(purpose)(3 * 16 * 16))
    shutil.copytree(ROOT / "examples/quant/kneron", opsieve.folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "examples/quant/opsieve.jsonc", opsieve.folder)
    config = opsieve.folder / "regression.json"
    config.write_text(config.read_text().replace("USE_YOUR_OWN", "cases"))


def sweep(opsieve):
    (spec,) = re.findall(r"(?s)```jsonc\n(// conv.jsonc\n.*?)```", PAGES["sweep"].read_text())
    (opsieve.folder / "conv.jsonc").write_text(spec)
    write_script(opsieve.folder / "bench", 'tile=${4#*=}; echo "estimated $tile, took $((tile * 2))"')


def poplibs(opsieve):
    tool = opsieve.folder / "tools/single_conv_layer"
    write_script(tool, f'exec {ROOT}/.deps/python/bin/python -S {ROOT}/tests/support/single_conv_layer.py "$@"')
    (opsieve.folder / "tests.txt").write_text(f"name:1, command:'{tool}' '--field={{7,7}}'\n")
    name = "resnet50_tr_bs1_layer1"
    wrapper = f'"/x/bench.py" "--name" "{name}" "--config" "default" "--expected_csv" "/x/results.csv"'
    (opsieve.folder / "listing").write_text(
        f'1: Test command: python3 {wrapper} "{tool}" "--field={{7,7}}"\n  Test #1: Hw_default_{name}_benchmark\n'
    )
    write_script(opsieve.folder / "test.sh", "cat listing")


SMALL_NAMESAKES = """
    import transformers as t
    sizes = dict(num_hidden_layers=1, num_attention_heads=2, hidden_size=16, intermediate_size=32, vocab_size=99)
    for name in ("google-bert/bert-base-uncased", "microsoft/MiniLM-L12-H384-uncased"):
        t.BertForMaskedLM(t.BertConfig(**sizes)).save_pretrained(f"hub/{name}")
    config = t.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    t.ResNetForImageClassification(config).save_pretrained("hub/microsoft/resnet-50")
"""


def pytorch(opsieve):
    plain_zoo(opsieve)
    run_python(opsieve, SMALL_NAMESAKES)
    for name in ("all_models.csv", "pretrain_models.csv"):
        (opsieve.folder / name).write_text("microsoft/MiniLM-L12-H384-uncased,linalg,torch,1e-2,1e-3,default\n")


SET_UP = {
    "README": readme,
    "backends": backends,
    "gate": gate,
    "import": pytorch,
    "models": pytorch,
    "quant": quant,
    "quant-kneron": kneron,
    "quant-tflite": quant,
    "reduce": reduce,
    "sweep": sweep,
    "sweep-poplibs": poplibs,
    "train": pytorch,
}


def set_up(opsieve, name):
    """Makes the test's folder look like a built checkout with the page's files."""
    (opsieve.folder / "build").mkdir()
    for part in (".deps", "examples", "schema", "build/bin", "build/examples"):
        (opsieve.folder / part).symlink_to(ROOT / part)
    SET_UP.get(name, plain_zoo)(opsieve)


def with_real_case(opsieve, line):
    """The ids in the manual are made up."""
    return re.sub(
        r"(?<= )([A-Z]\w+)-[0-9a-f]{4,}\b",
        lambda made_up: next(id for id in opsieve.case_ids() if id.startswith(made_up[1]))[: len(made_up[0])],
        line,
    )


def type_in(opsieve, line, environment):
    command = ["bash", "-o", "pipefail", "-c", with_real_case(opsieve, line)]
    return subprocess.run(command, cwd=opsieve.folder, env=environment, capture_output=True, text=True, check=False)
