"""`python -m opsieve.litert IN.onnx OUT.tflite`. A failure is one line on stderr, and exit code 1."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m opsieve.litert", description="Writes a QDQ model for LiteRT.")
    parser.add_argument("source", type=Path, metavar="IN.onnx")
    parser.add_argument("result", type=Path, metavar="OUT.tflite")
    arguments = parser.parse_args()
    try:
        import onnx

        from opsieve.litert.convert import convert
    except ImportError as error:
        sys.exit(f"{error}; pip install 'opsieve[litert]'")
    try:
        model = onnx.load(arguments.source)
    except Exception as error:
        sys.exit(f"cannot read {arguments.source}: {' '.join(str(error).split())}")
    try:
        arguments.result.write_bytes(convert(model))
    except (NotImplementedError, OSError) as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    main()
