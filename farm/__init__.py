"""Inferfarm: a self-hosted device farm for edge-AI benchmarks."""

__version__ = "0.1.0"
