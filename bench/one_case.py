"""The baseline of one pytest process for each case. run.py names a pickled case in BASELINE_CASE."""

import os
import pickle
from pathlib import Path

import baseline


def test_case() -> None:
    baseline.check(pickle.loads(Path(os.environ["BASELINE_CASE"]).read_bytes()))
