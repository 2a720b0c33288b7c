from hardware import CONFIG

__version__ = CONFIG.get("tflite_runtime", "2.12.0")
