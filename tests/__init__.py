import os

# Before any module here imports ONNX Runtime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
