"""TensorFlow Lite, and LiteRT as it is now called."""

NAME = "tflite"
