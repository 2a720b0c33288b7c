# The job that both CI examples run. The baseline's model is measured again, in turns with this one.
name: model gate
boards: {type: imx8mp}
models:
  model: model.tflite
backends:
  npu: {runtime: tflite, unit: npu}
gate: {baseline: {stored: main}, max_slowdown: 5%}
# Outputs that differ from the baseline's fail the gate. Add `min: 0.99` to allow a cosine down to that.
verify: {against: baseline}
