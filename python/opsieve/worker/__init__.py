"""The worker behind the `python` back end. It needs only Python 3.9, onnx and numpy."""
