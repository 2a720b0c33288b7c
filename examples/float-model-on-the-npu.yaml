# The i.MX 8M Plus NPU is built for int8. A float SqueezeNet runs on it, several times slower than on the CPU.
# Expect: float-on-int8-npu, slower-than-cpu and, with one sample, too-few-samples. It is no fallback.
name: float model on the NPU
boards: {type: imx8mp}
models:
  squeezenet: squeezenet.onnx
backends:
  npu: {runtime: onnxruntime, unit: npu, threads: 4}
measure: {repeats: 1, iterations: 1}
