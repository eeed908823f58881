"""The worker behind the back ends that are Python. It needs only Python 3.9, onnx and numpy."""
