"""Writes an ONNX model in QDQ form as a .tflite file with the same integers."""
