# One job for every kind of board. Each gets its own vendor's way to the NPU; what a board cannot do is skipped.
name: whole lab
boards: {each: bsp}
models:
  onnx: {file: resnet50.onnx, artifacts: {"8.6": tidl-8.6, "9.2": tidl-9.2}}
  lite: {file: mobilenet-int8.tflite, artifacts: {"8.6": tidl-8.6, "9.2": tidl-9.2}}
backends:
  onnx-cpu: {runtime: onnxruntime}
  onnx-npu: {runtime: onnxruntime, unit: npu}
  lite-npu: {runtime: tflite, unit: npu}
measure: {repeats: 2, iterations: 20}
