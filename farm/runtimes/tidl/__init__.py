"""TI's TIDL, which both ONNX Runtime and TFLite can drive: its logs, SDK versions and compiler."""

from pathlib import Path

SIGNATURES = Path(__file__).with_name("signatures.yaml")
