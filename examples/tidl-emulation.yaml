# On a PC, TIDL reports every node offloaded and emulates them all.
# Expect the PC's run to be emulated and never ranked beside the board's, and debug-enabled on both.
name: TIDL on a PC and on the board
boards: [tidl-pc, tda4vm]
models:
  resnet50: {file: resnet50.onnx, artifacts: {"9.2": resnet50-artifacts}}
backends:
  c7x: {runtime: onnxruntime, unit: npu, options: {debug_level: 1}}
measure: {repeats: 2}
