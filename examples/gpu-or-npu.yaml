# One delegate serves both units of the i.MX 8M Plus, and logs the same for each.
# If the switch between them has no effect, expect same-unit-suspected; the interrupts say which unit ran.
name: GPU or NPU
boards: {type: imx8mp}
models:
  mobilenet: mobilenet-int8.tflite
backends:
  npu: {runtime: tflite, unit: npu}
  gpu: {runtime: tflite, unit: gpu}
