"""ONNX Runtime."""

NAME = "onnxruntime"
